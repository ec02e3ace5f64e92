/** Every open question, under its task. */
import type { TaskSummary } from '../../api.ts';
import { taskHref } from '../address.ts';
import { ago } from '../figures.ts';
import { QuestionCard } from '../parts/question.tsx';

export function Inbox({ tasks }: { tasks: TaskSummary[] | undefined }) {
  return (
    <main class="sheet scrolls">
      <h1>Inbox</h1>
      {tasks?.length === 0 && <p class="empty">Nothing waits for you. Approvals and questions will appear here.</p>}
      {tasks?.map(({ task_id, goal, loop, created_at, questions }) => (
        <article key={task_id} class="asking">
          <h2>
            <a href={taskHref(task_id)}>{goal}</a>
            <small>
              {loop} · {task_id} · {ago(created_at)}
            </small>
          </h2>
          {questions.map((question) => (
            <QuestionCard key={question.id} task={task_id} question={question} />
          ))}
        </article>
      ))}
    </main>
  );
}
