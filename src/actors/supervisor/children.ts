/** What a task tells its children. A child is a task of its own, which carries out one assignment of a role that is a loop. */

import type { Directive } from '../../protocol/child.ts';
import type { Answer } from '../../protocol/control.ts';
import type { Limits } from '../../protocol/definition.ts';
import { NO_ROLE_USAGE } from '../../protocol/outcome.ts';
import { ENGINE } from '../../protocol/record.ts';
import type { Budget } from '../../protocol/usage.ts';
import type { Job } from './job.ts';
import { type Child, emit, type Task } from './task.ts';

/** Parent and child add costs up in different orders. A grant that rounding swallowed would be asked for again for ever. */
const LEAST_COST = 1e-9;

type Unnumbered<Each = Directive> = Each extends Directive ? Omit<Each, 'number'> : never;

export function updateChild(task: Task, assignment: string, child: Child | undefined): void {
  const children = new Map(task.children);
  if (child) children.set(assignment, child);
  else children.delete(assignment);
  task.children = children;
}

export const newChild = (role: string): Child => ({ role, directives: 0, reports: 0, usage: NO_ROLE_USAGE, steps: 0 });

/** The limits at which the child will have used up this slice, on top of what it has spent. */
export function grantOf(
  { usage, steps }: Child,
  { tokens, cost, until, ...slice }: Budget,
  at: number,
): Partial<Limits> {
  return {
    max_task_steps: steps + slice.steps,
    ...(tokens !== undefined && { max_tokens: usage.input_tokens + usage.output_tokens + Math.ceil(tokens) }),
    ...(cost !== undefined && { max_cost: (usage.cost ?? 0) + Math.max(cost, LEAST_COST) }),
    ...(until !== undefined && { task_timeout: usage.duration_ms + Math.max(1, until - at) }),
  };
}

function direct(task: Task, { attempt }: Job, directiveFor: (child: Child) => Unnumbered): void {
  const child = attempt && task.children.get(attempt.id);
  if (!child) return;
  const payload = { ...directiveFor(child), number: child.directives + 1 };
  const stoppedAs = payload.action === 'stop' ? payload.status : undefined;
  emit(task, { type: 'directive', payload }, { to: child.role, assignment_id: attempt.id, engine: ENGINE });
  updateChild(task, attempt.id, { ...child, directives: payload.number, stoppedAs });
}

export function resumeChild(task: Task, job: Job, slice: Budget): void {
  direct(task, job, (child) => ({ action: 'go', grant: grantOf(child, slice, task.at) }));
}

export function stopChild(task: Task, job: Job, why: string): void {
  const status = task.end.ending?.status === 'failed' ? 'failed' : 'cancelled';
  direct(task, job, () => ({ action: 'stop', status, reason: `Its parent stopped it: ${why}.` }));
}

/** A child's question is its parent's too, under this id. */
export const relayedId = (assignment: string, question: string): string => `${assignment}-${question}`;

export function passAnswerOn(task: Task, job: Job, relayed: string, answer: Answer): void {
  const question = relayed.slice(relayedId(job.attempt?.id ?? '', '').length);
  direct(task, job, () => ({ action: 'answer', answer: { ...answer, question } }));
  job.phase = 'working';
}
