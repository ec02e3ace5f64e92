/** Runs the agent's current tool call. */

import { idempotencyKey } from '../../../actors/agent/calls.ts';
import { type Agent, currentCall } from '../../../actors/agent/state.ts';
import { extend } from '../../../protocol/extend.ts';
import { BUILT_IN_TOOLS } from '../../../protocol/tool-names.ts';
import { storeContent } from '../../effects/attachments/store.ts';
import type { CallContext } from '../../effects/tools/tool.ts';
import { readBlackboard } from '../../journal/cache/blackboard.ts';
import { digestOf, searchTrace, stateOf } from '../../queries/for-roles.ts';
import { observeAgent } from './coding-agent.ts';
import { revisionOf } from './revision.ts';
import type { EffectHandler, StepContext } from './step.ts';

function taskQueriesFor(step: StepContext, agent: Agent): CallContext['task'] {
  const { core } = step;
  const { assignment, role } = agent;
  const { task_id } = assignment;
  return {
    readBlackboard: (key, isPrivate) =>
      readBlackboard(core, assignment, key, isPrivate ? role.name : undefined, assignment.payload.attempt),
    state: () => stateOf(core.bus, task_id),
    trace: (filter) => searchTrace(core.bus, task_id, filter),
    digest: () => digestOf(core.bus, task_id),
    recall: async (query, limit) =>
      (await core.memory()).recall(query, { ...step.memoryOf(agent), limit, asked: true }),
  };
}

export const act: EffectHandler = async (step, agent, role) => {
  if (agent.role.runs === 'agent') return observeAgent(step, agent);
  const { loop, toolRegistry } = step.hosted;
  const { task_id, payload } = agent.assignment;
  const call = currentCall(agent);
  if (!call || !agent.pending) throw new Error('The agent has no call to make');
  const toolSet = await toolRegistry.toolSet(agent.role.tools, role);
  if ('reason' in toolSet) return step.failure(toolSet.kind, toolSet.reason);
  const isBuiltIn = BUILT_IN_TOOLS.has(call.tool) && !loop.tools.has(call.tool);
  const revision = !step.checkedCalls.has(call) && (await revisionOf(call, agent, toolSet, isBuiltIn));
  if (revision) {
    step.checkedCalls.add(revision);
    return { type: 'revision', payload: revision };
  }
  const site: CallContext = {
    loop,
    role,
    signal: step.signal,
    idempotencyKey: idempotencyKey(agent),
    taskId: task_id,
    input: payload.input,
    taskContext: payload.task_context,
    tree: agent.tree,
    files: () => step.files(agent),
    storeContent: (bytes) => storeContent(step.core.bus, bytes),
    task: taskQueriesFor(step, agent),
  };
  const { lost, ...observation } = await toolSet.run(call, site, payload.tool_timeout);
  // A command is killed at its timeout, and the model can look at what it left. Other work may still be going on.
  if ((observation.timed_out || lost) && call.effect === 'external' && !isBuiltIn) {
    const { tool, error_message, duration_ms } = observation;
    return { type: 'interrupted', payload: { tool, reason: error_message ?? '', duration_ms } };
  }
  return { type: 'observation', payload: extend(observation, { call: agent.pending.results.length }) };
};
