/** Runs the agent's current tool call. */
import { idempotencyKey } from '../../../actors/agent/act.ts';
import { currentCall } from '../../../actors/agent/observe.ts';
import type { Agent } from '../../../actors/agent/state.ts';
import { readBlackboard } from '../../blackboard/entries.ts';
import type { CallSite } from '../../tools/tool.ts';
import { digestOf, searchTrace, stateOf } from '../../views/inquiry.ts';
import type { Desk, Perform } from '../desk.ts';

function knowledgeOf({ core, hosted: { loop } }: Desk, { assignment, role }: Agent): CallSite['task'] {
  const { task_id } = assignment;
  return {
    readBlackboard: (key, isPrivate) => readBlackboard(core, assignment, key, isPrivate ? role.name : undefined),
    state: () => stateOf(core.bus, task_id),
    trace: (filter) => searchTrace(core.bus, task_id, filter),
    digest: () => digestOf(core.bus, task_id),
    recall: async (query, limit) =>
      (await core.memory()).recall(query, { ...loop.memory, env: loop.env, limit, asked: true }),
  };
}

export const act: Perform = async (desk, agent, role) => {
  const { loop, toolbox } = desk.hosted;
  const { task_id, payload } = agent.assignment;
  const call = currentCall(agent);
  if (!call || !agent.pending) throw new Error('The agent has no call to make');
  const kit = await toolbox.kit(agent.role.tools, role);
  if ('reason' in kit) return desk.failure(kit.kind, kit.reason);
  const site: CallSite = {
    loop,
    role,

    signal: desk.signal,
    idempotencyKey: idempotencyKey(agent),
    taskId: task_id,
    input: payload.input,
    tree: agent.tree,
    files: () => desk.files(agent),
    task: knowledgeOf(desk, agent),
  };
  const observation = await kit.run(call, site, payload.tool_timeout);
  return { type: 'observation', payload: { ...observation, call: agent.pending.results.length } };
};
