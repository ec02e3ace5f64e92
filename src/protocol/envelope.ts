/** The one shape of every message, mailed or journaled, and the table of their types. */

import { z } from 'zod';
import { Answer, Cancel, Feedback, Start, Submit } from './control.ts';
import { Limits } from './definition.ts';
import { Amend, Fork } from './fork.ts';
import { CheckResult, Outcome, Question } from './outcome.ts';
import { Action, Call, Evidence, Failure, Observation, Summary } from './steps.ts';
import { Usage } from './usage.ts';
import {
  Assignment,
  Entry,
  Late,
  Note,
  Reflection,
  Reopen,
  Result,
  Resume,
  Transition,
  Trouble,
  Wait,
} from './work.ts';

export const PAYLOADS = {
  // From users to the supervisor.
  submit: Submit,
  answer: Answer,
  feedback: Feedback,
  cancel: Cancel,
  limits: Limits,
  /** Carries a failed task on from the step that failed. */
  retry: Cancel,
  // The supervisor's own record.
  start: Start,
  fork: Fork,
  timer: z.object({ at: z.number() }),
  merge: z.object({
    tree: z.string(),
    changed_files: z.array(z.string()),
    /** The assignments whose changes were left out. */
    conflicts: z.array(z.object({ assignment_id: z.string(), paths: z.array(z.string()) })),
  }),
  transition: Transition,
  question: Question,
  /** A question is settled, for good. */
  decision: Answer.extend({ question: z.string() }),
  entry: Entry,
  reflection: Reflection,
  /** A role's models are all down, and it starts to wait for them. It gives up at `until`. */
  outage: z.object({ since: z.string(), until: z.string() }),
  /** A message that was understood and turned down. */
  refusal: z.object({ reason: z.string() }),
  outcome: Outcome,
  pruned: z.object({}),
  // From the supervisor to a role.
  assignment: Assignment,
  resume: Resume,
  revoke: z.object({ reason: z.string() }),
  amend: Amend,
  reopen: Reopen,
  // From a role to the supervisor.
  result: Result,
  note: Note,
  wait: Wait,
  trouble: Trouble,
  late: Late,
  // A role's own record.
  claim: z.object({}),
  /** The time that the assignment was given ran out during an effect. */
  expired: z.object({ duration_ms: z.number(), usage: Usage.partial().optional() }),
  /** The supervisor has news for the role, which reports to it before its next step. */
  check_in: z.object({}),
  evidence: Evidence,
  check: CheckResult.extend({ run: z.string().optional(), duration_ms: z.number() }),
  action: Action,
  observation: Observation,
  /** An external call gave no result, so nobody knows whether it had its effect. */
  interrupted: z.object({ tool: z.string(), reason: z.string(), duration_ms: z.number() }),
  /** The tool has changed since the call was checked. This is the call as it would run now. */
  revision: Call,
  failure: Failure,
  summary: Summary,
  remembered: z.object({ ids: z.array(z.string()) }),
} as const;

export type MessageType = keyof typeof PAYLOADS;
export type Payload<T extends MessageType> = z.infer<(typeof PAYLOADS)[T]>;

/** A type with its payload: a message before it is addressed. */
export type Body<T extends MessageType = MessageType> = { [K in T]: { type: K; payload: Payload<K> } }[T];

export const Header = z.object({
  v: z.literal(1, 'only format version 1 is known'),
  /** Set on mail that earlier engines cannot read: the first that can. */
  engine: z.number().optional(),
  /** Unique within its task. */
  id: z.string().min(1),
  task_id: z.string().min(1),
  trace_id: z.string(),
  from: z.string(),
  to: z.string(),
  timestamp: z.string(),
  depends_on: z.array(z.string()),
  /** Names the logical message; `version` is its attempt or revision. */
  idempotency_key: z.string().min(1),
  version: z.number().int().nonnegative(),
  assignment_id: z.string().optional(),
  step: z.number().optional(),
  /** In a fork's past: by id, the data of observations that the agent makes of this message without a tool. */
  pins: z.record(z.string(), z.unknown()).optional(),
});
export type Header = z.infer<typeof Header>;

export type Envelope<T extends MessageType = MessageType> = Header & Body<T>;

const Typed = Header.extend({ type: z.string(), payload: z.unknown() });
const schemas = new Map<string, z.ZodType>(Object.entries(PAYLOADS));

export function describeIssues(error: z.ZodError, root: string[] = []): string {
  return error.issues
    .map(({ path, message }) => (root.length + path.length ? `${[...root, ...path].join('.')}: ${message}` : message))
    .join('; ');
}

/** Why the value is not an envelope, or undefined if it is one. */
export function envelopeProblem(value: unknown): string | undefined {
  const head = Typed.safeParse(value);
  if (!head.success) return describeIssues(head.error);
  const body = schemas.get(head.data.type)?.safeParse(head.data.payload);
  if (!body) return `unknown type ${JSON.stringify(head.data.type)}`;
  return body.success ? undefined : describeIssues(body.error, ['payload']);
}

/** A guard and not a parser, so that readers keep the fields that they do not know. */
export function isEnvelope(value: unknown): value is Envelope {
  return envelopeProblem(value) === undefined;
}
