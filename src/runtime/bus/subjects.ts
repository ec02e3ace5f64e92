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
  const [kind, loop, role, ...more] = subject.split('.').map(nameOf);
  if (!loop || more.length > 0) return undefined;
  if (kind === 'inbox') return role ? { kind, loop, role } : undefined;
  return role === undefined && (kind === 'submit' || kind === 'control' || kind === 'timer')
    ? { kind, loop }
    : undefined;
}
