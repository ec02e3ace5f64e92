/** The gates that a call passes before it runs: breakpoints, mocks, approval, doubt, and the tools that are not the worker's. */

import type { Answer } from '../../protocol/control.ts';
import { isObject } from '../../protocol/json.ts';
import type { Question } from '../../protocol/outcome.ts';
import { type Call, failed, type Observation, succeeded, type ToolResult } from '../../protocol/steps.ts';
import { lists } from '../../protocol/tool-names.ts';
import { actsOutside } from './fork.ts';
import { currentCall, observe, versionKey } from './observe.ts';
import { type Agent, emit, type Pending, report } from './state.ts';

/** A call's identity is its assignment, step and position. */
function callId(agent: Agent, position = agent.pending?.results.length): string {
  return `${agent.assignment.id}-${agent.step}-${position}`;
}

/** An approval is for the call as it was shown, so each revision of a call has a question of its own. */
function approvalId(agent: Agent, { revision }: Call, position?: number): string {
  return callId(agent, position) + (revision ? `-revised${revision.count}` : '');
}

export const idempotencyKey = (agent: Agent): string => `${agent.assignment.task_id}/${callId(agent)}`;

/** The id of the question that is asked when the current call has been cut off so many times. */
export const unknownOutcomeId = (agent: Agent, interruptions: number): string =>
  `${callId(agent)}-unknown${interruptions}`;

export function ask(agent: Agent, questions: Question[]): void {
  report(agent, (spent) => ({ type: 'wait', payload: { questions, ...spent } }));
}

/** Gives the current call a result without running it. */
export function settle(agent: Agent, given: ToolResult & Partial<Observation>, byPerson = false): void {
  const call = currentCall(agent);
  if (!agent.pending || !call) return;
  const pin = agent.pins?.[`${agent.assignment.id}.${agent.sequence + 1}`];
  const result = pin === undefined ? given : { ...given, ...succeeded(pin), pinned: true as const };
  const payload = { tool: call.tool, call: agent.pending.results.length, ...result, duration_ms: 0 };
  const message = emit(agent, { type: 'observation', payload });
  if (message.type === 'observation') observe(agent, message.payload, byPerson);
}

/** Deals with the call, by settling it or by waiting, and says whether it did. */
type Gate = (agent: Agent, call: Call, pending: Pending) => boolean;

const malformed: Gate = (agent, call, { action }) => {
  const spoilt = call.tool === 'dispatch' && action.calls.some(({ tool, error }) => tool === 'dispatch' && error);
  if (call.error === undefined && !spoilt) return false;
  settle(agent, failed(call.error ?? 'Not dispatched, because another dispatch in this reply was wrong.'));
  return true;
};

const breakpoint: Gate = (agent, { tool, args }) => {
  const id = `${callId(agent)}-break`;
  if (!lists(agent.breaks, `tool:${tool}`) || agent.answers[id]) return false;
  ask(agent, [{ id, kind: 'breakpoint', text: `Paused before ${agent.role.name} calls ${tool}`, tool, args }]);
  return true;
};

const mockOf = ({ mocks }: Agent, tool: string) => (mocks && Object.hasOwn(mocks, tool) ? mocks[tool] : undefined);

const mock: Gate = (agent, { tool }) => {
  const result = mockOf(agent, tool);
  if (result) settle(agent, { ...result, mocked: true });
  return result !== undefined;
};

function deny(agent: Agent, { by, text }: Answer): void {
  const why = by === 'timeout' ? 'nobody approved it in time' : 'a person rejected it';
  settle(agent, failed(`Denied, and not run: ${why}.${text ? ` They said: ${text}` : ''}`), true);
}

const CHANGED = ' The tool has changed since the call was made, so an earlier approval does not count.';
const REUSE = ' This is a fork: if the original made the same call, its result is reused and nothing runs.';

const approval: Gate = (agent, call, { action, results }) => {
  const answer = agent.answers[approvalId(agent, call)];
  if (!call.needs_approval || answer?.decision === 'approve') return false;
  if (answer) {
    deny(agent, answer);
    return true;
  }
  const questions = action.calls.flatMap((other, position): Question[] => {
    const { tool, args, needs_approval } = other;
    const id = approvalId(agent, other, position);
    if (position < results.length || !needs_approval || agent.answers[id] || mockOf(agent, tool)) return [];
    const remark = agent.guard && actsOutside(other, agent.guard.tools) ? REUSE : '';
    const text = `May ${agent.role.name} call ${tool}?${other.revision ? CHANGED : ''}${remark}`;
    return [{ id, kind: 'approval', text, tool, args }];
  });
  ask(agent, questions);
  return true;
};

const doubt: Gate = (agent, { tool, args }, { interruptions, interruption }) => {
  const id = unknownOutcomeId(agent, interruptions);
  const answer = agent.answers[id];
  if (interruptions === 0 || answer?.decision === 'approve') return false;
  if (!answer) {
    const text =
      `${agent.role.name} was cut off while calling ${tool}, so its outcome is unknown. ` +
      (interruption ? `${interruption} ` : '') +
      'Approve to run it again, reject to go on without it, or give its result as text.';
    ask(agent, [{ id, kind: 'unknown_outcome', text, tool, args }]);
  } else if (answer.decision === 'text') {
    settle(agent, succeeded(answer.text ?? ''), true);
  } else {
    const message = 'The call was cut off and its outcome is unknown. A person chose not to run it again.';
    settle(agent, failed(message), true);
  }
  return true;
};

/** Only the supervisor can tell whether a recorded result is still unused, so it is asked first. */
const repeat: Gate = (agent, call) => {
  if (!agent.guard || !actsOutside(call, agent.guard.tools)) return false;
  const { tool, args, needs_approval: approved = false } = call;
  const id = `${approvalId(agent, call)}-fork`;
  const answer = agent.answers[id];
  if (answer?.decision === 'approve') return false;
  const text = `This is a fork, and the original has no result for this call. May ${agent.role.name} call ${tool} for real?`;
  const questions: Question[] = [{ id, kind: 'approval', text, tool, args }];
  if (answer) deny(agent, answer);
  else report(agent, (spent) => ({ type: 'wait', payload: { questions, repeat: { approved }, ...spent } }));
  return true;
};

const askHuman: Gate = (agent, { tool, args }) => {
  if (tool !== 'ask_human' || !isObject(args)) return false;
  const id = `${callId(agent)}-ask`;
  const answer = agent.answers[id];
  if (!answer) ask(agent, [{ id, kind: 'ask', text: String(args.question) }]);
  else if (answer.by === 'timeout') settle(agent, failed('Nobody answered in time.'), true);
  else settle(agent, succeeded(answer.text ?? (answer.decision === 'approve' ? 'Yes.' : 'No.')), true);
  return true;
};

const writeBlackboard: Gate = (agent, { tool, args }) => {
  if (tool !== 'write_blackboard' || !isObject(args)) return false;
  const version = agent.versions.get(versionKey(args.key, args.private));
  const note = {
    key: String(args.key),
    value: args.value,
    ...(version !== undefined && { version }),
    ...(args.append === true && { append: true }),
    ...(args.private === true && { private: true }),
  };
  report(agent, (spent) => ({ type: 'note', payload: { ...note, awaited: true, ...spent } }));
  return true;
};

const dispatch: Gate = (agent, { tool }) => {
  if (tool === 'dispatch') settle(agent, succeeded('Passed to the supervisor.'));
  return tool === 'dispatch';
};

const GATES = [malformed, breakpoint, mock, approval, doubt, repeat, askHuman, writeBlackboard, dispatch];

/** Whether something other than running it became of the call. */
export function intercept(agent: Agent, call: Call, pending: Pending): boolean {
  return GATES.some((gate) => gate(agent, call, pending));
}
