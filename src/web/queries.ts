/** The read-only routes. Each takes the query's fields. */
import { z } from 'zod';
import { Status } from '../protocol/outcome.ts';
import { checked, checkId, type LiveList, type TaskPage, unreleased } from '../runtime/index.ts';
import type { Queries } from './api.ts';
import { changesIn } from './changes.ts';
import type { Backend } from './runner.ts';

const LIST_PAGE = 50;
const INBOX_PAGE = 200;
/** A field `label.KEY` filters by that label. */
const LABEL_FIELD = 'label.';

const Text = z.string().optional();
export const Task = z.object({ task: z.string('name a task').transform(checkId) });

function route<Query, Reply>(schema: z.ZodType<Query>, read: (query: Query, backend: Backend) => Promise<Reply>) {
  return (query: unknown, backend: Backend) => read(checked(schema, query), backend);
}

const ListQuery = z
  .object({ status: Status.optional(), loop: Text, thread: Text, since: Text, q: Text, after: Text })
  .catchall(z.string())
  .transform(({ status, loop, thread, since, q, after, ...rest }) => {
    const labels = Object.entries(rest).flatMap(([field, value]) =>
      field.startsWith(LABEL_FIELD) ? [[field.slice(LABEL_FIELD.length), value]] : [],
    );
    return {
      status,
      loop,
      thread,
      since,
      after,
      words: q,
      ...(labels.length > 0 && { labels: Object.fromEntries(labels) }),
    };
  });

/** A page of waiting tasks, oldest first. One branch of a running task may ask too, so the first page looks at those. */
async function inboxOf(list: LiveList, after?: string): Promise<TaskPage> {
  const waiting = await list.page({ status: 'waiting', limit: INBOX_PAGE, after });
  const running = after === undefined ? (await list.page({ status: 'running', limit: INBOX_PAGE })).tasks : [];
  // A child's questions are its parent's too.
  const asking = [...waiting.tasks, ...running].filter(({ questions, parent }) => questions.length > 0 && !parent);
  const tasks = [...new Map(asking.map((task) => [task.task_id, task])).values()];
  return { tasks: tasks.reverse().sort((a, b) => a.created_at.localeCompare(b.created_at)), next: waiting.next };
}

export const QUERIES: { [Name in keyof Queries]: (query: unknown, backend: Backend) => Promise<Queries[Name]> } = {
  tasks: route(ListQuery, async (filter, { list }) => {
    const page = await list.page({ ...filter, limit: LIST_PAGE, fullUsage: true });
    return { ...page, tasks: page.tasks.map((task) => ({ ...task, questions: [] })), loops: await list.loops() };
  }),

  inbox: route(z.object({ after: Text }), ({ after }, { list }) => inboxOf(list, after)),

  open: route(z.object({}), async (_, { list }) => {
    const { tasks, next } = await inboxOf(list);
    return { count: tasks.reduce((sum, { questions }) => sum + questions.length, 0), more: next !== undefined };
  }),

  decision: route(Task.extend({ question: z.string() }), async ({ task, question }, { runtime }) => {
    let last: Queries['decision'] = null;
    for await (const { type, payload } of runtime.tail(task, { type: 'decision', follow: false }))
      if (type === 'decision' && payload.question === question) last = payload;
    return last;
  }),

  status: route(z.object({}), (_, { runtime }) => runtime.status()),

  message: route(
    Task.extend({ journal: z.string(), position: z.coerce.number().int().positive(), id: z.string() }),
    ({ task, id, ...location }, { runtime }) => runtime[unreleased].message(task, id, location),
  ),

  moment: route(Task.extend({ at: z.string() }), ({ task, at }, { runtime }) => runtime.show(task, { at })),

  diff: route(Task.extend({ from: z.string().optional(), to: z.string().optional() }), async (query, { runtime }) =>
    changesIn(await runtime.diff(query.task, { fromTree: query.from, toTree: query.to })),
  ),

  cost: route(Task, ({ task }, { runtime }) => runtime.cost(task)),
};
