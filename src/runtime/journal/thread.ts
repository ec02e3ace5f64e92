/** Threads: tasks that run in the order of their submission, and see those before them. */
import { z } from 'zod';
import type { Start } from '../../protocol/control.ts';
import { parseJson } from '../../protocol/json.ts';
import { hasEnded, type Outcome } from '../../protocol/outcome.ts';
import { journals } from '../../protocol/subjects.ts';
import { asText, clip } from '../../protocol/text.ts';
import type { Bus, Outgoing } from '../bus/bus.ts';
import { readOutcome } from './read.ts';

const HISTORY_TASKS = 20;
const HISTORY_CHARS = 8000;

const Member = z.object({ task_id: z.string() });

export function joinThread(loop: string, thread: string, task_id: string): Outgoing {
  return { kind: 'log', journal: journals.thread(loop, thread), data: JSON.stringify({ v: 1, task_id }) };
}

async function membersOf(bus: Bus, loop: string, thread: string): Promise<string[]> {
  const stored = await bus.read(journals.thread(loop, thread));
  return [...new Set(stored.flatMap(({ data }) => Member.safeParse(parseJson(data)).data?.task_id ?? []))];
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
  if (!members.includes(id)) {
    await bus.send([joinThread(loop, thread, id)]);
    members = await membersOf(bus, loop, thread);
  }
  const history: NonNullable<Start['history']> = [];
  for (const earlier of members.slice(0, members.indexOf(id)).reverse()) {
    const outcome = await readOutcome(bus, earlier);
    if (outcome && !hasEnded(outcome.status)) return { behind: outcome };
    if (!outcome?.definition) continue;
    history.unshift(historyEntryOf(outcome));
    if (history.length === HISTORY_TASKS) break;
  }
  return { history };
}
