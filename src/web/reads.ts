/** The routes that only look. Each takes the query's fields. */
import { parsePatch } from 'diff';
import { z } from 'zod';
import { UsageError } from '../protocol/errors.ts';
import { type Outcome, Status } from '../protocol/outcome.ts';
import { journals } from '../protocol/subjects.ts';
import { checked, checkId } from '../runtime/common/arguments.ts';
import { newMessagesIn, placed, readTask, sinceFork, type TaskRecord } from '../runtime/journal/read.ts';
import { costReport } from '../runtime/queries/cost.ts';
import type { Costs, FileChange, Reads, TaskLine } from './api.ts';
import type { Backend } from './backend.ts';
import { oneLine, roundCounter } from './rows.ts';

/** Of the waiting tasks, and of the running ones, the inbox looks at this many of the newest. */
const INBOX_TASKS = 200;
const LONGEST_LIST = 5000;

export const Task = z.object({ task: z.string('name a task').transform(checkId) });
const Tree = z.string().regex(/^[0-9a-f]{40,64}$/, 'a tree is named by its hash');

function route<Query, Reply>(schema: z.ZodType<Query>, read: (query: Query, backend: Backend) => Promise<Reply>) {
  return (query: unknown, backend: Backend) => read(checked(schema, query), backend);
}

function lineOf({ task_id, loop, goal, created_at, status, rounds, usage, questions }: Outcome): TaskLine {
  return { task_id, loop, goal: oneLine(goal), created_at, status, rounds, usage, questions };
}

function changesIn(patch: Buffer): FileChange[] {
  return parsePatch(String(patch)).flatMap(({ oldFileName, newFileName, isBinary = false, hunks }) => {
    const path = newFileName === '/dev/null' ? oldFileName : newFileName;
    return path === undefined ? [] : { path: path.replace(/^[ab]\//, ''), binary: isBinary, hunks };
  });
}

function costsOf(record: TaskRecord): Costs {
  const roundOf = roundCounter();
  const rounds = new Map<number, TaskRecord['messages']>();
  const own = new Set(sinceFork(record.messages));
  for (const message of record.messages) {
    const round = roundOf(message);
    if (!own.has(message)) continue;
    // Each round's report needs the definition, which is in the task's start.
    const messages = rounds.get(round) ?? (record.start ? [record.start] : []);
    rounds.set(round, messages);
    messages.push(message);
  }
  return {
    ...costReport(record),
    rounds: [...rounds].map(([round, messages]) => ({ round, roles: costReport({ ...record, messages }).roles })),
  };
}

export const READS: { [Name in keyof Reads]: (query: unknown, backend: Backend) => Promise<Reads[Name]> } = {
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
    Task.extend({
      journal: z.string().transform(checkId),
      position: z.coerce.number().int().positive(),
      id: z.string(),
    }),
    async ({ task, journal, position, id }, { core }) => {
      const records = await core.bus.read(journals.of(task, journal), position - 1, 1);
      const message = records.flatMap((stored) => newMessagesIn(placed(stored))).find((some) => some.id === id);
      if (!message) throw new UsageError(`Task "${task}" has no message ${id}.`);
      return message;
    },
  ),

  moment: route(Task.extend({ at: z.string() }), ({ task, at }, { runtime }) => runtime.show(task, { at })),

  diff: route(Task.extend({ from: Tree.optional(), to: Tree.optional() }), async ({ task, from, to }, backend) =>
    changesIn(await (from && to ? (await backend.core.workspaces()).diff(from, to) : backend.runtime.diff(task))),
  ),

  cost: route(Task, async ({ task }, { core }) => costsOf(await readTask(core.bus, task))),
};
