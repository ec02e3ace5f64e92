/** The tasks, newest first, with filters. */
import { useRef, useState } from 'preact/hooks';
import type { Status } from '../../../protocol/outcome.ts';
import type { TaskSummary } from '../../api.ts';
import { taskHref, updateQuery } from '../address.ts';
import { useQuery } from '../client.ts';
import { ago, count, localTime, money, plural, short, tokensOf } from '../figures.ts';
import { useKeys } from '../keys.ts';
import { Await, Button, StatusLabel } from '../parts/labels.tsx';

const PAGE = 100;
const STATUSES: Status[] = ['running', 'waiting', 'queued', 'succeeded', 'incomplete', 'failed', 'cancelled'];
const PERIODS = { '': 'Any time', '1h': 'Last hour', '1d': 'Last day', '7d': 'Last week', '30d': 'Last 30 days' };

function Line({ task: { task_id, loop, goal, status, rounds, usage, created_at } }: { task: TaskSummary }) {
  return (
    <tr>
      <td>
        <StatusLabel status={status} />
      </td>
      <td class="goal">
        <a href={taskHref(task_id)}>{goal}</a>
        <small>
          {loop} · {task_id}
        </small>
      </td>
      <td class="number wide">{rounds || '–'}</td>
      <td class="number wide">{count(usage.model_calls)}</td>
      <td class="number wide">{short(tokensOf(usage))}</td>
      <td class="number wide">{usage.cost === null ? '–' : money(usage.cost)}</td>
      <td class="number" title={localTime(created_at)}>
        {ago(created_at)}
      </td>
    </tr>
  );
}

function moveFocus(by: number): void {
  const links = [...document.querySelectorAll<HTMLElement>('.tasks a')];
  links[Math.max(0, links.findIndex((link) => link.matches(':focus')) + by)]?.focus();
}

export function TaskList({ query, open }: { query: URLSearchParams; open: number }) {
  const { status = '', loop = '', since = '', q = '' } = Object.fromEntries(query);
  const [limit, setLimit] = useState(PAGE);
  const list = useQuery('tasks', { status, loop, since, limit: String(limit) }, { live: true });
  const loops = useRef(new Set(loop ? [loop] : [])).current;
  for (const task of list.value?.tasks ?? []) loops.add(task.loop);
  const matches = ({ goal, task_id }: TaskSummary) => `${goal} ${task_id}`.toLowerCase().includes(q.toLowerCase());
  useKeys({ j: () => moveFocus(1), k: () => moveFocus(-1) });

  return (
    <main class="sheet scrolls">
      <h1>Tasks</h1>
      {open > 0 && (
        <a class="call-out" href="/inbox">
          <b>{plural(open, 'open question')}</b> Go to the inbox →
        </a>
      )}
      <div class="filters">
        <div class="chips">
          {['', ...STATUSES].map((name) => (
            <Button
              key={name}
              aria-pressed={status === name}
              onClick={() => updateQuery({ status: name })}
              text={name || 'all'}
            />
          ))}
        </div>
        <select aria-label="Loop" value={loop} onChange={(e) => updateQuery({ loop: e.currentTarget.value })}>
          <option value="">Any loop</option>
          {[...loops].sort().map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
        <select aria-label="Created" value={since} onChange={(e) => updateQuery({ since: e.currentTarget.value })}>
          {Object.entries(PERIODS).map(([period, label]) => (
            <option key={period} value={period}>
              {label}
            </option>
          ))}
        </select>
        <input
          type="search"
          aria-label="Search the tasks listed"
          placeholder="Search goal or id"
          value={q}
          onInput={(e) => updateQuery({ q: e.currentTarget.value })}
        />
      </div>
      <Await of={list}>
        {({ tasks, more }) => (
          <>
            {tasks.some(matches) ? (
              <table class="tasks card">
                <thead>
                  <tr>
                    <th>Status</th>
                    <th>Goal</th>
                    {['Rounds', 'Model calls', 'Tokens', 'Cost'].map((name) => (
                      <th key={name} class="number wide">
                        {name}
                      </th>
                    ))}
                    <th class="number">Created</th>
                  </tr>
                </thead>
                <tbody>
                  {tasks.filter(matches).map((task) => (
                    <Line key={task.task_id} task={task} />
                  ))}
                </tbody>
              </table>
            ) : (
              <p class="empty">
                {query.size > 0 ? (
                  <>No task{more && ` of the newest ${count(limit)}`} matches.</>
                ) : (
                  <>
                    No tasks yet. Run <code>loopwright demo</code> on the same data folder or server, and watch it here.
                  </>
                )}
              </p>
            )}
            {more && <Button onClick={() => setLimit(tasks.length + PAGE)} text="Show older tasks" />}
          </>
        )}
      </Await>
    </main>
  );
}
