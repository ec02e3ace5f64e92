/** Names on the bus. A bus adds its prefix (`loop.` by default), so none appears here. */

/** Writes each UTF-8 byte outside `A-Za-z0-9_-` as `=XX`, so that any text is one subject token. */
export function encodeToken(text: string): string {
  if (/^[\w-]*$/.test(text)) return text;
  return encodeURIComponent(text.toWellFormed())
    .replace(/[.!~*'()]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`)
    .replaceAll('%', '=');
}

export function decodeToken(token: string): string {
  return decodeURIComponent(token.replaceAll('=', '%'));
}

export const SUPERVISOR = 'supervisor';
export const USER = 'user';

/** A durable work queue, shared by every process that serves it. A role has two more, for tasks with a priority. */
export type Mailbox =
  | { kind: 'inbox'; loop: string; role: string; priority?: 'high' | 'low' }
  | { kind: 'submit' | 'control' | 'timer'; loop: string };

const roleToken = ({ role, priority }: Extract<Mailbox, { kind: 'inbox' }>) =>
  encodeToken(role) + (priority ? `~${priority}` : '');

export function mailboxSubject(mailbox: Mailbox): string {
  const subject = `${mailbox.kind}.${encodeToken(mailbox.loop)}`;
  return mailbox.kind === 'inbox' ? `${subject}.${roleToken(mailbox)}` : subject;
}

/** The durable consumer's name. No encoded role starts with `~`, so the loop's own queues cannot clash with one. */
export function consumerName(mailbox: Mailbox): string {
  return `${encodeToken(mailbox.loop)}~${mailbox.kind === 'inbox' ? roleToken(mailbox) : `~${mailbox.kind}`}`;
}

/** A journal's name: two subject tokens. A first token that starts with `~` is not a task. */
export type JournalId = `${string}.${string}`;

export const journals = {
  /** `name` is `supervisor` or an assignment's id. */
  of: (taskId: string, name: string): JournalId => `${encodeToken(taskId)}.${encodeToken(name)}`,
  index: '~index.tasks' satisfies JournalId,
  memory: (scope: string): JournalId => `~memory.${encodeToken(scope)}`,
  prompts: (hash: string): JournalId => `~prompts.${encodeToken(hash)}`,
  rate: (hash: string): JournalId => `~rate.${encodeToken(hash)}`,
  schedule: (hash: string): JournalId => `~schedule.${encodeToken(hash)}`,
  thread: (loop: string, key: string): JournalId => `~thread.${encodeToken(loop)}~${encodeToken(key)}`,
} as const;

/** The `name` that `journals.of` was given. */
export const nameOfJournal = (journal: JournalId): string => decodeToken(journal.slice(journal.indexOf('.') + 1));

/** Whether an erased record's bytes must go too, not just its space: what memory forgets is gone. */
export const needsSecureErase = (journal: JournalId): boolean => journal.startsWith('~memory.');

/** Subjects of hints: they reach whoever listens now, are not stored, and may be lost. `*` listens to all tasks. */
export const hints = {
  outcome: (taskId: string) => `outcome.${encodeToken(taskId)}`,
  anyOutcome: 'outcome.*',
  revoke: (loop: string) => `revoke.${encodeToken(loop)}`,
  checkIn: (loop: string) => `checkin.${encodeToken(loop)}`,
  workers: (loop: string) => `workers.${encodeToken(loop)}`,
  tokens: (taskId: string) => `tokens.${encodeToken(taskId)}`,
  anyTokens: 'tokens.*',
} as const;
