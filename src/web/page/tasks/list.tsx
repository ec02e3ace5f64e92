/** The tasks, newest first. The server filters, searches and pages them by the fields of the address. */
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Status } from '../../../protocol/outcome.ts';
import { updateQuery } from '../address.ts';
import { useQuery } from '../client.ts';
import { Await, Button, Chips } from '../parts/labels.tsx';
import { Pager } from '../parts/pager.tsx';
import { LABEL_FIELD } from '../parts/task-tags.tsx';
import { TaskTable } from './table.tsx';

const STATUSES: Status[] = ['running', 'waiting', 'queued', 'succeeded', 'incomplete', 'failed', 'cancelled'];
const PERIODS = { '': 'Any time', '1h': 'Last hour', '1d': 'Last day', '7d': 'Last week', '30d': 'Last 30 days' };
/** A search may look at every task, so it waits for a pause in the typing, and is repeated less often. */
const SEARCH = { pauseMs: 200, everyMs: 10_000 };

/** Another filter starts again at the first page. */
const filterBy = (field: string, value?: string) => updateQuery({ [field]: value, after: undefined });

function useAfterPause(text: string): string {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(setSettled, SEARCH.pauseMs, text);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}

function Select(props: { label: string; field: string; query: URLSearchParams; options: [string, string][] }) {
  const { label, field, query, options } = props;
  const value = query.get(field) ?? '';
  const all = options.some(([name]) => name === value) ? options : [...options, [value, value]];
  return (
    <select aria-label={label} value={value} onChange={(e) => filterBy(field, e.currentTarget.value)}>
      {all.map(([name, text]) => (
        <option key={name} value={name}>
          {text}
        </option>
      ))}
    </select>
  );
}

function Filters({ query, loops }: { query: URLSearchParams; loops: string[] }) {
  const followed = [...query].filter(([field]) => field === 'thread' || field.startsWith(LABEL_FIELD));
  return (
    <div class="filters">
      <Chips
        choices={{ '': 'all', ...Object.fromEntries(STATUSES.map((name) => [name, name])) }}
        chosen={query.get('status') ?? ''}
        onChoose={(status) => filterBy('status', status)}
      />
      {followed.map(([field, value]) => (
        <Button
          key={field}
          class="applied"
          title="Remove this filter"
          onClick={() => filterBy(field)}
          text={`${field === 'thread' ? 'thread ' : `${field.slice(LABEL_FIELD.length)}=`}${value} ×`}
        />
      ))}
      <Select
        label="Loop"
        field="loop"
        query={query}
        options={[['', 'Any loop'], ...loops.map((name): [string, string] => [name, name])]}
      />
      <Select label="Created" field="since" query={query} options={Object.entries(PERIODS)} />
      <input
        type="search"
        aria-label="Search all tasks"
        placeholder="Search goal, answer or id"
        value={query.get('q') ?? ''}
        onInput={(e) => filterBy('q', e.currentTarget.value)}
      />
    </div>
  );
}

const NoTasks = () => (
  <p class="empty">
    No tasks yet. Run <code>loopwright demo</code> on the same data folder or server, and watch it here.
  </p>
);

export function TaskList({ query, open }: { query: URLSearchParams; open: string | undefined }) {
  const q = useAfterPause(query.get('q')?.trim() ?? '');
  const fields = { ...Object.fromEntries(query), q };
  const list = useQuery('tasks', fields, { live: true, everyMs: q ? SEARCH.everyMs : undefined });
  const sheet = useRef<HTMLElement>(null);
  useEffect(() => void sheet.current?.scrollTo({ top: 0 }), [query.get('after')]);

  return (
    <main class="sheet scrolls" ref={sheet}>
      <div class="headline">
        <h1>Tasks</h1>
        {open && (
          <a class="call-out" href="/inbox">
            <b>
              {open} open question{open !== '1' && 's'}
            </b>{' '}
            →
          </a>
        )}
      </div>
      <Filters query={query} loops={list.value?.loops ?? []} />
      <Await of={list}>
        {({ tasks, next, loops }) => (
          <>
            {tasks.length > 0 && <TaskTable key={list.address} tasks={tasks} />}
            {tasks.length === 0 && (loops.length > 0 ? <p class="empty">No task matches.</p> : <NoTasks />)}
            <Pager query={query} next={next} />
          </>
        )}
      </Await>
    </main>
  );
}
