/** What the server sends the page. Both come from one build, so none of this is a promise to anyone else. */
import type { Attachment } from '../protocol/attachment.ts';
import type { Envelope, MessageType } from '../protocol/envelope.ts';
import type { Outcome } from '../protocol/outcome.ts';
import type { CostReport, FlowState, Inspection, StreamedText } from '../runtime/index.ts';

export type Tone = 'failure' | 'retry' | 'reflection' | 'question' | 'pass';

/** A message without its payload, which is fetched from `journal` and `position` when someone looks at it. */
export interface Row {
  id: string;
  type: MessageType;
  /** A role, `supervisor` or `user`. */
  lane: string;
  timestamp: string;
  round: number;
  depends_on: string[];
  title: string;
  text: string;
  journal: string;
  position: number;
  tone?: Tone;
  assignment?: string;
  step?: number;
  duration_ms?: number;
  tokens?: number;
  /** A move that the statechart made. */
  move?: { from: string | null; to: string; event: string };
  /** The files before and after it, if it changed them. */
  trees?: { from: string; to: string };
}

export interface TaskHeader {
  outcome: Outcome;
  /** The initial state first. Empty until the task starts. */
  states: FlowState[];
  roles: string[];
  attachments?: Attachment[];
  forked?: { task_id: string; at: string };
  /** Whether this server has the task's loop file, and so can run and fork it. */
  hosted: boolean;
  /** Why this server could not run it. */
  problem?: string;
}

/** `rows` replace all from the index `from` on. */
export type FeedEvent =
  | { kind: 'task'; head: TaskHeader; from: number; rows: Row[] }
  | ({ kind: 'text' } & StreamedText)
  | { kind: 'gone'; reason: string };

export type TaskSummary = Pick<
  Outcome,
  'task_id' | 'loop' | 'goal' | 'created_at' | 'status' | 'rounds' | 'usage' | 'questions'
>;

export interface FileChange {
  path: string;
  binary: boolean;
  hunks: { oldStart: number; newStart: number; lines: string[] }[];
}

/** By the route's name under `/api`. */
export interface Queries {
  tasks: { tasks: TaskSummary[]; more: boolean };
  inbox: TaskSummary[];
  message: Envelope;
  moment: Inspection;
  diff: FileChange[];
  cost: CostReport;
}

/** `task_id` is the task to look at next: after a fork, the new one. */
export interface ActionResult {
  task_id: string;
}
