/** Mail: addressing it, reading what arrives, and turning what cannot be used into a dead letter. */

import { distance } from 'fastest-levenshtein';
import { timestamp } from '../../actors/base/actor.ts';
import { BOUNDS } from '../../protocol/bounds.ts';
import type { Parent } from '../../protocol/control.ts';
import {
  type Envelope,
  envelopeProblem,
  isEnvelope,
  MESSAGES,
  type MessageType,
  type Route,
} from '../../protocol/envelope.ts';
import { isObject, nestsDeeperThan, parseJson } from '../../protocol/json.ts';
import { ENGINE, isFromLaterEngine } from '../../protocol/record.ts';
import { type Mailbox, mailboxSubject, SUPERVISOR } from '../../protocol/subjects.ts';
import { byteLength, clip } from '../../protocol/text.ts';
import type { Delivery, Outgoing, Settlement } from '../bus/bus.ts';
import { sha256 } from '../common/hash.ts';
import type { Core } from '../core/core.ts';
import type { HostedLoop } from './hosted.ts';
import { logsText } from './log.ts';

/** An envelope wraps a user's value in a few levels of its own. */
const MAX_DEPTH = BOUNDS.nesting + 20;
const DEAD_LETTER_CHARS = 2_000_000;

export const ACK: Settlement = { kind: 'ack' };

function routesOf(mailbox: Mailbox): Route[] {
  if (mailbox.kind === 'inbox') return [mailbox.role === SUPERVISOR ? 'supervisor' : 'role'];
  // A message that is held comes back as its own timer.
  return mailbox.kind === 'timer' ? ['timer', 'supervisor', 'control'] : ['control'];
}

/** Where a message of this type reaches the supervisor. */
export function supervisorMailboxFor(loop: string, type: MessageType): Mailbox {
  return MESSAGES[type].route === 'control' ? { kind: 'control', loop } : { kind: 'inbox', loop, role: SUPERVISOR };
}

/** The same for every delivery of one stored message, and for no other. */
export function derivedId(mailbox: Mailbox, { sequence, storedAt }: Delivery): string {
  return sha256(`${mailboxSubject(mailbox)} ${sequence} ${storedAt}`);
}

/** Many languages write null for a field that is absent. Only an answer or a note's value can really be null. */
export function withoutNulls(fields: Record<string, unknown>): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(fields)
      .filter(([name, field]) => field !== null || name === 'output' || name === 'value')
      .map(([name, field]) => [
        name,
        isObject(field) && ['payload', 'usage'].includes(name) ? withoutNulls(field) : field,
      ]),
  );
}

/** Other programs may leave out the fields that say nothing which the runtime does not know. */
function withDefaults(value: Record<string, unknown>, mailbox: Mailbox, delivery: Delivery): unknown {
  const id = value.id ?? `m${derivedId(mailbox, delivery).slice(0, 12)}`;
  return {
    v: 1,
    id,
    trace_id: '',
    from: 'unknown',
    to: mailbox.kind === 'inbox' ? mailbox.role : SUPERVISOR,
    payload: {},
    timestamp: timestamp(delivery.storedAt),
    depends_on: [],
    idempotency_key: id,
    version: 1,
    ...withoutNulls(value),
  };
}

/** An approval that brings arguments must never run the original call. */
function withEditNamed(message: Envelope): Envelope {
  if (message.type !== 'answer' || message.payload.decision !== 'approve' || message.payload.args == null)
    return message;
  return { ...message, payload: { ...message.payload, decision: 'edit' } };
}

/** The envelope, or why the message is not one for this mailbox. */
export function readMail(mailbox: Mailbox, delivery: Delivery): Envelope | string {
  const value = parseJson(delivery.data);
  if (!isObject(value)) return 'it is not a JSON object';
  if (nestsDeeperThan(value, MAX_DEPTH)) return `it is nested deeper than the limit of ${BOUNDS.nesting} levels`;
  if (isEnvelope(value)) return wrongMailboxProblem(value, mailbox) ?? withEditNamed(value);
  const completed = withDefaults(value, mailbox, delivery);
  if (isEnvelope(completed)) return wrongMailboxProblem(completed, mailbox) ?? withEditNamed(completed);
  return `it is not an envelope: ${envelopeProblem(completed)}`;
}

/**
 * The task of a message that only a later release may be able to read: one of a later format, or of a type that is
 * neither known here nor a slip for one that is.
 */
export function taskOfLaterMail({ data }: Delivery): string | undefined {
  const value = parseJson(data);
  if (!isObject(value) || typeof value.task_id !== 'string' || byteLength(value.task_id) > BOUNDS.idBytes)
    return undefined;
  const { v, type } = value;
  const isNewType = (name: string) => Object.keys(MESSAGES).every((known) => distance(name, known) > known.length / 3);
  const isLater = (typeof v === 'number' && v > 1) || (typeof type === 'string' && isNewType(type.slice(0, 100)));
  return isLater ? value.task_id || undefined : undefined;
}

/** Whether the message itself says that it needs a later engine. */
export function needsLaterEngine({ data }: Delivery): boolean {
  return data.includes('"engine"') && isFromLaterEngine(parseJson(data));
}

function wrongMailboxProblem({ type, task_id, assignment_id = '' }: Envelope, mailbox: Mailbox): string | undefined {
  const isTaken = ({ route }: { route?: Route }) => route !== undefined && routesOf(mailbox).includes(route);
  if (!isTaken(MESSAGES[type])) {
    const types = Object.entries(MESSAGES).flatMap(([name, traits]) => (isTaken(traits) ? name : []));
    return `this subject takes ${types.join(', ')}, and not ${type}`;
  }
  if (byteLength(task_id) > BOUNDS.idBytes) return `its task_id is over the limit of ${BOUNDS.idBytes} bytes`;
  return MESSAGES[type].route === 'role' && !/^a\d{1,9}$/.test(assignment_id) ? 'it has no assignment_id' : undefined;
}

export function mailTo(loop: string, role: string, message: unknown): Outgoing {
  return { kind: 'mail', mailbox: { kind: 'inbox', loop, role }, data: JSON.stringify(message) };
}

/** A child's report, addressed as a message of its parent's task. */
export function mailToParent(
  { task_id, loop, role, assignment_id }: Pick<Parent, 'task_id' | 'loop' | 'role' | 'assignment_id'>,
  report: Envelope<'child'>,
): Outgoing {
  const id = `${assignment_id}-r${report.payload.number}`;
  const order = { idempotency_key: `${task_id}/${id}`, version: 1, depends_on: [assignment_id] };
  const header = { engine: ENGINE, id, task_id, from: role, to: SUPERVISOR, assignment_id };
  return mailTo(loop, SUPERVISOR, { ...report, ...header, ...order });
}

export function deadLetter(
  core: Core,
  { redactor }: HostedLoop,
  mailbox: Mailbox,
  data: string,
  why: string,
): Outgoing {
  const subject = mailboxSubject(mailbox);
  const reason = clip(redactor.text(why), BOUNDS.errorChars);
  // A reason may quote a task's goal or input.
  core.log.warn({ subject, reason: logsText(core) ? reason : reason.replace(/: ".*/s, '') }, 'dead letter');
  const message = clip(redactor.text(data), DEAD_LETTER_CHARS);
  return {
    kind: 'dead',
    data: JSON.stringify({ v: 1, reason, subject, timestamp: timestamp(core.clock.now()), message }),
  };
}
