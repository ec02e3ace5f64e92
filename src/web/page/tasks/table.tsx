/** A page of tasks. While the pointer is over it, its rows keep their places and only their figures change. */
import { useRef } from 'preact/hooks';
import type { TaskSummary } from '../../../runtime/index.ts';
import { taskHref } from '../address.ts';
import { ago, count, localTime, short, taskCost, tokensOf } from '../figures.ts';
import { useKeys } from '../keys.ts';
import { StatusLabel } from '../parts/labels.tsx';
import { usePointerOver } from '../parts/pointer.ts';
import { TaskTags } from '../parts/task-tags.tsx';

function Line({ task }: { task: TaskSummary }) {
  const { task_id, loop, goal, status, rounds, usage, created_at } = task;
  return (
    <tr>
      <td>
        <StatusLabel status={status} />
      </td>
      <td class="goal">
        <a href={taskHref(task_id)}>{goal}</a>
        <small>
          {loop} · {task_id} <TaskTags task={task} />
        </small>
      </td>
      <td class="number wide">{rounds || '–'}</td>
      <td class="number wide">{count(usage.model_calls)}</td>
      <td class="number wide">{short(tokensOf(usage))}</td>
      <td class="number wide">{taskCost(task) ?? '–'}</td>
      <td class="number" title={localTime(created_at)}>
        {ago(created_at)}
      </td>
    </tr>
  );
}

function moveFocus(by: number): void {
  const links = [...document.querySelectorAll<HTMLElement>('.goal > a')];
  links[Math.max(0, links.findIndex((link) => link.matches(':focus')) + by)]?.focus();
}

export function TaskTable({ tasks }: { tasks: TaskSummary[] }) {
  const table = useRef<HTMLTableElement>(null);
  const shown = useRef(tasks);
  const latest = new Map(tasks.map((task) => [task.task_id, task]));
  shown.current = usePointerOver(table) ? shown.current.map((task) => latest.get(task.task_id) ?? task) : tasks;
  const isHeld = tasks.some(({ task_id }, index) => task_id !== shown.current[index]?.task_id);
  useKeys({ j: () => moveFocus(1), k: () => moveFocus(-1) });

  return (
    <table ref={table} class="tasks card">
      <thead>
        <tr>
          <th>Status</th>
          <th class="goal">
            <span>Goal {isHeld && <output>· held still while you point at it</output>}</span>
          </th>
          {['Rounds', 'Model calls', 'Tokens', 'Cost'].map((name) => (
            <th key={name} class="number wide">
              {name}
            </th>
          ))}
          <th class="number">Created</th>
        </tr>
      </thead>
      <tbody>
        {shown.current.map((task) => (
          <Line key={task.task_id} task={task} />
        ))}
      </tbody>
    </table>
  );
}
