/** What an agent makes of its calls' results: working memory, and signs of being stuck. */

import type { TroubleAlarm } from '../../protocol/facts.ts';
import { isObject } from '../../protocol/json.ts';
import { type Call, type Observation, resultIn } from '../../protocol/steps.ts';
import { detectStuckStep } from '../stuck/steps.ts';
import { type Agent, addSpending, currentCall, type PendingStep } from './state.ts';

/** So many steps in a row in which every call failed are a persistent error. Fewer just go back to the agent. */
const ERROR_STEPS = 3;

export const versionKey = (key: unknown, isPrivate: unknown): string => `${isPrivate ? 'private' : 'shared'}/${key}`;

/** `byPerson`: someone decided this result, so it says nothing about the tool. */
export function takeObservation(agent: Agent, observation: Observation, byPerson = false): void {
  const call = currentCall(agent);
  if (!agent.pending || !call) return;
  const { status, error_message, tree, timed_out, duration_ms } = observation;
  const result = resultIn(observation);
  addSpending(agent, { usage: { tool_calls: 1 }, duration_ms });
  agent.tree = tree ?? agent.tree;
  agent.streaks = { ...agent.streaks, claims: 0 };
  noteVersion(agent, call, observation);

  const reading = detectStuckStep(
    agent.detector,
    { result, changedFiles: tree !== undefined, ...call },
    agent.recorder.novelty,
  );
  agent.detector = reading.watch;
  const pending: PendingStep = {
    ...agent.pending,
    results: [...agent.pending.results, result],
    interruptions: 0,
    interruption: undefined,
  };
  pending.isNovel ||= reading.novel && status !== 'error';
  // To a coding agent, a test that fails is a call that failed.
  pending.allFailed &&= status === 'error' && !byPerson && !call.polls && agent.role.runs !== 'agent';
  if (timed_out) pending.alarm = { trigger: 'tool_timeout', evidence: `${call.tool}: ${error_message}` };
  else if (reading.stuck) pending.alarm ??= { trigger: 'stuck', evidence: reading.stuck };
  agent.pending = pending;
}

function noteVersion(agent: Agent, { tool, args }: Call, { status, data }: Observation): void {
  const isBlackboard = tool === 'read_blackboard' || tool === 'write_blackboard';
  if (!isBlackboard || status === 'error' || !isObject(args) || !isObject(data)) return;
  // An append shows the writer nothing of the list, so it must not count as having read it.
  if (typeof data.version !== 'number' || args.append) return;
  agent.seenVersions = new Map(agent.seenVersions).set(versionKey(args.key, args.private), data.version);
}

function stuckAlarmOf({ action, results, alarm }: PendingStep, errors: number): TroubleAlarm | undefined {
  if (errors < ERROR_STEPS || alarm?.trigger === 'tool_timeout') return alarm;
  const last = `${action.calls.at(-1)?.tool}: ${results.at(-1)?.error_message}`;
  return { trigger: 'tool_errors', evidence: `every call failed in its last ${errors} steps. The last was ${last}` };
}

/** Every call has its result: the step joins working memory. */
export function endStep(agent: Agent): void {
  const { pending } = agent;
  if (!pending) return;
  const { action, results, isNovel, allFailed } = pending;
  const errors = allFailed ? agent.streaks.errors + 1 : 0;
  const actedOutside = action.calls.some((call) => call.effect === 'external');
  agent.pending = undefined;
  agent.turns = [...agent.turns, { step: agent.step, action, results }];
  agent.streaks = { ...agent.streaks, errors };
  agent.progressed ||= isNovel;
  agent.uselessTurns = isNovel || actedOutside ? 0 : agent.uselessTurns + 1;

  const moves = action.calls.filter((call, index) => call.tool === 'dispatch' && results[index]?.status === 'success');
  if (moves.length > 0) agent.result = { output: moves.map((call) => call.args) };
  else agent.trouble = agent.recorder.decide('alarm', () => stuckAlarmOf(pending, errors));
}
