/** The runs of the flow that `loop.attempts` makes side by side. A task without them shows none of this. */
import { useMemo } from 'preact/hooks';
import type { Row } from '../../api.ts';
import { hrefWith, updateQuery } from '../address.ts';
import { Section, StatusLabel } from '../parts/labels.tsx';
import type { TaskView } from './feed.ts';

/** By attempt, the row that says how it stands. */
const useAttempts = (rows: Row[]) =>
  useMemo(() => [...new Map(rows.filter(({ type }) => type === 'attempt').map((row) => [row.attempt, row]))], [rows]);

export function AttemptSelect({ rows, chosen, any = false }: { rows: Row[]; chosen?: number; any?: boolean }) {
  const attempts = useAttempts(rows);
  if (attempts.length === 0) return null;
  return (
    <select
      aria-label="Attempt"
      value={chosen ?? ''}
      onChange={(e) => updateQuery({ attempt: e.currentTarget.value, at: undefined })}
    >
      {any && <option value="">All attempts</option>}
      {attempts.map(([number]) => (
        <option key={number} value={number}>
          Attempt {number}
        </option>
      ))}
    </select>
  );
}

export function Attempts({ rows, head: { outcome, hasEnded } }: TaskView) {
  const attempts = useAttempts(rows);
  if (attempts.length === 0) return null;
  return (
    <Section title="Attempts">
      {attempts.map(([number, { status, text }]) => (
        <p key={number} class="brief">
          <a href={hrefWith({ attempt: String(number) })}>Attempt {number}</a>
          {status && <StatusLabel status={status} />}
          {number === outcome.attempt && hasEnded && <b>kept</b>}
          <small>{text}</small>
        </p>
      ))}
    </Section>
  );
}
