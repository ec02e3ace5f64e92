/** What the supervisor knows of a task. Handlers change a draft: its jobs and incidents are copies, all else is replaced. */

import type { Answer, Start } from '../../protocol/control.ts';
import type { Definition, Limits, RoleSpec } from '../../protocol/definition.ts';
import type { Body, Envelope, Header } from '../../protocol/envelope.ts';
import type { CheckResult, Outcome, Question, RoleAnswer, RoleUsage, Verdict } from '../../protocol/outcome.ts';
import { SUPERVISOR } from '../../protocol/subjects.ts';
import { type Budget, NO_USAGE, type Usage } from '../../protocol/usage.ts';
import type { Context, Reopen, Resume, Trigger } from '../../protocol/work.ts';
import { type Arrival, timestamp } from '../base/actor.ts';
import type { Recorder } from '../base/recorder.ts';
import { NO_ROUNDS, type RoundWatch } from '../stuck/rounds.ts';
import type { Blackboard } from './blackboard.ts';
import { type Chart, chartOf } from './flow/chart.ts';
import type { Node } from './flow/nodes.ts';
import type { Forked } from './fork.ts';

/** A piece of work that a state asks for. */
export interface Order {
  role: RoleSpec;
  goal: string;
  extra: Context;
}

/** A goal that was split, with the answers to its first parts. */
export interface Plan {
  whole: Order;
  subtasks: readonly string[];
  answers: readonly RoleAnswer[];
  parent: Plan | undefined;
}

/** One assignment of a job. */
export interface Attempt {
  id: string;
  key: string;
  version: number;
  open: boolean;
  steps: number;
  since: number;
  /** The message that last set it to work. */
  sent: Reopen;
  /** The task has taken a new definition, of which the assignment has not been told yet. */
  outdated?: boolean;
}

/** A run of failures of a job's models, with no answer in between. */
export interface Outage {
  since: number;
  /** How many calls have failed, and whether the retries and the fallback are used up. */
  failures: number;
  isWaiting: boolean;
  /** The models that are down, the latest to fail last, each with the time before which it asked not to be called. */
  down: readonly { model: string; notBefore: number }[];
  evidence: string;
}

/** An order being carried out. Retries, handoffs, subtasks and escalation make new assignments for the same job. */
export interface Job extends Order {
  id: number;
  /** Its place in the stage, and the role that its answer counts for. */
  slot: number;
  owner: RoleSpec;
  phase: 'ready' | 'working' | 'asking' | 'troubled' | 'delayed' | 'blocked';
  /** The latest assignment. While `open`, it is resumed and not replaced. */
  attempt?: Attempt;
  /** What it will be told when it next runs. */
  resume: Omit<Resume, 'budget'>;
  slice?: Budget;
  /** The model that it last ran on. Its role may have moved to another since. */
  model?: string;
  /** When a delay ends, or when an external role's time is up. */
  due?: number;
  outage?: Outage;
  /** A person allowed the task to take the definition of the worker that next reports a mismatch. */
  mayAdopt?: boolean;
  blockedBy?: Ending;
  tree?: string;
  plan?: Plan;
  depth: number;
  failures: number;
  reflections: number;
  escalated: boolean;
  /** What the analyst last found. */
  rootCause?: string;
  /** How much of the task's guidance it has been told. */
  heard: number;
  /** The incident that it advises on, if it is the analyst's. */
  advises?: number;
  /** It conflicted, so it runs again alone, on the merged files. */
  redo?: boolean;
  pausedFor?: string;
}

export interface Finished {
  job: Job;
  /** The id of its result. */
  message: string;
  output: unknown;
  checks: CheckResult[];
}

/** One visit to a state. */
export interface StageRun {
  node: Node;
  orders: readonly Order[];
  started: number;
  finished: readonly Finished[];
  /** Those of `finished` whose files are not yet part of the task's. */
  unmerged: readonly Finished[];
  /** The files that its jobs start from. */
  base: string | undefined;
  /** The blackboard's clock at its start. */
  since: number;
  /** The results that led to it. */
  after: readonly string[];
  /** Said to this stage alone. */
  remark: string | undefined;
  /** It waits for a person, or its move has been chosen. */
  halted: boolean;
}

export interface Round {
  round: number;
  pass: boolean;
  verdicts: Verdict[];
  output: unknown;
  answers: readonly RoleAnswer[];
  tree: string | undefined;
  changedFiles: string[];
}

export interface Incident {
  id: number;
  /** Absent when it concerns the task as a whole. */
  job?: number;
  assignment_id?: string;
  trigger: Trigger;
  evidence: string;
  attempts: number;
  retry_after_ms?: number;
  /** For a mismatch: the definition that the worker has. */
  offered?: Definition;
  /** It is with the analyst or a person. */
  referred: boolean;
  /** A person was asked, and the question expired. */
  unanswered?: boolean;
  pausedFor?: boolean;
}

export type Subject = { about: 'job' | 'incident'; id: number } | { about: 'stage' };
export type OpenQuestion = Subject & { question: Question };

export interface Ending {
  status: 'succeeded' | 'incomplete' | 'failed' | 'cancelled';
  reason: string | null;
  /** Raising this limit carries the task on. */
  limit?: keyof Limits;
  /** The analyst has already had its say, or cannot be asked. */
  explained?: boolean;
  reflected?: boolean;
  /** The flow itself led here, so there is no failed step to retry. */
  byFlow?: true;
}

export interface Task {
  id: string;
  trace_id: string;
  created_at: string;
  start: Start;
  definition: Definition;
  chart: Chart;
  limits: Limits;
  breaks: readonly string[];
  fork?: Forked;

  stage?: StageRun;
  /** A move that is decided and not yet made. */
  move?: { event: string; reason?: string; orders?: readonly Order[] };
  visits: ReadonlyMap<string, number>;
  jobs: Job[];
  incidents: Incident[];
  questions: readonly OpenQuestion[];
  decided: ReadonlyMap<string, Answer>;
  ending?: Ending;
  outcome?: Outcome;
  /** The work that a failure revoked, as it stood then, for a retry. */
  suspended?: { jobs: readonly Job[]; incidents: readonly Incident[] };
  /** When a raised limit or a retry last set it going again. */
  carriedOn?: number;
  /** The memory role's open assignments. */
  distilling: readonly string[];

  /** Each role's latest answer, and the task's output so far. */
  answers: readonly RoleAnswer[];
  output: unknown;
  tree: string | undefined;
  changedFiles: string[];
  blackboard: Blackboard;
  rounds: readonly Round[];
  /** The validators whose last verdict was a failure that nobody has worked on since. */
  rejectedBy: readonly string[];
  watch: RoundWatch;
  decisions: readonly string[];
  spawned: readonly RoleSpec[];
  /** The models that roles have fallen back or escalated to. */
  models: ReadonlyMap<string, string>;
  /** From the user's feedback. Every later executor and orchestrator is told. */
  guidance: readonly string[];
  remark?: string;
  lastWork?: { state: string; orders: readonly Order[]; heard: number };
  reflections: number;
  escalated: boolean;
  rootCause?: string;

  usage: Usage;
  roles: ReadonlyMap<string, RoleUsage>;
  steps: number;
  /** Running time. `since` is absent while the task waits or is stopped. `woken`: no role has reported since then. */
  clock: { spentMs: number; since: number | undefined; woken?: true };
  /** The deadline of the timer that counts, and whether any was ever set. */
  timer?: number;
  hadTimer: boolean;

  /** How many messages, assignments, and jobs or incidents it has made. */
  sequence: number;
  assignments: number;
  made: number;
  cause: string;
  at: number;
  recorder: Recorder;
  outbox: Envelope[];
}

export function newTask(start: Arrival<'start'>, created_at: string): Task {
  const { definition, breaks = [], workspace } = start.payload;
  return {
    id: start.task_id,
    trace_id: start.trace_id,
    created_at,
    start: start.payload,
    definition,
    chart: chartOf(definition),
    limits: definition.limits,
    breaks,
    move: { event: 'start' },
    // What every task comes to have is listed now: adding a key to a copy is slow.
    stage: undefined,
    remark: undefined,
    lastWork: undefined,
    ending: undefined,
    outcome: undefined,
    visits: new Map(),
    jobs: [],
    incidents: [],
    questions: [],
    decided: new Map(),
    distilling: [],
    answers: [],
    output: null,
    tree: workspace?.tree,
    changedFiles: [],
    blackboard: { clock: 0, cells: new Map() },
    rounds: [],
    rejectedBy: [],
    watch: NO_ROUNDS,
    decisions: [],
    spawned: [],
    models: new Map(),
    guidance: [],
    reflections: 0,
    escalated: false,
    usage: NO_USAGE,
    roles: new Map(),
    steps: 0,
    clock: { spentMs: 0, since: start.at },
    hadTimer: false,
    sequence: 0,
    assignments: 0,
    made: 0,
    cause: start.id,
    at: start.at,
    recorder: start.recorder,
    outbox: [],
  };
}

export function draftOf(task: Task, event: Arrival): Task {
  return {
    ...task,
    jobs: task.jobs.map((job) => ({ ...job })),
    incidents: task.incidents.map((incident) => ({ ...incident })),
    sequence: task.sequence + Number(event.type === 'merge'),
    cause: event.id,
    at: event.at,
    recorder: event.recorder,
    outbox: [],
  };
}

/** The supervisor's next message. Its id is a count, such as `s7`. */
export function address(task: Task, body: Body, at: number, header?: Partial<Header>): Envelope {
  const id = `s${task.sequence + 1}`;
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
  const message = task.recorder.send(address(task, body, task.at, header));
  task.outbox.push(message);
  task.sequence += 1;
  return message;
}

export function roleNamed(task: Task, name: string): RoleSpec | undefined {
  return task.definition.roles.find((role) => role.name === name) ?? task.spawned.find((role) => role.name === name);
}

export function roleOfKind(task: Task, kind: RoleSpec['kind']): RoleSpec | undefined {
  return task.definition.roles.find((role) => role.kind === kind);
}
