/** The read-only routes. Each takes the query's fields. */
import { parsePatch } from 'diff';
import { z } from 'zod';
import { type Outcome, Status } from '../protocol/outcome.ts';
import { checked, checkId, unreleased } from '../runtime/index.ts';
import type { FileChange, Queries, TaskSummary } from './api.ts';
import { oneLine } from './rows.ts';
import type { Backend } from './runner.ts';

/** Of the waiting tasks, and of the running ones, the inbox looks at this many of the newest. */
const INBOX_TASKS = 200;
const LONGEST_LIST = 5000;

export const Task = z.object({ task: z.string('name a task').transform(checkId) });

function route<Query, Reply>(schema: z.ZodType<Query>, read: (query: Query, backend: Backend) => Promise<Reply>) {
  return (query: unknown, backend: Backend) => read(checked(schema, query), backend);
}

function lineOf({ task_id, loop, goal, created_at, status, rounds, usage, questions }: Outcome): TaskSummary {
  return { task_id, loop, goal: oneLine(goal), created_at, status, rounds, usage, questions };
}

function changesIn(patch: Buffer): FileChange[] {
  return parsePatch(String(patch)).flatMap(({ oldFileName, newFileName, isBinary = false, hunks }) => {
    const path = newFileName === '/dev/null' ? oldFileName : newFileName;
    return path === undefined ? [] : { path: path.replace(/^[ab]\//, ''), binary: isBinary, hunks };
  });
}

export const QUERIES: { [Name in keyof Queries]: (query: unknown, backend: Backend) => Promise<Queries[Name]> } = {
  tasks: route(
    z.object({
      status: Status.optional(),
      loop: z.string().optional(),
      since: z.string().optional(),
      limit: z.coerce.number().int().positive().max(LONGEST_LIST).default(100),
    }),
    async ({ limit, ...filter }, { runtime }) => {
      const found = await runtime.list({ ...filter, limit: limit + 1 });
      return { tasks: found.slice(0, limit).map(lineOf), more: found.length > limit && limit < LONGEST_LIST };
    },
  ),

  // One branch of a running task may have a question while another works.
  inbox: route(z.object({}), async (_, { runtime }) => {
    const lists = await Promise.all([
      runtime.list({ status: 'waiting', limit: INBOX_TASKS }),
      runtime.list({ status: 'running', limit: INBOX_TASKS }),
    ]);
    const asking = lists.flat().filter(({ questions }) => questions.length > 0);
    return [...new Map(asking.map((outcome) => [outcome.task_id, lineOf(outcome)])).values()];
  }),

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
