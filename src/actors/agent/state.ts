/** What an agent knows of its assignment, and how it sends messages. A draft is a shallow copy: replace what is nested. */

import type { Permission, SavedConversation } from '../../protocol/activity.ts';
import { BOUNDS } from '../../protocol/bounds.ts';
import type { RequestSetup } from '../../protocol/chat.ts';
import type { Answer, ForkGuard, Mocks } from '../../protocol/control.ts';
import type { RoleSpec } from '../../protocol/definition.ts';
import type { Body, Envelope } from '../../protocol/envelope.ts';
import type { TroubleAlarm } from '../../protocol/facts.ts';
import type { JudgedCheck, Question } from '../../protocol/outcome.ts';
import type { Action, Call, Evidence, ToolResult } from '../../protocol/steps.ts';
import { SUPERVISOR } from '../../protocol/subjects.ts';
import { clip } from '../../protocol/text.ts';
import { addUsage, type Budget, NO_USAGE, type Usage } from '../../protocol/usage.ts';
import type { Report, Result, Trouble } from '../../protocol/work.ts';
import { type Arrival, timestamp } from '../base/actor.ts';
import type { Recorder } from '../base/recorder.ts';
import type { Conversation, Turn } from '../prompts/conversation.ts';
import { NO_STEPS, type StepHistory } from '../stuck/steps.ts';

export type ConversationOpening = Pick<Conversation, 'system' | 'brief'>;

/** An action whose calls are being made, one at a time. */
export interface PendingStep {
  action: Extract<Action, { action: 'call_tool' }>;
  results: readonly ToolResult[];
  /** How often the current call was cut off with its outcome unknown, and what cut it off last, where that is known. */
  interruptions: number;
  interruption?: string;
  /** Whether some call brought something new, and whether every call so far has failed. */
  isNovel: boolean;
  allFailed: boolean;
  /** Reported once every call has its result, so that no call is ever left without one. */
  alarm?: TroubleAlarm;
}

/** For a role that a coding agent serves. */
export interface CodingAgentState {
  /** `ending`: its turn is over, and its conversation is not yet on record. */
  phase: 'stopped' | 'running' | 'ending';
  starts: number;
  crashes: number;
  modelCalls: number;
  /** Set while it holds all that the agent has done. */
  conversation?: SavedConversation;
  /** As of its last stop: how its files differ from the task's first. */
  changedFiles?: string[];
  /** Its requests that are open, denied, or approved and not yet used. */
  permissions: readonly Permission[];
}

export interface Agent {
  assignment: Envelope<'assignment'>;
  role: RoleSpec;
  breaks: readonly string[];
  mocks?: Mocks;
  /** Set in a fork. */
  guard?: ForkGuard;
  /** In a fork's past: the results that a person put in place, from the message in hand. */
  pins?: Envelope['pins'];
  budget: Budget;
  /** What it is about to tell the supervisor: that it cannot go on, or its result. */
  trouble?: TroubleAlarm & Partial<Trouble>;
  result?: Result;
  /** What it was doing when it was revoked. A retry of the task puts it back there. */
  revokedWhile?: 'working' | 'waiting';
  /** The number of the latest `resume` that it took. */
  lastResume: number;
  /** Its latest message to the supervisor, which is sent again if a failed task dropped it. */
  lastReport?: { body: Body; key: string };

  evidence?: Evidence;
  checks: readonly JudgedCheck[];
  opening?: ConversationOpening;
  turns: readonly Turn[];
  summary?: string;
  clip?: number;
  window?: number;
  setup?: RequestSetup;
  pending?: PendingStep;
  /** Instructions that wait for the pending action to end. */
  queuedInstructions: readonly string[];
  answers: Readonly<Record<string, Answer>>;
  /** The version of each blackboard key that it last saw. */
  seenVersions: ReadonlyMap<string, number>;
  tree?: string;
  coding: CodingAgentState;
  /** A memory role's answer, until it is stored. */
  memories?: { output: unknown };

  /** Turns taken, and time spent on effects. */
  step: number;
  activeMs: number;
  /** Spent since its last message to the supervisor, which is also when its budget was granted. */
  unreported: { usage: Usage; steps: number; duration_ms: number };

  detector: StepHistory;
  /** Whether a call has brought something new since it last reported trouble. */
  progressed: boolean;
  /** The latest turns in a row that got nowhere, and can be dropped without hiding a side effect. */
  uselessTurns: number;
  /** How many times in a row a call failed, a reply was invalid, a step's calls all failed, or a worker took over. */
  streaks: { failures: number; invalid: number; errors: number; claims: number };
  reportedLowConfidence: boolean;
  /** The step at which the supervisor last reviewed its progress. */
  lastCheckpoint: number;

  /** How many messages it has made, and the id of the latest that it has seen. */
  sequence: number;
  cause: string;
  at: number;
  recorder: Recorder;
  outbox: Envelope[];
}

const NOTHING_SPENT = { usage: NO_USAGE, steps: 0, duration_ms: 0 };
const NOT_STARTED: CodingAgentState = { phase: 'stopped', starts: 0, crashes: 0, modelCalls: 0, permissions: [] };
export const NO_STREAKS = { failures: 0, invalid: 0, errors: 0, claims: 0 };

export function newAgent(assignment: Arrival<'assignment'>): Agent {
  const { role, breaks = [], budget, tree, mocks, guard } = assignment.payload;
  return {
    assignment,
    role,
    breaks,
    mocks,
    guard,
    budget,
    lastResume: 0,
    // What every agent comes to have is listed now: adding a key to a copy is slow.
    pins: undefined,
    trouble: undefined,
    result: undefined,
    opening: undefined,
    setup: undefined,
    pending: undefined,
    lastReport: undefined,
    checks: [],
    turns: [],
    queuedInstructions: [],
    answers: {},
    seenVersions: new Map(),
    tree,
    coding: NOT_STARTED,
    step: 0,
    activeMs: 0,
    unreported: NOTHING_SPENT,
    detector: NO_STEPS,
    progressed: false,
    uselessTurns: 0,
    streaks: NO_STREAKS,
    reportedLowConfidence: false,
    lastCheckpoint: 0,
    sequence: 0,
    cause: assignment.id,
    at: assignment.at,
    recorder: assignment.recorder,
    outbox: [],
  };
}

/** The agent's next message. Its id is the assignment's with a count, such as `a3.5`. */
export function address(agent: Agent, body: Body, at: number, to = agent.role.name): Envelope {
  const { id: assignment_id, task_id, trace_id, idempotency_key, version } = agent.assignment;
  const id = `${assignment_id}.${agent.sequence + 1}`;
  const namesAssignment = to === SUPERVISOR && agent.cause !== assignment_id;
  return {
    v: 1,
    id,
    task_id,
    trace_id,
    from: agent.role.name,
    to,
    ...body,
    timestamp: timestamp(at),
    depends_on: namesAssignment ? [assignment_id, agent.cause] : [agent.cause],
    idempotency_key: body.type === 'result' ? `${idempotency_key}/result` : `${task_id}/${id}`,
    version,
    assignment_id,
    step: body.type === 'action' || body.type === 'failure' ? agent.step + 1 : agent.step,
  };
}

/** Gives the message as it counts: when a record is restored, in the words that it had then. */
export function emit(agent: Agent, body: Body, to?: string, key?: string): Envelope {
  const draft = address(agent, body, agent.at, to);
  const message = agent.recorder.send(key === undefined ? draft : { ...draft, idempotency_key: key });
  agent.sequence += 1;
  agent.cause = message.id;
  agent.outbox.push(message);
  return message;
}

/** The place of a message among the supervisor's, such as 7 for `s7`. Any other id, such as an assignment's, is 0. */
export const sequenceNumberOf = ({ id }: { id: string }): number => (id.startsWith('s') ? Number(id.slice(1)) : 0);

export function addSpending(agent: Agent, spent: { usage?: Partial<Usage>; duration_ms: number }, steps = 0): void {
  const { unreported } = agent;
  agent.activeMs += spent.duration_ms;
  agent.unreported = {
    usage: spent.usage ? addUsage(unreported.usage, spent.usage) : unreported.usage,
    steps: unreported.steps + steps,
    duration_ms: unreported.duration_ms + spent.duration_ms,
  };
}

/** Mails the supervisor, with what was spent. The agent then holds no budget. */
export function report(agent: Agent, write: (report: Report) => Body<'result' | 'note' | 'wait' | 'trouble'>): void {
  const body = write(agent.tree === undefined ? agent.unreported : { ...agent.unreported, tree: agent.tree });
  agent.lastReport = { body, key: emit(agent, body, SUPERVISOR).idempotency_key };
  agent.unreported = NOTHING_SPENT;
}

export function reportResult(agent: Agent, result = agent.result): void {
  const check_evidence = agent.checks.flatMap(({ evidence }) => evidence ?? []);
  const checks = agent.checks.length > 0 && {
    checks: agent.checks.map(({ name, pass, output }) => ({ name, pass, output })),
    ...(check_evidence.length > 0 && { check_evidence }),
  };
  report(agent, (spent) => ({ type: 'result', payload: { ...result, ...checks, ...spent } }));
  agent.result = undefined;
}

export function reportTrouble(agent: Agent): void {
  const { trouble, progressed } = agent;
  if (!trouble) return;
  const evidence = clip(trouble.evidence, BOUNDS.errorChars);
  const files = agent.coding.changedFiles && { changed_files: agent.coding.changedFiles };
  report(agent, (spent) => ({ type: 'trouble', payload: { ...trouble, evidence, progressed, ...spent, ...files } }));
  if (trouble.trigger !== 'budget' && trouble.trigger !== 'checkpoint') agent.progressed = false;
  agent.trouble = undefined;
}

export function ask(agent: Agent, questions: Question[]): void {
  report(agent, (spent) => ({ type: 'wait', payload: { questions, ...spent } }));
}

export const currentCall = ({ pending }: Agent): Call | undefined => pending?.action.calls[pending.results.length];

export const nextCheck = ({ role, checks }: Agent): string | undefined => role.checks?.[checks.length];
