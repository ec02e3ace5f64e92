/** Reads a subject back into the mailbox that it names. */
import { decodeToken, type Mailbox } from '../../protocol/subjects.ts';

/** Other programs may publish to a token that is not validly encoded. It then stands for itself. */
function nameOf(token: string): string {
  try {
    return decodeToken(token);
  } catch {
    return token;
  }
}

/** The inverse of `mailboxSubject`. Undefined if the subject is no mailbox's. */
export function mailboxOf(subject: string): Mailbox | undefined {
  const priority = (['high', 'low'] as const).find(
    (each) => subject.startsWith('inbox.') && subject.endsWith(`~${each}`),
  );
  const [kind, loop, role, ...more] = (priority ? subject.slice(0, -priority.length - 1) : subject)
    .split('.')
    .map(nameOf);
  if (!loop || more.length > 0) return undefined;
  if (kind === 'inbox') return role ? { kind, loop, role, ...(priority && { priority }) } : undefined;
  return role === undefined && (kind === 'submit' || kind === 'control' || kind === 'timer')
    ? { kind, loop }
    : undefined;
}
