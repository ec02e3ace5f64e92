/** Jobs, and the messages that start, wake and stop their assignments. */

import { mailboxOf, type RoleSpec } from '../../protocol/definition.ts';
import type { Envelope, Header } from '../../protocol/envelope.ts';
import type { Amend } from '../../protocol/fork.ts';
import { ENGINE } from '../../protocol/record.ts';
import { produces, traitsOf } from '../../protocol/role-kinds.ts';
import type { Budget } from '../../protocol/usage.ts';
import type { Assignment, Reopen } from '../../protocol/work.ts';
import { attemptField } from './attempts.ts';
import { newChild, resumeChild, stopChild, updateChild } from './children.ts';
import { contextFor, inputFor, takesFeedback } from './context.ts';
import type { Attempt, Job, Order } from './job.ts';
import { emit, roleFor, type Task } from './task.ts';

export function addJob(task: Task, { role, goal, extra }: Order, slot: number): Job {
  const job: Job = {
    role,
    goal,
    extra,
    id: ++task.counts.ids,
    slot,
    owner: role,
    phase: 'ready',
    resume: {},
    depth: 0,
    failures: 0,
    reflections: 0,
    escalated: false,
    feedbackSeen: 0,
    attempt: undefined,
    slice: undefined,
    model: undefined,
    due: undefined,
    tree: undefined,
    justRetried: false,
    outage: undefined,
    mayAdopt: undefined,
  };
  task.jobs.push(job);
  return job;
}

export function modelOf(task: Task, role: RoleSpec): string | undefined {
  return task.recovery.models.get(role.name) ?? role.model;
}

function reopenPayloadOf(message: Envelope): Reopen {
  const { id, idempotency_key, task_id, version } = message;
  const key = idempotency_key.slice(task_id.length + 1);
  if (message.type === 'assignment') return { id, key, version, type: message.type, payload: message.payload };
  if (message.type === 'resume') return { id, key, version, type: message.type, payload: message.payload };
  throw new Error(`A ${message.type} sets no assignment to work`);
}

/** Mails a new assignment. A retry keeps the key of the attempt before it. */
export function sendAssignment(
  task: Task,
  work: Omit<Assignment, 'max_retries' | 'tool_timeout'>,
  retried?: Attempt,
): Attempt {
  const id = `a${++task.counts.assignments}`;
  const [key, version] = retried ? [retried.key, retried.version + 1] : [`${task.id}/${id}`, 1];
  const { max_retries, tool_timeout } = task.limits;
  const { memory_scope, priority, task_context, task_scope } = task.start;
  const options = {
    ...(memory_scope && { memory_scope }),
    ...(priority && { priority }),
    ...(task_context !== undefined && { task_context }),
    ...(task_scope && { task_scope }),
  };
  const isLoop = work.role.runs === 'loop';
  const depends_on = [...new Set([task.cause, ...(task.flow.stage?.dependsOn ?? [])])];
  const message = emit(
    task,
    { type: 'assignment', payload: { max_retries, tool_timeout, ...options, ...work } },
    {
      id,
      to: mailboxOf(work.role),
      idempotency_key: key,
      version,
      assignment_id: id,
      depends_on,
      ...(isLoop && { engine: ENGINE }),
    },
  );
  if (isLoop) updateChild(task, id, newChild(work.role.name));
  return { id, key, version, open: true, steps: 0, since: task.at, sent: reopenPayloadOf(message) };
}

export const addressOf = (job: Job): Partial<Header> => ({ to: mailboxOf(job.role), assignment_id: job.attempt?.id });

/** What an assignment is told of mocks and forks. */
function mockAndForkTermsOf({ fork, start }: Task): Pick<Assignment, 'guard' | 'mocks'> {
  if (fork) return { guard: fork.message.payload.guard, mocks: fork.message.payload.mocks };
  const { mocks, parent } = start;
  return { ...(parent?.guard && { guard: parent.guard }), ...(mocks && { mocks }) };
}

export function amendmentOf(task: Task, { role }: Job): Amend {
  return { role: { ...role, model: modelOf(task, role) }, ...mockAndForkTermsOf(task), breaks: [...task.breaks] };
}

/** Sets the job to work: wakes its open assignment, or makes a new one. */
export function launchJob(task: Task, job: Job, budget: Budget): void {
  const { role, resume } = job;
  if (role.runs === 'loop' && job.attempt?.open) {
    resumeChild(task, job, budget);
    Object.assign(job, { phase: 'working', slice: budget, resume: {} });
    return;
  }
  const model = modelOf(task, role);
  const breaks = task.breaks.length > 0 && { breaks: [...task.breaks] };
  if (job.attempt?.open) {
    const news = takesFeedback(job) ? task.recovery.feedback.slice(job.feedbackSeen) : [];
    const instruction = [...news, resume.instruction].filter(Boolean).join('\n');
    const changes = { ...(instruction && { instruction }), ...(model !== job.model && { model }) };
    // New terms ride on the message that wakes the assignment, so that it cannot wake without them.
    const amend = job.attempt.outdated && { amend: amendmentOf(task, job) };
    const message = emit(
      task,
      { type: 'resume', payload: { ...resume, ...changes, ...breaks, ...amend, budget } },
      addressOf(job),
    );
    job.attempt = { ...job.attempt, sent: reopenPayloadOf(message), outdated: false };
  } else {
    if (resume.instruction)
      job.extra = { ...job.extra, instructions: [...(job.extra.instructions ?? []), resume.instruction] };
    if (job.conflicted && job.tree === undefined) task.flow.stage &&= { ...task.flow.stage, baseTree: task.work.tree };
    const { checkpoint_every } = task.definition.supervisor;
    const { attachments } = task.start;
    const tree = job.tree ?? task.flow.stage?.baseTree;
    const work = {
      goal: job.goal,
      input: inputFor(task, job),
      ...(attachments && !traitsOf(role).auxiliary && { attachments }),
      context: contextFor(task, job),
      role: model === role.model ? role : { ...role, model },
      budget,
      ...(checkpoint_every !== undefined && produces(role, 'work') && { checkpoint_every }),
      ...(tree !== undefined && { tree, base_tree: task.start.workspace?.tree }),
      ...(roleFor(task, 'memories') && { recall: true as const }),
      ...breaks,
      ...attemptField(task),
      ...mockAndForkTermsOf(task),
    };
    job.attempt = sendAssignment(task, work, job.attempt);
  }
  job.phase = 'working';
  job.slice = job.attempt.sent.payload.budget;
  job.model = model;
  job.resume = {};
  job.feedbackSeen = task.recovery.feedback.length;
  // Our own workers time themselves, so that queueing does not count.
  job.due = role.runs === 'external' ? task.at + budget.role_timeout : undefined;
}

/** Ends the job's open assignment, wherever it is. */
export function revoke(task: Task, job: Job, reason: string): void {
  if (job.attempt?.open) {
    if (job.role.runs === 'loop') stopChild(task, job, reason);
    else emit(task, { type: 'revoke', payload: { reason } }, addressOf(job));
    job.attempt = { ...job.attempt, open: false };
  }
  job.slice = undefined;
  job.due = undefined;
}

/** Gives the job other work: its next assignment is not a retry. */
export function redirectJob(job: Job, order: Order): void {
  Object.assign(job, order);
  job.attempt = undefined;
  job.resume = {};
  job.failures = 0;
  job.outage = undefined;
  job.phase = 'ready';
}

export function removeJob(task: Task, job: Job): void {
  task.jobs = task.jobs.filter(({ id }) => id !== job.id);
}
