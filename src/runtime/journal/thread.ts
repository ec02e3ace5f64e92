/** Threads: tasks that run in the order of their submission, and see those before them. */
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import type { Start } from '../../protocol/control.ts';
import { parseJson } from '../../protocol/json.ts';
import { hasEnded, type Outcome } from '../../protocol/outcome.ts';
import { journals } from '../../protocol/subjects.ts';
import { asText, clip } from '../../protocol/text.ts';
import type { Bus, Outgoing, Position } from '../bus/bus.ts';
import { readOutcome } from './read.ts';

export const HISTORY_TASKS = 20;
const HISTORY_CHARS = 8000;
const CACHED_THREADS = 1000;

const Member = z.object({ task_id: z.string() });
const memberIn = (data: string) => Member.safeParse(parseJson(data)).data?.task_id;

export function joinThread(loop: string, thread: string, task_id: string): Outgoing {
  return { kind: 'log', journal: journals.thread(loop, thread), data: JSON.stringify({ v: 1, task_id }) };
}

/** Tells a supervisor that a task of a thread has ended. To the first release it is that task, submitted again. */
export function endOfTurn(loop: string, id: string, goal: string): Outgoing {
  return { kind: 'mail', mailbox: { kind: 'submit', loop }, data: JSON.stringify({ id, goal, ended: true }) };
}

/** A thread's tasks in order, and the place of each, as of a position in its journal. */
interface Members {
  ids: string[];
  places: Map<string, number>;
  head: Position;
}

const known = new WeakMap<Bus, LRUCache<string, Members>>();

/** Reads only the tasks that have joined since this process last looked. */
async function membersOf(bus: Bus, loop: string, thread: string): Promise<Members> {
  const journal = journals.thread(loop, thread);
  const threads = known.get(bus) ?? new LRUCache<string, Members>({ max: CACHED_THREADS });
  const members: Members = threads.get(journal) ?? { ids: [], places: new Map(), head: 0 };
  known.set(bus, threads.set(journal, members));
  for (const { data, position } of await bus.read(journal, members.head)) {
    const id = memberIn(data);
    if (id !== undefined && !members.places.has(id)) members.places.set(id, members.ids.push(id) - 1);
    members.head = Math.max(members.head, position);
  }
  return members;
}

/** The task after this one, unless it has ended too. Those that were withdrawn or deleted are passed over. */
export async function nextInThread(bus: Bus, loop: string, thread: string, id: string): Promise<Outcome | undefined> {
  const { ids, places } = await membersOf(bus, loop, thread);
  for (let place = (places.get(id) ?? ids.length) + 1; place < ids.length; place++) {
    const outcome = await readOutcome(bus, ids[place] ?? '');
    if (outcome && !hasEnded(outcome.status)) return outcome;
    if (outcome?.definition) break;
  }
  return undefined;
}

export function historyEntryOf({ goal, output }: Outcome): { goal: string; output: unknown } {
  const text = asText(output);
  return { goal: clip(goal, HISTORY_CHARS), output: text.length > HISTORY_CHARS ? clip(text, HISTORY_CHARS) : output };
}

/** The earlier tasks' goals and outputs, or the one that this task must still wait for. */
export async function placeInThread(
  bus: Bus,
  loop: string,
  thread: string,
  id: string,
): Promise<{ history: Start['history'] } | { behind: Outcome }> {
  let members = await membersOf(bus, loop, thread);
  if (!members.places.has(id)) {
    await bus.send([joinThread(loop, thread, id)]);
    members = await membersOf(bus, loop, thread);
  }
  const history: NonNullable<Start['history']> = [];
  for (let place = (members.places.get(id) ?? 0) - 1; place >= 0; place--) {
    const outcome = await readOutcome(bus, members.ids[place] ?? '');
    if (outcome && !hasEnded(outcome.status)) return { behind: outcome };
    if (!outcome?.definition) continue;
    history.unshift(historyEntryOf(outcome));
    if (history.length === HISTORY_TASKS) break;
  }
  return { history };
}

export async function leaveThread(bus: Bus, loop: string, thread: string, ids: ReadonlySet<string>): Promise<void> {
  const journal = journals.thread(loop, thread);
  const gone = (await bus.read(journal)).filter(({ data }) => ids.has(memberIn(data) ?? ''));
  const positions = gone.map(({ position }) => position);
  await bus.erase(journal, positions, { overwrite: true });
}
