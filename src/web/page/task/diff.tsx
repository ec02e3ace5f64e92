/** Changes to files: a whole task's, or one step's. */
import { useState } from 'preact/hooks';
import type { FileChange } from '../../api.ts';
import { useQuery } from '../client.ts';
import { count, plural } from '../figures.ts';
import { Await, Button } from '../parts/labels.tsx';
import type { TaskView } from './feed.ts';

const OPEN_FILES = 12;
const FIRST_LINES = 600;
const KINDS: Record<string, string> = { '+': 'added', '-': 'removed', '\\': 'gap' };

const TONES: Record<FileChange['kind'], string> = {
  added: 'tone-pass',
  deleted: 'tone-failure',
  emptied: 'tone-retry',
  changed: '',
};
const MODES: Record<string, string> = { 100644: 'not executable', 100755: 'executable', 120000: 'symbolic link' };

/** An ordinary file that comes or goes needs no word on its mode. */
function modeNote({ kind, oldMode, newMode }: FileChange): string | undefined {
  const mode = newMode ?? oldMode;
  if (mode === undefined) return undefined;
  if (kind === 'added' || kind === 'deleted') return mode === '100644' ? undefined : MODES[mode];
  return `now ${MODES[mode] ?? mode}`;
}

function noLinesNote({ kind, binary }: FileChange): string {
  if (binary) return 'A binary file.';
  return kind === 'changed' ? 'Only its mode changed.' : 'An empty file.';
}

interface Line {
  kind: string;
  text: string;
  before?: number;
  after?: number;
}

function linesOf({ hunks }: FileChange): Line[] {
  return hunks.flatMap(({ oldStart, newStart, lines }, index) => {
    let [before, after] = [oldStart, newStart];
    const numbered = lines.map((line) => {
      const kind = KINDS[line.charAt(0)] ?? 'same';
      return {
        kind,
        text: line.slice(1),
        ...((kind === 'same' || kind === 'removed') && { before: before++ }),
        ...((kind === 'same' || kind === 'added') && { after: after++ }),
      };
    });
    return index > 0 ? [{ kind: 'gap', text: '⋯' }, ...numbered] : numbered;
  });
}

function File({ change, startsOpen }: { change: FileChange; startsOpen: boolean }) {
  const [open, setOpen] = useState(startsOpen);
  const [limit, setLimit] = useState(FIRST_LINES);
  const lines = linesOf(change);
  const mode = modeNote(change);
  const total = (kind: string) => count(lines.filter((line) => line.kind === kind).length);
  return (
    <details class="file card" open={open} onToggle={(e) => setOpen(e.currentTarget.open)}>
      <summary>
        <code>{change.path}</code>
        {change.kind !== 'changed' && <span class={`tag ${TONES[change.kind]}`}>{change.kind}</span>}
        {mode && <span class="tag tone-question">{mode}</span>}
        <ins>+{total('added')}</ins>
        <del>−{total('removed')}</del>
      </summary>
      {lines.length === 0 && <p class="empty">{noLinesNote(change)}</p>}
      {open &&
        lines.slice(0, limit).map(({ kind, text, before, after }, index) => (
          <div key={index} class={`line ${kind}`}>
            <i>{before}</i>
            <i>{after}</i>
            <code>{text}</code>
          </div>
        ))}
      {lines.length > limit && (
        <Button
          class="more"
          onClick={() => setLimit(limit * 4)}
          text={`Show more of ${plural(lines.length, 'line')}`}
        />
      )}
    </details>
  );
}

export function Changes({ query, version }: { query: Record<string, string>; version?: string }) {
  return (
    <Await of={useQuery('diff', query, { version })}>
      {(changes) =>
        changes.length === 0 ? (
          <p class="empty">No file has changed.</p>
        ) : (
          changes.map((change, index) => (
            <File key={`${change.kind} ${change.path}`} change={change} startsOpen={index < OPEN_FILES} />
          ))
        )
      }
    </Await>
  );
}

export const DiffView = ({ head: { outcome } }: TaskView) => (
  <div class="sheet scrolls">
    <Changes query={{ task: outcome.task_id }} version={outcome.tree} />
  </div>
);
