/** The supervisor's units of work: orders, the jobs that carry them out, stages, incidents and endings. */

import type { Definition, Limits, RoleSpec } from '../../protocol/definition.ts';
import type { CheckEvidence } from '../../protocol/evidence.ts';
import type { CheckResult, RoleAnswer } from '../../protocol/outcome.ts';
import type { Budget } from '../../protocol/usage.ts';
import type { Context, Reopen, Resume, Trigger } from '../../protocol/work.ts';
import type { Node } from './flow/nodes.ts';

/** A piece of work that a state asks for. */
export interface Order {
  role: RoleSpec;
  goal: string;
  /** Added to what its role is told in any case. */
  extra: Context;
}

/** A goal that was split, with the answers to its first parts. */
export interface Plan {
  whole: Order;
  subtasks: readonly string[];
  answers: readonly RoleAnswer[];
  parent: Plan | undefined;
}

/** One assignment of a job. While `open`, it is resumed and not replaced. */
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
  attempt?: Attempt;
  /** What it will be told when it next runs. */
  resume: Omit<Resume, 'budget'>;
  /** The share of the task's budget that it holds while it works. */
  slice?: Budget;
  /** The model that it last ran on. Its role may have moved to another since. */
  model?: string;
  /** When a delay ends, or when an external role's time is up. */
  due?: number;
  outage?: Outage;
  /** A person allowed the task to take the definition of the worker that next reports a mismatch. */
  mayAdopt?: boolean;
  /** The task was retried while it worked, so its next report may be of the fault that has since been mended. */
  justRetried?: boolean;
  blockedBy?: Ending;
  tree?: string;
  /** Set while its coding agent is stopped: how `tree` differs from the task's first files. */
  changedFiles?: string[];
  plan?: Plan;
  /** How often it has been passed on or split. */
  depth: number;
  failures: number;
  /** In a row, with no progress. */
  reflections: number;
  escalated: boolean;
  /** What the analyst last found. */
  rootCause?: string;
  /** How much of the user's feedback it has been told. */
  feedbackSeen: number;
  /** The incident that it advises on, if it is the analyst's. */
  advises?: number;
  /** Its changes conflicted, so it runs again alone, on the merged files. */
  conflicted?: boolean;
  /** The role and goal for which it has already stopped at a breakpoint. */
  pausedFor?: string;
}

export interface FinishedJob {
  job: Job;
  /** The id of its result. */
  message: string;
  output: unknown;
  checks: CheckResult[];
  evidence: CheckEvidence[];
}

/** One visit to a state. */
export interface StageRun {
  node: Node;
  orders: readonly Order[];
  /** How many of the orders have become jobs. */
  started: number;
  finished: readonly FinishedJob[];
  /** Those of `finished` whose files are not yet part of the task's. */
  unmerged: readonly FinishedJob[];
  /** The files that its jobs start from. */
  baseTree: string | undefined;
  /** How many writes the blackboard had at its start. */
  writesBefore: number;
  /** The ids of the results that led to it. */
  dependsOn: readonly string[];
  /** Said to this stage alone. */
  remark: string | undefined;
  /** It waits or sleeps, or its move has been chosen. */
  halted: boolean;
  /** When its sleep ends. */
  wakesAt?: number;
}

/** Something that went wrong, until a strategy is decided for it. */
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
  /** It has already stopped at a breakpoint. */
  paused?: boolean;
}

export interface Ending {
  status: 'succeeded' | 'incomplete' | 'failed' | 'cancelled';
  reason: string | null;
  /** Raising this limit carries the task on. */
  limit?: keyof Limits;
  /** The flow itself led here, so there is no failed step to retry. */
  byFlow?: true;
  /** The analyst has already had its say, or cannot be asked. */
  explained?: boolean;
  /** The steps of the chart's `ending` state that are done. */
  attemptClosed?: true;
  workRevoked?: true;
  postMortemOpened?: true;
}
