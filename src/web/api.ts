/**
 * What the server sends the page. Both come from one build, so none of this is a promise to anyone else. From a file
 * with schemas the page imports only types: zod compiles code as it loads, which the page's security policy forbids.
 */
import type { Attachment } from '../protocol/attachment.ts';
import type { Answer } from '../protocol/control.ts';
import type { Envelope, MessageType } from '../protocol/envelope.ts';
import type { Outcome, Status } from '../protocol/outcome.ts';
import type {
  CostReport,
  FlowState,
  Inspection,
  ServiceStatus,
  StreamedText,
  TaskPage,
  WaysOn,
} from '../runtime/index.ts';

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
  /** Which of `loop.attempts` it belongs to. */
  attempt?: number;
  /** The id of the child task that reports. */
  child?: string;
  /** How the attempt or the child that the row is about stands from here on. */
  status?: Status;
  /** In `for_each`: its assignment's item, in a few words. */
  item?: string;
  /** On that assignment: more of the item, by which a search finds all its rows. */
  keywords?: string;
  duration_ms?: number;
  tokens?: number;
  /** A move that the statechart made. */
  move?: { from: string | null; to: string; event: string };
  /** The files before and after it, if it changed them. */
  trees?: { from: string; to: string };
}

export interface TaskHeader {
  outcome: Outcome;
  hasEnded: boolean;
  /** The initial state first. Empty until the task starts. */
  states: FlowState[];
  roles: string[];
  attachments?: Attachment[];
  forked?: { task_id: string; at: string };
  thread?: string;
  /** The task whose files it started from. */
  from_task?: string;
  /** Whether this server has the task's loop file, and so can run and fork it. */
  hosted: boolean;
  file?: string;
  /** Aim a command at the same data folder and server. */
  busFlags: string[];
  /** Once it has failed or was stopped. */
  waysOn?: WaysOn;
  /** Why this server could not run it. */
  problem?: string;
}

/** `rows` replace all from the index `from` on. */
export type FeedEvent =
  | { kind: 'task'; head: TaskHeader; from: number; rows: Row[] }
  | ({ kind: 'text' } & StreamedText)
  | { kind: 'gone'; reason: string };

export interface FileChange {
  path: string;
  kind: 'added' | 'deleted' | 'emptied' | 'changed';
  /** Git's modes, such as `100755`. Given for a file that was added or deleted, or whose mode changed. */
  oldMode?: string;
  newMode?: string;
  binary: boolean;
  hunks: { oldStart: number; newStart: number; lines: string[] }[];
}

/** By the route's name under `/api`. */
export interface Queries {
  tasks: TaskPage & { loops: string[] };
  inbox: TaskPage;
  /** How many questions the inbox's first page has, and whether older tasks wait too. */
  open: { count: number; more: boolean };
  /** How a question was settled. */
  decision: Answer | null;
  status: ServiceStatus;
  message: Envelope;
  moment: Inspection;
  diff: FileChange[];
  cost: CostReport;
}

/** `task_id` is the task to look at next: after a fork, the new one. */
export interface ActionResult {
  task_id: string;
}
