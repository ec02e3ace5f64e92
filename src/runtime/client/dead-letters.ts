/** Lists the dead letters, and puts them back in their mailboxes. */
import { z } from 'zod';
import { RefusedError, UsageError } from '../../protocol/errors.ts';
import { isObject, parseJson } from '../../protocol/json.ts';
import type { Mailbox } from '../../protocol/subjects.ts';
import type { Bus, Outgoing } from '../bus/bus.ts';
import { mailboxOf } from '../bus/subjects.ts';
import { sha256 } from '../common/hash.ts';

/** A message that could not be read or used. Only a letter that another program wrote lacks the optional fields. */
export interface DeadLetter {
  /** What to pass to `resend`: the message's own id, unless that is missing or another letter has it too. */
  id: string;
  reason: string;
  /** Where the message came in. */
  subject?: string;
  timestamp?: string;
  /** The message's text. */
  message?: string;
}

export interface Resent {
  /** The ids of the letters that are back in their mailboxes. */
  resent: string[];
  /** The letters that cannot be resent, and stay on the list. */
  kept: { id: string; reason: string }[];
}

interface Entry {
  /** The letter's text on the bus. */
  stored: string;
  /** Derived from `stored`, so it never changes. */
  digest: string;
  messageId: string | undefined;
  letter: DeadLetter;
}

const DIGEST_DIGITS = 12;
/** No message shorter than this was ever cut. */
const MIN_CLIPPED_CHARS = 64_000;
const CLIP_MARKER = /… \[cut: \d+ more characters]$/;

const Text = z.string().optional().catch(undefined);
const Fields = z.looseObject({ reason: z.string(), subject: Text, timestamp: Text, message: Text });
const HasId = z.object({ id: z.string().min(1) });

const fullId = ({ messageId = 'letter', digest }: Entry) => `${messageId}@${digest}`;

function entryOf(stored: string): Entry {
  // Any client of the server can publish to the subject.
  const fields = Fields.safeParse(parseJson(stored)).data;
  const letter = { ...(fields ?? { reason: 'No reason was given', data: stored }), id: '' };
  const digest = sha256(stored, DIGEST_DIGITS);
  return { stored, digest, messageId: HasId.safeParse(parseJson(fields?.message ?? '')).data?.id, letter };
}

async function readEntries(bus: Bus): Promise<Entry[]> {
  const entries = (await bus.deadLetters()).map(entryOf);
  const uses = new Map<string | undefined, number>();
  for (const { messageId } of entries) uses.set(messageId, (uses.get(messageId) ?? 0) + 1);
  for (const entry of entries) {
    const { messageId } = entry;
    entry.letter.id = messageId !== undefined && uses.get(messageId) === 1 ? messageId : fullId(entry);
  }
  return entries;
}

/** Oldest first. */
export async function listDeadLetters(bus: Bus): Promise<DeadLetter[]> {
  return (await readEntries(bus)).map(({ letter }) => letter);
}

/** A message's own id also chooses several letters, if they are copies of that one message. */
function selectById(entries: Entry[], id: string): Entry[] {
  const chosen = entries.filter((entry) => entry.messageId === id || fullId(entry) === id);
  if (chosen.length === 0) {
    throw new RefusedError(
      `No dead letter has the id "${id}". It may have been resent: \`loopwright dead\` lists them.`,
    );
  }
  if (new Set(chosen.map(({ letter }) => `${letter.subject} ${letter.message}`)).size === 1) return chosen;
  throw new UsageError(`Several dead letters have the id "${id}". Choose one of ${chosen.map(fullId).join(', ')}.`);
}

/**
 * A message without an id gets a new one each time it is stored, so resending it twice would make two tasks or two
 * notes. It is given one here. The rest of its text is left alone, and text that cannot be read stays as it is.
 */
function withId({ kind }: Mailbox, message: string, digest: string): string {
  const text = message.trim();
  const value = parseJson(text);
  const id = `${kind === 'submit' ? 't' : 'm'}${digest}`;
  if (isObject(value)) {
    const needsId = (value.id ?? null) === null && (kind === 'submit' ? 'goal' : 'type') in value;
    return needsId ? `${text.slice(0, -1)},"id":"${id}"}` : message;
  }
  const isUnreadable = value === undefined && /^$|^\{\s*"|[\0\uFFFD]/.test(text);
  if (kind !== 'submit' || isUnreadable) return message;
  return JSON.stringify({ id, goal: typeof value === 'string' ? value : text });
}

/** The write that resends the letter, or why there is none. */
function resendOf({ letter: { subject = '', message }, digest }: Entry): Outgoing | string {
  const mailbox = mailboxOf(subject);
  if (!mailbox || message === undefined) return 'it does not hold a message and the mailbox that it came from';
  if (message.length > MIN_CLIPPED_CHARS && CLIP_MARKER.test(message.slice(-50))) {
    return 'only the start of its message was kept, so its sender must send it again';
  }
  return { kind: 'mail', mailbox, data: withId(mailbox, message, digest) };
}

/** Resends one letter, or all that can be. The mail goes first: a crash then leaves a copy, which readers drop. */
export async function resendDeadLetters(bus: Bus, id?: string): Promise<Resent> {
  const entries = await readEntries(bus);
  const sent: { entry: Entry; mail: Outgoing }[] = [];
  const kept: Resent['kept'] = [];
  for (const entry of id === undefined ? entries : selectById(entries, id)) {
    const mail = resendOf(entry);
    if (typeof mail !== 'string') sent.push({ entry, mail });
    else if (id === undefined) kept.push({ id: entry.letter.id, reason: mail });
    else throw new RefusedError(`Dead letter "${id}" cannot be resent: ${mail}.`);
  }
  await bus.send(sent.map(({ mail }) => mail));
  await bus.removeDeadLetters(sent.map(({ entry }) => entry.stored));
  return { resent: sent.map(({ entry }) => entry.letter.id), kept };
}
