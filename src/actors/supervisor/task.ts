/**
 * What the supervisor knows of a task, in parts. Each part names the files that change it. A draft has a copy of each
 * part, job and incident: set their fields, and replace whatever is nested deeper.
 */

import type { ChildReport } from '../../protocol/child.ts';
import type { Answer, Signal, Start } from '../../protocol/control.ts';
import { type Definition, type Limits, lowerLimits, type RoleSpec } from '../../protocol/definition.ts';
import type { Body, Envelope, Header } from '../../protocol/envelope.ts';
import type { CheckEvidence } from '../../protocol/evidence.ts';
import type { Fork } from '../../protocol/fork.ts';
import type { Outcome, Question, RoleAnswer, RoleUsage, Verdict } from '../../protocol/outcome.ts';
import { type Product, produces } from '../../protocol/role-kinds.ts';
import { SUPERVISOR } from '../../protocol/subjects.ts';
import { NO_USAGE, type Usage } from '../../protocol/usage.ts';
import { type Arrival, timestamp } from '../base/actor.ts';
import type { Recorder } from '../base/recorder.ts';
import { NO_ROUNDS, type RoundHistory } from '../stuck/rounds.ts';
import { type Chart, chartOf } from './flow/chart.ts';
import type { Ending, Incident, Job, Order, StageRun } from './job.ts';

/** Where the task is in its loop's statechart: `stage.ts` and `moves.ts`. */
interface Flow {
  stage?: StageRun;
  /** A move that is decided and not yet made. */
  move?: { event: string; reason?: string; orders?: readonly Order[] };
  /** How often each state has been entered. */
  visits: ReadonlyMap<string, number>;
  /** To be said to the next stage that works. */
  remark?: string;
  /** The orchestrator's moves so far, a line each, and the roles that it has defined. */
  decisions: readonly string[];
  spawned: readonly RoleSpec[];
  /** The signals that no wait has used yet, oldest first, and by name, the input of the last that one did: `waits.ts`. */
  earlySignals: readonly Signal[];
  signalInputs: ReadonlyMap<string, unknown>;
  /** Those that waits have used since the latest work. If feedback has that work done again, they count again. */
  signalsSinceWork: readonly Signal[];
}

export interface Round {
  round: number;
  pass: boolean;
  verdicts: Verdict[];
  evidence: CheckEvidence[];
  output: unknown;
  answers: readonly RoleAnswer[];
  tree: string | undefined;
  changedFiles: string[];
}

/** What has been made, and how it was judged: `rounds.ts`. */
interface Work extends Pick<Round, 'output' | 'answers' | 'tree' | 'changedFiles'> {
  rounds: readonly Round[];
  /** The validators whose last verdict was a failure that nobody has worked on since. */
  rejectedBy: readonly string[];
  convergence: RoundHistory;
  /** What people have said of guarded changes, by hash, so that a later round does not ask again. */
  rulings?: ReadonlyMap<string, Answer>;
  /** The latest stage that made something, and how much of the user's feedback it had been told. */
  latest?: { state: string; orders: readonly Order[]; feedbackSeen: number };
}

/** What went wrong, and what was done about it: `recovery/`. The counters are for incidents that concern no one job. */
interface Recovery extends Pick<Job, 'reflections' | 'escalated' | 'rootCause'> {
  incidents: Incident[];
  /** The models that roles have fallen back or escalated to. */
  models: ReadonlyMap<string, string>;
  /** The user's. Every later role that takes feedback is told all of it. */
  feedback: readonly string[];
}

export type QuestionSubject = { about: 'job' | 'incident'; id: number } | { about: 'stage' };
export type OpenQuestion = QuestionSubject & { question: Question };

/** `questions.ts`. */
interface Questions {
  open: readonly OpenQuestion[];
  decided: ReadonlyMap<string, Answer>;
}

/** `budget.ts`. */
interface Spending {
  usage: Usage;
  roles: ReadonlyMap<string, RoleUsage>;
  steps: number;
}

/** Running time: `clock.ts`. */
interface Clock {
  spentMs: number;
  /** Absent while the task waits or is stopped. */
  since: number | undefined;
  /** No role has reported since the clock last started. */
  justWoken: boolean;
  /** The deadline of the timer that counts, and whether any was ever set. */
  timer: number | undefined;
  hadTimer: boolean;
}

/** `blackboard.ts`. Values are only in the journal: this is what deciding a conflict takes. */
interface Blackboard {
  writes: number;
  cells: ReadonlyMap<string, { version: number; by: string; job: number | undefined; write: number; isList: boolean }>;
}

/** `ending.ts` and `retry.ts`. */
interface End {
  /** Decided, and perhaps not yet on record as the `outcome`. */
  ending?: Ending;
  outcome?: Outcome;
  /** The work that a failure revoked, as it stood then, for a retry. */
  suspended?: { jobs: readonly Job[]; incidents: readonly Incident[] };
  /** When a raised limit or a retry last set it going again. */
  carriedOnAt?: number;
  /** The memory role's open assignments. */
  learning: readonly string[];
}

/** What each of `loop.attempts` has to itself. */
export type AttemptParts = Pick<Task, 'flow' | 'jobs' | 'work' | 'recovery' | 'blackboard'> &
  Pick<Questions, 'open'> &
  Pick<End, 'ending' | 'suspended'>;

/** `attempts.ts` and `attempt-endings.ts`. Attempts are numbered from 1. */
interface Attempts {
  /** The one whose parts the task holds now. */
  current: number;
  others: ReadonlyMap<number, AttemptParts>;
  /** Those that have not been looked at since the message in hand. */
  unvisited: readonly number[];
  /** Once all have ended without a pass: the one whose ending is the task's. */
  kept?: number;
}

/** What a parent knows of a child: `children.ts`. */
export interface Child extends Pick<ChildReport, 'usage' | 'steps'> {
  role: string;
  /** How many directives it has been sent, and the number of its latest report. */
  directives: number;
  reports: number;
  /** Why it was last told to stop, unless it has since been told to go on. */
  stoppedAs?: 'cancelled' | 'failed';
}

/** What a child has had from its parent, and told it: `parent.ts`. */
interface ParentLink {
  grant: Partial<Limits>;
  directives: number;
  reports: number;
  /** What the last report said, to tell whether there is news. */
  reported?: string;
}

export interface Task {
  id: string;
  trace_id: string;
  created_at: string;
  start: Start;
  /** Changed only by a fork, a raised limit, or a person's word on a mismatch. */
  definition: Definition;
  chart: Chart;
  limits: Limits;
  breaks: readonly string[];
  /** In a fork: the message that made it, and the original's calls whose results have not been reused yet. */
  fork?: { message: Envelope<'fork'>; recorded: Fork['recorded'] };

  flow: Flow;
  jobs: Job[];
  work: Work;
  recovery: Recovery;
  questions: Questions;
  spending: Spending;
  clock: Clock;
  blackboard: Blackboard;
  end: End;
  attempts: Attempts | undefined;
  /** By assignment, until each has ended for good. */
  children: ReadonlyMap<string, Child>;
  parent: ParentLink | undefined;

  /** How many messages and assignments it has made, and how many jobs, incidents and questions together. */
  counts: { messages: number; assignments: number; ids: number };
  /** The message in hand: its id, its time and its recorder, and what is sent in answer. */
  cause: string;
  at: number;
  recorder: Recorder;
  outbox: Envelope[];
}

/** A loop's limits, held to those that the task was submitted with, and to its share of its parent's budget. */
export function withinOwnLimits({ start, parent }: Pick<Task, 'start' | 'parent'>, limits: Limits): Limits {
  const own = start.task_limits ? lowerLimits(limits, start.task_limits) : limits;
  return parent ? lowerLimits(own, parent.grant) : own;
}

const NOTHING = new Map<never, never>();

export function newTask(start: Arrival<'start'>, created_at: string, earlySignals: readonly Signal[]): Task {
  const { definition, breaks = [], workspace, signals = earlySignals } = start.payload;
  const parent = start.payload.parent && { grant: start.payload.parent.grant, directives: 0, reports: 0 };
  const tree = workspace?.tree;
  // Fields that come later are listed now, since adding a key to a copy is slow.
  return {
    id: start.task_id,
    trace_id: start.trace_id,
    created_at,
    start: start.payload,
    definition,
    chart: chartOf(definition),
    limits: withinOwnLimits({ start: start.payload, parent }, definition.limits),
    breaks,
    flow: {
      stage: undefined,
      move: { event: 'start' },
      visits: new Map(),
      remark: undefined,
      decisions: [],
      spawned: [],
      earlySignals: signals,
      signalInputs: NOTHING,
      signalsSinceWork: [],
    },
    jobs: [],
    work: {
      output: null,
      answers: [],
      tree,
      changedFiles: [],
      rounds: [],
      rejectedBy: [],
      convergence: NO_ROUNDS,
      latest: undefined,
    },
    recovery: {
      incidents: [],
      models: new Map(),
      feedback: start.payload.parent?.instructions ?? [],
      reflections: 0,
      escalated: false,
    },
    questions: { open: [], decided: new Map() },
    spending: { usage: NO_USAGE, roles: new Map(), steps: 0 },
    clock: { spentMs: 0, since: start.at, justWoken: false, timer: undefined, hadTimer: false },
    blackboard: { writes: 0, cells: new Map() },
    end: { ending: undefined, outcome: undefined, learning: [] },
    attempts: undefined,
    children: NOTHING,
    parent,
    counts: { messages: 0, assignments: 0, ids: 0 },
    cause: start.id,
    at: start.at,
    recorder: start.recorder,
    outbox: [],
  };
}

export function draftOf(task: Task, event: Arrival): Task {
  return {
    ...task,
    flow: { ...task.flow },
    jobs: task.jobs.map((job) => ({ ...job })),
    work: { ...task.work },
    recovery: { ...task.recovery, incidents: task.recovery.incidents.map((incident) => ({ ...incident })) },
    questions: { ...task.questions },
    spending: { ...task.spending },
    clock: { ...task.clock },
    end: { ...task.end },
    counts: { ...task.counts, messages: task.counts.messages + Number(event.type === 'merge') },
    cause: event.id,
    at: event.at,
    recorder: event.recorder,
    outbox: [],
  };
}

/** The supervisor's next message. Its id is a count, such as `s7`. */
export function nextMessage(task: Task, body: Body, at: number, header?: Partial<Header>): Envelope {
  const id = `s${task.counts.messages + 1}`;
  return {
    v: 1,
    id,
    task_id: task.id,
    trace_id: task.trace_id,
    from: SUPERVISOR,
    to: SUPERVISOR,
    ...body,
    timestamp: timestamp(at),
    depends_on: [task.cause],
    idempotency_key: `${task.id}/${id}`,
    version: 1,
    ...header,
  };
}

/** Gives the message as it counts: when a record is restored, in the words that it had then. */
export function emit(task: Task, body: Body, header?: Partial<Header>): Envelope {
  const message = task.recorder.send(nextMessage(task, body, task.at, header));
  task.outbox.push(message);
  task.counts.messages += 1;
  return message;
}

export function roleNamed({ definition, flow }: Task, name: string): RoleSpec | undefined {
  return definition.roles.find((role) => role.name === name) ?? flow.spawned.find((role) => role.name === name);
}

export const roleFor = (task: Task, product: Product) => task.definition.roles.find((role) => produces(role, product));
