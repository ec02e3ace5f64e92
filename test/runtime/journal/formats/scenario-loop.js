/** KeyedQueue a row of the scenario table into the keys of its loop. */
import { answer, call, DONE, modelOf, receiptOf, shows, toolsOf } from './doubles.js';

export const FILES = { 'greeting.txt': 'hello\n' };

/**
 * The worker plays its `opening`, which provokes the decision under test. Then it sends, confirms and answers, each
 * only while it is not shown the result. So an engine that loses a step makes it repeat an external call.
 */
function workerReply({ opening = [], result = DONE, stop }, context, request, count) {
  if (shows(request, receiptOf('confirm'))) return answer(result);
  if (shows(request, receiptOf('send')))
    return context.isMaking && stop === 'kill in model' ? context.player.hangUntilKilled : call('confirm');
  const reply = opening[count] ?? call('send');
  return typeof reply === 'function' ? (given) => reply({ ...context, ...given }) : reply;
}

/**
 * `context` has the scenario's `ledger`, a `workspace` folder, `isMaking` while the store is being made, and `isTight`
 * while the scenario's `tight` keys hold. The functions of an `opening` are given it too.
 */
export function keysOf(scenario, context) {
  const { ledger, workspace, isMaking, isTight } = context;
  const { name, mode = 'tools', main, others = {}, role, builtIns = [], roles = [], keys, tight } = scenario;
  const worker = modelOf(ledger, 'worker', mode, (...args) => workerReply(scenario, context, ...args));
  const tools = toolsOf(ledger, isMaking && scenario.hangsInSend);
  const models = Object.entries(others).map(([alias, choose]) => [alias, modelOf(ledger, alias, mode, choose)]);
  return {
    name,
    task: 'Send the greeting',
    ...(scenario.hasFiles && { workspace }),
    tools,
    models: { main: { ...worker, ...main }, spare: worker, strong: worker, ...Object.fromEntries(models) },
    roles: [
      { name: 'worker', model: 'main', tools: [...tools.map((tool) => tool.name), ...builtIns], ...role },
      ...roles.map((other) => (typeof other === 'function' ? other(context) : other)),
    ],
    loop: { stages: ['worker'] },
    ...keys,
    supervisor: { ...(others.analyst && { model: 'analyst' }), ...keys?.supervisor },
    ...(isTight && tight),
  };
}
