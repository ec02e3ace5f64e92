/** What can become of a tool call other than running: the guards and actions of the chart's `calling` state. */
import { type Answer, approves } from '../../protocol/control.ts';
import { isObject } from '../../protocol/json.ts';
import type { Question } from '../../protocol/outcome.ts';
import { type Call, failed, type Observation, succeeded, type ToolResult } from '../../protocol/steps.ts';
import { BUILT_IN_TOOLS, includesTool } from '../../protocol/tool-names.ts';
import { takeObservation, versionKey } from './observe.ts';
import { type Agent, ask, currentCall, emit, report } from './state.ts';

const TOOL_CHANGED_NOTICE = ' The tool has changed since the call was made, so an earlier approval does not count.';
const REUSE_NOTICE = ' This is a fork: if the original made the same call, its result is reused and nothing runs.';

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
export const unknownOutcomeId = (agent: Agent, interruptions = agent.pending?.interruptions): string =>
  `${callId(agent)}-unknown${interruptions}`;

/** Whether a fork that made the call might repeat a side effect. The built-in tools change only the task's own state. */
export function hasExternalEffect({ tool, effect }: Call, replaced: readonly string[]): boolean {
  return effect === 'external' || (effect === 'idempotent' && (!BUILT_IN_TOOLS.has(tool) || replaced.includes(tool)));
}

/** Gives the current call a result without running it. */
export function setCallResult(agent: Agent, given: ToolResult & Partial<Observation>, byPerson = false): void {
  const call = currentCall(agent);
  if (!agent.pending || !call) return;
  const pin = agent.pins?.[`${agent.assignment.id}.${agent.sequence + 1}`];
  const result = pin === undefined ? given : { ...given, ...succeeded(pin), pinned: true as const };
  const payload = { tool: call.tool, call: agent.pending.results.length, ...result, duration_ms: 0 };
  const message = emit(agent, { type: 'observation', payload });
  if (message.type === 'observation') takeObservation(agent, message.payload, byPerson);
}

/** Puts in the arguments that a person gave with an approval. The worker checks the call again before it runs. */
export function applyEdits(agent: Agent, answers: Record<string, Answer>): void {
  if (!agent.pending) return;
  const { action } = agent.pending;
  const calls = action.calls.map((call, position) => {
    const id = approvalId(agent, call, position);
    const answer = answers[id] ?? answers[`${id}-fork`];
    return answer?.decision === 'edit' ? { ...call, args: answer.args } : call;
  });
  agent.pending = { ...agent.pending, action: { ...action, calls } };
}

function denyCall(agent: Agent, answer: Answer | undefined): void {
  const why = answer?.by === 'timeout' ? 'nobody approved it in time' : 'a person rejected it';
  setCallResult(agent, failed(`Denied, and not run: ${why}.${answer?.text ? ` They said: ${answer.text}` : ''}`), true);
}

const mockOf = ({ mocks }: Agent, tool: string) => (mocks && Object.hasOwn(mocks, tool) ? mocks[tool] : undefined);
const isGuardedInFork = ({ guard }: Agent, call: Call) => guard !== undefined && hasExternalEffect(call, guard.tools);
const approvalOf = (agent: Agent, call: Call) => agent.answers[approvalId(agent, call)];
const forkApprovalOf = (agent: Agent, call: Call) => agent.answers[`${approvalId(agent, call)}-fork`];
const isRefusal = (answer: Answer | undefined) => answer !== undefined && !approves(answer);

export const CALL_GUARDS = {
  isMalformed: ({ pending }, { tool, error }) =>
    error !== undefined ||
    (tool === 'dispatch' && !!pending?.action.calls.some((call) => call.tool === tool && call.error)),
  hitsToolBreakpoint: (agent, { tool }) =>
    includesTool(agent.breaks, `tool:${tool}`) && !agent.answers[`${callId(agent)}-break`],
  isMocked: (agent, { tool }) => mockOf(agent, tool) !== undefined,
  lacksApproval: (agent, call) => call.needs_approval === true && !approvalOf(agent, call),
  wasDenied: (agent, call) => call.needs_approval === true && isRefusal(approvalOf(agent, call)),
  hasUnknownOutcome: (agent) => !!agent.pending?.interruptions && !agent.answers[unknownOutcomeId(agent)],
  personSettledOutcome: (agent) => !!agent.pending?.interruptions && isRefusal(agent.answers[unknownOutcomeId(agent)]),
  mayRepeatOriginal: (agent, call) => isGuardedInFork(agent, call) && !forkApprovalOf(agent, call),
  wasDeniedInFork: (agent, call) => isGuardedInFork(agent, call) && isRefusal(forkApprovalOf(agent, call)),
  asksPerson: (agent, { tool }) => tool === 'ask_human' && !agent.answers[`${callId(agent)}-ask`],
  personAnswered: (_, { tool }) => tool === 'ask_human',
  writesBlackboard: (_, { tool }) => tool === 'write_blackboard',
  isDispatch: (_, { tool }) => tool === 'dispatch',
} satisfies Record<string, (agent: Agent, call: Call) => boolean>;

export const CALL_ACTIONS = {
  giveError(agent, { error = 'Not dispatched, because another dispatch in this reply was wrong.' }) {
    setCallResult(agent, failed(error));
  },

  pauseBeforeCall(agent, { tool, args }) {
    const text = `Paused before ${agent.role.name} calls ${tool}`;
    ask(agent, [{ id: `${callId(agent)}-break`, kind: 'breakpoint', text, tool, args }]);
  },

  giveMock(agent, { tool }) {
    setCallResult(agent, { ...succeeded(null), ...mockOf(agent, tool), mocked: true });
  },

  /** For every call of the reply that is still to run, so that a person sees them together. */
  askForApproval(agent) {
    const { action, results = [] } = agent.pending ?? {};
    const questions = action?.calls.flatMap((call, position): Question[] => {
      const { tool, args, needs_approval, revision } = call;
      const id = approvalId(agent, call, position);
      if (position < results.length || !needs_approval || agent.answers[id] || mockOf(agent, tool)) return [];
      const text = `May ${agent.role.name} call ${tool}?${revision ? TOOL_CHANGED_NOTICE : ''}${isGuardedInFork(agent, call) ? REUSE_NOTICE : ''}`;
      return [{ id, kind: 'approval', text, tool, args }];
    });
    ask(agent, questions ?? []);
  },

  giveDenial: (agent, call) => denyCall(agent, [approvalOf(agent, call), forkApprovalOf(agent, call)].find(isRefusal)),

  askAboutOutcome(agent, { tool, args }) {
    const text = [
      `${agent.role.name} was cut off while calling ${tool}, so its outcome is unknown.`,
      agent.pending?.interruption,
      'Approve to run it again, reject to go on without it, or give its result as text.',
    ];
    ask(agent, [
      { id: unknownOutcomeId(agent), kind: 'unknown_outcome', text: text.filter(Boolean).join(' '), tool, args },
    ]);
  },

  giveSettledOutcome(agent) {
    const { decision, text = '' } = agent.answers[unknownOutcomeId(agent)] ?? {};
    const message = 'The call was cut off and its outcome is unknown. A person chose not to run it again.';
    setCallResult(agent, decision === 'text' ? succeeded(text) : failed(message), true);
  },

  /** Only the supervisor can tell whether a recorded result is still unused, so it is asked first. */
  askForOriginalResult(agent, call) {
    const { tool, args, needs_approval: approved = false } = call;
    const text = `This is a fork, and the original has no result for this call. May ${agent.role.name} call ${tool} for real?`;
    const questions: Question[] = [{ id: `${approvalId(agent, call)}-fork`, kind: 'approval', text, tool, args }];
    report(agent, (spent) => ({ type: 'wait', payload: { questions, repeat: { approved }, ...spent } }));
  },

  askPerson(agent, { args }) {
    ask(agent, [{ id: `${callId(agent)}-ask`, kind: 'ask', text: String(isObject(args) && args.question) }]);
  },

  givePersonsAnswer(agent) {
    const { by, decision, text } = agent.answers[`${callId(agent)}-ask`] ?? {};
    const said = text ?? (decision === 'approve' ? 'Yes.' : 'No.');
    setCallResult(agent, by === 'timeout' ? failed('Nobody answered in time.') : succeeded(said), true);
  },

  sendNote(agent, call) {
    const args = isObject(call.args) ? call.args : {};
    const note = {
      key: String(args.key),
      value: args.value,
      version: agent.seenVersions.get(versionKey(args.key, args.private)),
      append: args.append === true || undefined,
      private: args.private === true || undefined,
    };
    report(agent, (spent) => ({ type: 'note', payload: { ...note, awaited: true, ...spent } }));
  },

  acceptDispatch: (agent) => setCallResult(agent, succeeded('Passed to the supervisor.')),
} satisfies Record<string, (agent: Agent, call: Call) => void>;
