/** Every open question, with its task. */
import type { TaskSummary } from '../../../runtime/index.ts';
import { taskHref } from '../address.ts';
import { useQuery } from '../client.ts';
import { localTime } from '../figures.ts';
import { Await } from '../parts/labels.tsx';
import { Pager } from '../parts/pager.tsx';
import { QuestionList } from '../parts/question-list.tsx';
import { TaskTags } from '../parts/task-tags.tsx';

const Heading = ({ task }: { task: TaskSummary }) => (
  <div class="asker">
    <h2>
      <a href={taskHref(task.task_id)}>{task.goal}</a>
    </h2>
    <small>
      {task.loop} · {task.task_id} · {localTime(task.created_at)} <TaskTags task={task} />
    </small>
  </div>
);

const askedBy = (task: TaskSummary) =>
  task.questions.map((question) => ({ task: task.task_id, question, heading: <Heading task={task} /> }));

export function Inbox({ query }: { query: URLSearchParams }) {
  const inbox = useQuery('inbox', { after: query.get('after') ?? undefined }, { live: true });
  return (
    <main class="sheet scrolls">
      <h1>Inbox</h1>
      <Await of={inbox}>
        {({ tasks, next }) => (
          <QuestionList class="inbox" asked={tasks.flatMap(askedBy)}>
            {tasks.length === 0 && !next && (
              <p class="empty">Nothing waits for you. Approvals and questions will appear here.</p>
            )}
            <Pager query={query} next={next} />
          </QuestionList>
        )}
      </Await>
    </main>
  );
}
