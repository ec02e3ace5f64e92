/**
 * The tasks that a golden store holds. Each row is one loop and, unless it says otherwise, one task of the same name.
 * A stored task is carried on under its row's loop, so never change the keys of a row that is in a golden store, or
 * what it does after its stop. Add new rows.
 *
 * - `opening`, `result`: the worker's first replies, and its answer. `others`: more models, by alias.
 * - `main`, `role`, `builtIns`, `roles`, `keys`, `mode`, `hasFiles`: more keys for its model, its role and the loop.
 * - `tight`: keys that hold until a limit stops the task. `options`: for `submit`.
 * - `steer(player)`: what people and machines do to it. See `Player`.
 * - `stop`: where it is left. By default `approval`, of the call to `confirm`, which comes after the call to `send`.
 * - `hangsInSend`: while the store is made, `send` acts and never returns.
 * - `releaseOnly`: only the release can make it, since it uses that build's bus or a behaviour that was changed.
 */
import { answer, call, DONE, hang, httpError, receiptOf, shows } from './doubles.js';

const HELP = call('need_reflection', { reason: 'The goal is unclear.' });
const ASK = call('ask_human', { question: 'In which language?' });
const NOTE = call('write_blackboard', { key: 'seen', value: 'a page', append: true });
const look = (page, words) => call('look', { page, words });
const broken = (way) => call('broken', { way });
const write = (content) => call('write_file', { path: 'greeting.txt', content });
const dispatch = (role) => call('dispatch', { role, reason: 'It is next.' });
const repeat = (count, reply) => Array(count).fill(reply);
const hangWhileTight = (context) => (context.isTight ? hang(context) : look(0));

function crash() {
  throw new Error('The model crashed.');
}

/** It passes the finished work. `rejection(count)` gives the rest of any other verdict. */
function reviewed(rejection = () => ({}), max_rounds = 10) {
  const validator = (request, count) =>
    answer(
      shows(request, DONE) ? { pass: true } : { pass: false, findings: [{ problem: 'wrong' }], ...rejection(count) },
    );
  return {
    others: { validator },
    roles: [{ name: 'validator', model: 'validator', checklist: ['It was sent'] }],
    keys: { loop: { type: 'review', max_rounds } },
  };
}

const findings = (...problems) => ({ findings: problems.map((problem) => ({ problem })) });
const roundsUpTo = (max_rounds) => ({ loop: { type: 'review', max_rounds } });
const stalling = (answers, rejection) => ({
  ...reviewed(rejection),
  opening: [...answers].map((letter) => answer(`draft ${letter}`)),
  main: { escalate_to: 'strong' },
});

/** A command role that is in the ledger. With `hangsOnce`, its first run never ends. */
const command =
  (name, hangsOnce, more) =>
  ({ ledger }) => {
    const entry = JSON.stringify({ scenario: name, effect: `command in ${name}` });
    const script = `cat >/dev/null; grep -qF "$1" "$0"; new=$?; echo "$1" >>"$0"; ${hangsOnce ? '[ $new = 0 ] || exec sleep 60;' : ''} echo drafted`;
    return { name: 'drafter', command: ['sh', '-c', script, ledger.file, entry], ...more };
  };
const DRAFT_FIRST = { loop: { stages: ['drafter', 'worker'] } };

const orchestrated = (...first) => ({
  others: {
    planner: (request, count) => (shows(request, DONE) ? dispatch('done') : (first[count] ?? dispatch('work'))),
  },
  roles: [{ name: 'orchestrator', model: 'planner' }],
  keys: {
    loop: {
      type: 'machine',
      initial: 'plan',
      states: { plan: { role: 'orchestrator', next: ['work', 'done'] }, work: { role: 'worker', next: 'plan' } },
    },
  },
});

async function giveFeedback({ player }) {
  await player.runtime.feedback(player.id, 'Be brief.');
  await player.untilMessage('reflection');
  return look(1);
}

/** One row for each trigger, decided by the rules. */
const TRIGGERS = {
  model_error: { opening: [look(1), httpError(503, 'busy'), httpError(500, 'oops')] },
  model_timeout: { opening: [hang], main: { timeout: '50ms' } },
  model_unavailable: { opening: [look(1), httpError(404, 'no such model')], main: { fallback: 'spare' } },
  model_refused: { opening: [httpError(400, 'content_filter')], main: { fallback: 'spare' } },
  no_credit: { opening: [httpError(402, 'no credit')] },
  context_overflow: { opening: [httpError(400, 'maximum context exceeded')], main: { escalate_to: 'strong' } },
  definition_mismatch: {
    releaseOnly: true,
    opening: [ASK],
    builtIns: ['ask_human'],
    keys: { supervisor: { on_exhausted: 'human' } },
    async steer(player) {
      await player.advanceTo('ask');
      await player.serve((keys) => ({ ...keys, roles: [{ ...keys.roles[0], tools: ['ask_human'] }], tools: [] }));
      await player.advanceTo('recovery');
      await player.serve();
    },
  },
  role_error: { opening: [crash] },
  crashes: {
    opening: repeat(4, hang),
    keys: { supervisor: { on_exhausted: 'human' } },
    async steer(player) {
      for (const calls of [1, 2, 3, 4]) {
        await player.until(() => player.ledger.callsTo('worker') >= calls);
        await player.serve();
      }
    },
  },
  unknown_outcome: {
    hasFiles: true,
    roles: [command('unknown_outcome', true, { sandbox: { network: true } })],
    keys: DRAFT_FIRST,
    steer: (player) => player.interruptEffect(),
  },
  tool_errors: { opening: [look(1), broken('a'), broken('b'), broken('c')] },
  tool_timeout: { opening: [call('slow')] },
  invalid_answer: {
    opening: repeat(4, 'Just prose.'),
    role: { output: { type: 'object', properties: { state: { type: 'string' } }, required: ['state'] } },
    result: { state: DONE },
  },
  illegal_move: orchestrated(dispatch('nowhere')),
  stuck: { opening: repeat(3, look(1)) },
  need_reflection: { opening: [look(1), HELP] },
  low_confidence: { opening: [answer('perhaps', 0.3)] },
  step_limit: { opening: [look(1), look(2)], tight: { limits: { max_steps: 2 } } },
  role_timeout: { opening: [hangWhileTight], tight: { limits: { role_timeout: '1s' } } },
  task_timeout: { opening: [hangWhileTight], tight: { limits: { task_timeout: '1s' } } },
  budget: { opening: [look(1), look(2)], tight: { limits: { max_task_steps: 2 } } },
  checkpoint: { opening: [look(1), look(2), look(3)], keys: { supervisor: { checkpoint_every: 3 } } },
  handoff_failed: {
    opening: [call('handoff', { next_agent_id: 'other', handover_context: {} })],
    role: { handoff: ['other'] },
    roles: [{ name: 'other', model: 'spare' }],
  },
  merge_conflict: {
    hasFiles: true,
    opening: [write('hello from the worker\n'), answer('written')],
    builtIns: ['write_file'],
    others: { rival: (_, count) => (count === 0 ? write('hello from the rival\n') : answer('written')) },
    roles: [{ name: 'rival', model: 'rival', tools: ['write_file'] }],
    keys: { loop: { stages: [['rival', 'worker']] } },
  },
  feedback: { opening: [giveFeedback, look(2), look(3)] },
  no_convergence: stalling('aaa'),
  task_end: { ...reviewed(), opening: [answer('draft')], tight: roundsUpTo(1) },
};

/** The analyst reads the log, and then advises. */
function advised(row, strategy, more) {
  const advice = answer({ root_cause: 'ambiguous goal', strategy, instruction: 'Go on with care.', ...more });
  const analyst = (_, count) => (count === 0 ? call('summarize_log') : advice);
  return { stop: 'kill in model', ...row, others: { ...row.others, analyst } };
}

const SENDER = { name: 'expert', model: 'strong', tools: ['send', 'confirm'] };

/** One row for each trigger that an analyst may be asked about. Between them they take every strategy. */
const ADVISED = {
  model_refused: advised({ opening: TRIGGERS.model_refused.opening }, 'adjust_and_retry'),
  context_overflow: advised(TRIGGERS.context_overflow, 'escalate'),
  role_error: advised({ opening: [crash], keys: { limits: { max_retries: 0 } } }, 'retry'),
  tool_errors: advised(TRIGGERS.tool_errors, 'retry'),
  tool_timeout: advised(TRIGGERS.tool_timeout, 'human'),
  invalid_answer: advised(TRIGGERS.invalid_answer, 'retry'),
  illegal_move: advised(TRIGGERS.illegal_move, 'adjust_and_retry'),
  stuck: advised(TRIGGERS.stuck, 'retry'),
  need_reflection: advised({ opening: [HELP, answer('part one')] }, 'decompose', { subtasks: ['Draft it', 'Send it'] }),
  low_confidence: advised({ ...TRIGGERS.low_confidence, roles: [SENDER] }, 'escalate', { role: 'expert' }),
  step_limit: advised({ opening: [1, 2, 3, 4].map((page) => look(page)), keys: { limits: { max_steps: 4 } } }, 'retry'),
  role_timeout: advised(TRIGGERS.role_timeout, 'abort'),
  checkpoint: advised(TRIGGERS.checkpoint, 'retry'),
  handoff_failed: advised(TRIGGERS.handoff_failed, 'adjust_and_retry'),
  merge_conflict: advised(TRIGGERS.merge_conflict, 'retry'),
  feedback: advised(TRIGGERS.feedback, 'adjust_and_retry'),
  no_convergence: advised(TRIGGERS.no_convergence, 'adjust_and_retry'),
  task_end: advised(TRIGGERS.task_end, 'abort'),
};

const LONG_READ = [1, 2, 3, 4, 5, 6, 7, 8].map((page) => look(page, 400));

/** The other heuristics, on both sides of their thresholds. */
const HEURISTICS = {
  near_misses: { opening: [broken('a'), broken('b'), look(1), look(1), look(2)] },
  fair_confidence: { ...reviewed(), opening: [answer('draft', 0.45)] },
  stuck_in_cycle: { opening: [1, 2, 3, 1, 2, 3].map((page) => look(page)) },
  stuck_failing: { opening: [1, 2, 3, 4].flatMap((page) => [look(page), broken('a')]) },
  stuck_rewording: {
    opening: ['red', 'blue', 'green', 'grey'].map((colour) => call('find', { query: `big old ${colour} door` })),
  },
  rounds_unchanged: stalling('aaaa', (count) => findings(`fault ${count}`)),
  rounds_swinging: stalling('ababa'),
  rounds_circling: stalling('abcabc'),
  findings_swinging: stalling('abcdef', (count) => findings(`fault ${count % 2}`)),
  best_round: {
    ...stalling('abc', (count) => ({ score: [0.2, 0.8, 0.5][count] })),
    tight: roundsUpTo(3),
    stop: 'limit',
  },
  forgetting_by_rule: { ...TRIGGERS.tool_errors, keys: { supervisor: { strategies: ['retry', 'abort'] } } },
  out_of_reflections: { opening: repeat(4, HELP), main: { escalate_to: 'strong' } },
  analyst_overrun: {
    opening: [HELP],
    others: { analyst: (_, count) => call('query_trace', { type: 'cancel', limit: count + 1 }) },
  },
  bad_advice: advised({ opening: [HELP] }, 'escalate', { role: 'wizard' }),
  compaction: { opening: LONG_READ, main: { context_tokens: 4000 } },
  compaction_by_model: {
    opening: LONG_READ,
    main: { context_tokens: 4000 },
    others: { small: () => answer('It read some pages.') },
  },
  denial: { opening: [call('confirm', { early: true })], steer: (player) => player.reject('Not yet.') },
  idle_time: {
    opening: [ASK, NOTE],
    builtIns: ['ask_human', 'write_blackboard'],
    keys: { limits: { task_timeout: '1h' } },
    async steer(player) {
      await player.advanceTo('ask');
      await player.stopServing();
      await player.runtime.answer(player.id, { text: 'English' });
      const answeredAt = Date.now();
      await player.until(() => Date.now() > answeredAt + 1500);
      await player.serve();
    },
  },
};

/** One row for each thing that a task can wait for. */
const WAITS = {
  ask: { opening: [ASK], builtIns: ['ask_human'], stop: 'ask' },
  unknown_outcome: { stop: 'unknown_outcome', hangsInSend: true, steer: (player) => player.interruptEffect() },
  gate: {
    stop: 'gate',
    keys: {
      loop: {
        type: 'machine',
        initial: 'work',
        states: {
          work: { role: 'worker', next: 'gate' },
          gate: { ask: 'Is it good?', next: { pass: 'done', fail: 'failed' } },
        },
      },
    },
  },
  recovery: { opening: [HELP], keys: { supervisor: { strategies: ['human', 'abort'] } }, stop: 'recovery' },
  break_step: { options: { breaks: ['step'] }, stop: 'breakpoint' },
  break_tool: { options: { breaks: ['tool:confirm'] }, stop: 'breakpoint' },
  break_role: { options: { breaks: ['role:worker'] }, stop: 'breakpoint' },
  break_state: { ...orchestrated(), options: { breaks: ['state:work'] }, stop: 'breakpoint' },
  break_reflection: { ...TRIGGERS.tool_errors, options: { breaks: ['reflection'] }, stop: 'breakpoint' },
  back_off: { opening: [look(1), httpError(503, 'busy')], stop: 'timer' },
  limit: { tight: { limits: { max_steps: 1 } }, stop: 'limit' },
  queued: { stop: 'queued' },
  thread: {
    options: { thread: 'letters' },
    async steer(player) {
      await player.advanceTo('approval');
      await player.runtime.submit(player.loop(), { id: `${player.id}-next`, thread: 'letters' });
    },
  },
  kill_in_tool: { opening: [look(1)], hangsInSend: true, stop: 'kill in tool' },
  answered: {
    stop: 'steered',
    async steer(player) {
      await player.advanceTo('approval');
      await player.stopServing();
      await player.runtime.answer(player.id, { approve: true });
    },
  },
  held: {
    releaseOnly: true,
    async steer(player) {
      await player.advanceTo('approval');
      await player.post({
        type: 'note',
        from: 'worker',
        depends_on: ['a1', 'n1'],
        payload: { key: 'early', value: 1 },
      });
      await player.until(async () => (await player.runtime.export(player.id)).records.some(({ hold }) => hold));
    },
  },
};

const TEAMS = {
  late_result: {
    releaseOnly: true,
    hangsInSend: true,
    async steer(player) {
      await player.interruptEffect();
      const [{ id: question }] = (await player.advanceTo('unknown_outcome')).questions;
      const observation = {
        tool: 'send',
        call: 0,
        status: 'success',
        data: receiptOf('send'),
        error_message: null,
        duration_ms: 1,
      };
      await player.post({ type: 'late', from: 'worker', depends_on: ['a1'], payload: { question, observation } });
      await player.untilMessage('late');
    },
  },
  external_role: {
    releaseOnly: true,
    roles: [{ name: 'drafter', external: true }],
    keys: DRAFT_FIRST,
    async steer(player) {
      await player.untilMessage('assignment');
      await player.post({ type: 'result', from: 'drafter', depends_on: ['a1'], payload: { output: 'drafted' } });
    },
  },
  command_role: { hasFiles: true, roles: [command('command_role')], keys: DRAFT_FIRST },
  function_role: { roles: [{ name: 'drafter', run: () => 'drafted' }], keys: DRAFT_FIRST },
  handoff: {
    opening: [call('handoff', { next_agent_id: 'expert', handover_context: 'Over to you.' })],
    role: { handoff: ['expert'] },
    roles: [SENDER],
  },
  for_each: {
    options: { input: { names: ['Ann', '世界'] } },
    others: { drafter: () => answer('drafted') },
    roles: [{ name: 'drafter', model: 'drafter', examples: { good: ['Hello, Bo'], bad: ['Oi'] } }],
    keys: { loop: { stages: [{ role: 'drafter', for_each: 'input.names' }, 'worker'] } },
  },
  debate: {
    opening: [answer('later')],
    others: {
      rival: () => answer('now'),
      judge: (request) => answer({ consensus: shows(request, DONE), answer: DONE }),
    },
    roles: [
      { name: 'rival', model: 'rival' },
      { name: 'judge', model: 'judge' },
    ],
    keys: { loop: { type: 'debate' } },
  },
  checks: {
    ...reviewed(),
    hasFiles: true,
    opening: [write('hello there\n'), NOTE, answer('draft'), write('hello world\n')],
    builtIns: ['write_file', 'write_blackboard'],
    roles: [
      { name: 'validator', model: 'validator', checks: [{ name: 'world', run: 'grep world greeting.txt' }] },
      { name: 'memory' },
    ],
  },
  fork: {
    opening: [look(1)],
    async steer(player) {
      await player.advanceTo('end');
      const { id: at } = await player.untilMessage('observation');
      await player.runtime.fork(player.loop(), player.id, { id: `${player.id}-fork`, at, result: 'another page' });
    },
    stop: 'steered',
  },
};

const FINISHED = {
  succeeded: TEAMS.checks,
  remembered: {
    others: {
      scribe: () => answer({ memories: [{ kind: 'fact', text: 'A greeting is sent once.', confidence: 0.9 }] }),
    },
    roles: [{ name: 'memory', model: 'scribe' }],
    async steer(player) {
      await player.advanceTo('end');
      await player.untilMessage('remembered');
    },
  },
  failed: advised({ opening: [HELP] }, 'abort'),
  incomplete: { ...stalling('aaa'), main: {} },
  cancelled: {
    async steer(player) {
      await player.advanceTo('approval');
      await player.runtime.cancel(player.id);
    },
  },
};

const { tool_errors, invalid_answer, illegal_move, handoff_failed } = TRIGGERS;
const IN_JSON = {
  tool_errors,
  invalid_answer,
  illegal_move,
  handoff_failed,
  advised: ADVISED.stuck,
  compaction: HEURISTICS.compaction,
};

const rows = (prefix, table, more) =>
  Object.entries(table).map(([name, row]) => ({ name: prefix + name, stop: 'approval', ...row, ...more }));

export const SCENARIOS = [
  ...rows('', { ...TRIGGERS, ...HEURISTICS, ...TEAMS }),
  ...rows('advised_', ADVISED),
  ...rows('json_', IN_JSON, { mode: 'json' }),
  ...rows('at_', WAITS),
  ...rows('ended_', FINISHED, { stop: 'end' }),
];

/** It runs to its end before the others start, and is then pruned. */
export const PRUNED = { name: 'pruned', stop: 'end' };
