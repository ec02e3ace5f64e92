/** Runs the agent's current tool call. */

import { idempotencyKey } from '../../../actors/agent/act.ts';
import { currentCall } from '../../../actors/agent/observe.ts';
import type { Agent } from '../../../actors/agent/state.ts';
import { BUILT_IN_TOOLS } from '../../../protocol/tool-names.ts';
import { readBlackboard } from '../../blackboard/entries.ts';
import type { CallSite } from '../../tools/tool.ts';
import { digestOf, searchTrace, stateOf } from '../../views/inquiry.ts';
import type { Desk, Perform } from '../desk.ts';
import { revisionOf } from './revision.ts';

function knowledgeOf(desk: Desk, agent: Agent): CallSite['task'] {
  const { core } = desk;
  const { assignment, role } = agent;
  const { task_id } = assignment;
  return {
    readBlackboard: (key, isPrivate) => readBlackboard(core, assignment, key, isPrivate ? role.name : undefined),
    state: () => stateOf(core.bus, task_id),
    trace: (filter) => searchTrace(core.bus, task_id, filter),
    digest: () => digestOf(core.bus, task_id),
    recall: async (query, limit) =>
      (await core.memory()).recall(query, { ...desk.memoryOf(agent), limit, asked: true }),
  };
}

export const act: Perform = async (desk, agent, role) => {
  const { loop, toolbox } = desk.hosted;
  const { task_id, payload } = agent.assignment;
  const call = currentCall(agent);
  if (!call || !agent.pending) throw new Error('The agent has no call to make');
  const kit = await toolbox.kit(agent.role.tools, role);
  if ('reason' in kit) return desk.failure(kit.kind, kit.reason);
  const isBuiltIn = BUILT_IN_TOOLS.has(call.tool) && !loop.tools.has(call.tool);
  const revision = !desk.checkedCalls.has(call) && (await revisionOf(call, agent, kit, isBuiltIn));
  if (revision) {
    desk.checkedCalls.add(revision);
    return { type: 'revision', payload: revision };
  }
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
  // A command is killed at its timeout, and the model can look at what it left. Other work may still be going on.
  if (observation.timed_out && call.effect === 'external' && !isBuiltIn) {
    const { tool, error_message, duration_ms } = observation;
    return { type: 'interrupted', payload: { tool, reason: error_message ?? '', duration_ms } };
  }
  return { type: 'observation', payload: { ...observation, call: agent.pending.results.length } };
};
