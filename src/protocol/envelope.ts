/** The one shape of every message, mailed or journaled, and the table of their types. */

import { z } from 'zod';
import { Activity, ModelCall } from './activity.ts';
import type { Attachment } from './attachment.ts';
import { ChildReport, Directive } from './child.ts';
import { Answer, Branch, Feedback, Signal, Signed, Start, Submit } from './control.ts';
import { Limits } from './definition.ts';
import { Amend, Fork } from './fork.ts';
import { JudgedCheck, Outcome, Question, Status } from './outcome.ts';
import { Action, Call, Evidence, Failure, Observation, Summary } from './steps.ts';
import { Usage } from './usage.ts';
import {
  Assignment,
  Entry,
  LateToolResult,
  Merge,
  Note,
  Reflection,
  Reopen,
  Result,
  Resume,
  Transition,
  Trouble,
  Wait,
} from './work.ts';

/** The actors that take a message as their input. */
type Recipient = 'supervisor' | 'agent';
/** The mailbox in which a message counts. It counts nowhere else, so that permissions on subjects decide who may say what. */
export type Route = 'control' | 'supervisor' | 'role' | 'timer';

/** `isNew` says whether the first engine cannot read the message, which then names the engine that it needs. */
const fromUser = <P>(payload: P, isNew: (payload: z.infer<P>) => boolean = () => false) =>
  ({ payload, takenBy: 'supervisor', route: 'control', isNew }) as const;
const fromRole = <P>(payload: P) => ({ payload, takenBy: 'supervisor', route: 'supervisor' }) as const;
const toRole = <P>(payload: P) => ({ payload, takenBy: 'agent', route: 'role' }) as const;
/** Appended to the actor's journal, and never mailed. */
const inputOf = <A extends Recipient, P>(takenBy: A, payload: P) => ({ payload, takenBy, route: undefined });
/** Only on the record: no actor takes it. */
const journalOnly = <P>(payload: P) => ({ payload, takenBy: undefined, route: undefined });

/** Every type of message. Each actor's table of handlers must have a row for all that it takes. */
export const MESSAGES = {
  submit: inputOf('supervisor', Submit),
  start: inputOf('supervisor', Start),
  fork: inputOf('supervisor', Fork),
  pruned: inputOf('supervisor', z.object({ erased: z.literal(true).optional() })),
  branch: inputOf('supervisor', Branch),
  merge: inputOf('supervisor', Merge),
  timer: { payload: z.object({ at: z.number() }), takenBy: 'supervisor', route: 'timer' } as const,

  answer: fromUser(Answer, ({ decision }) => decision === 'edit'),
  feedback: fromUser(Feedback),
  cancel: fromUser(Signed),
  limits: fromUser(Limits),
  /** Carries a failed task on from the step that failed. */
  retry: fromUser(Signed, () => true),
  signal: fromUser(Signal, () => true),

  result: fromRole(Result),
  note: fromRole(Note),
  wait: fromRole(Wait),
  trouble: fromRole(Trouble),
  late: fromRole(LateToolResult),
  child: fromRole(ChildReport),
  /** Mailed to the role that is a loop, whose worker hands it to the child's supervisor. */
  directive: { payload: Directive, takenBy: 'supervisor', route: 'role' } as const,

  assignment: toRole(Assignment),
  resume: toRole(Resume),
  amend: toRole(Amend),
  reopen: toRole(Reopen),

  revoke: inputOf('agent', z.object({ reason: z.string() })),
  /** Another worker has taken the assignment over. */
  claim: inputOf('agent', z.object({})),
  /** The time that the assignment was given ran out during an effect. */
  expired: inputOf('agent', z.object({ duration_ms: z.number(), usage: Usage.partial().optional() })),
  /** The supervisor has news for the role, which reports to it before its next step. */
  check_in: inputOf('agent', z.object({})),
  evidence: inputOf('agent', Evidence),
  check: inputOf('agent', JudgedCheck.extend({ run: z.string().optional(), duration_ms: z.number() })),
  action: inputOf('agent', Action),
  observation: inputOf('agent', Observation),
  /** An external call gave no result, so nobody knows whether it had its effect. */
  interrupted: inputOf('agent', z.object({ tool: z.string(), reason: z.string(), duration_ms: z.number() })),
  /** The tool has changed since the call was checked. This is the call as it would run now. */
  revision: inputOf('agent', Call),
  failure: inputOf('agent', Failure),
  summary: inputOf('agent', Summary),
  model_call: inputOf('agent', ModelCall),
  activity: inputOf('agent', Activity),
  remembered: inputOf('agent', z.object({ ids: z.array(z.string()) })),

  transition: journalOnly(Transition),
  /** One of `loop.attempts` starts or ends. */
  attempt: journalOnly(z.object({ attempt: z.number(), status: Status, reason: z.string().optional() })),
  sleep: journalOnly(z.object({ until: z.string() })),
  question: journalOnly(Question),
  /** A question is settled, for good. */
  decision: journalOnly(Answer.extend({ question: z.string() })),
  entry: journalOnly(Entry),
  reflection: journalOnly(Reflection),
  /** A role's models are all down, and it starts to wait for them. It gives up at `until`. */
  outage: journalOnly(z.object({ since: z.string(), until: z.string() })),
  /** A message that was understood and turned down. */
  refusal: journalOnly(z.object({ reason: z.string() })),
  outcome: journalOnly(Outcome),
};

export type MessageType = keyof typeof MESSAGES;
export type Payload<T extends MessageType> = z.infer<(typeof MESSAGES)[T]['payload']>;
export type TakenBy<A extends Recipient> = {
  [T in MessageType]: (typeof MESSAGES)[T]['takenBy'] extends A ? T : never;
}[MessageType];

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
  /** In a fork's past: fixed data, by id, for observations that the agent derives from this message with no tool run. */
  pins: z.record(z.string(), z.unknown()).optional(),
});
export type Header = z.infer<typeof Header>;

export type Envelope<T extends MessageType = MessageType> = Header & Body<T>;

/** Every message is checked each time that it is read, so these schemas are compiled, each when it is first needed. */
function compiled<T extends z.ZodType>(schema: T): () => T {
  let fast: T | undefined;
  return () => (fast ??= z.compile(schema));
}

const typedEnvelope = compiled(Header.extend({ type: z.string(), payload: z.unknown() }));
const payloads = new Map(Object.entries(MESSAGES).map(([type, { payload }]) => [type, compiled<z.ZodType>(payload)]));

export function describeIssues(error: z.ZodError, root: string[] = []): string {
  return error.issues
    .map(({ path, message }) => (root.length + path.length ? `${[...root, ...path].join('.')}: ${message}` : message))
    .join('; ');
}

/** Why the value is not an envelope, or undefined if it is one. */
export function envelopeProblem(value: unknown): string | undefined {
  const head = typedEnvelope().safeParse(value);
  if (!head.success) return describeIssues(head.error);
  const body = payloads.get(head.data.type)?.().safeParse(head.data.payload);
  if (!body) return `unknown type ${JSON.stringify(head.data.type)}`;
  return body.success ? undefined : describeIssues(body.error, ['payload']);
}

/** A guard and not a parser, so that readers keep the fields that they do not know. */
export function isEnvelope(value: unknown): value is Envelope {
  return envelopeProblem(value) === undefined;
}

/** The attachments and images that a message names. */
export function attachmentsIn({ type, payload }: Envelope): Attachment[] {
  if (type === 'submit' || type === 'start' || type === 'assignment') return payload.attachments ?? [];
  if (type === 'fork') return payload.recorded.flatMap(({ result }) => result.images ?? []);
  if (type === 'late') return payload.observation.images ?? [];
  return (type === 'observation' && payload.images) || [];
}
