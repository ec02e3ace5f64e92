/** What a child's report does to its parent: its spending is charged, its questions are asked, and its end is the job's. */

import type { ChildReport } from '../../protocol/child.ts';
import { hasEnded, type Question } from '../../protocol/outcome.ts';
import { type Budget, subtractUsage, type Usage } from '../../protocol/usage.ts';
import type { Arrival, Rejection } from '../base/actor.ts';
import { chargeUsage } from './budget.ts';
import { relayedId, updateChild } from './children.ts';
import { skipIdleTime } from './clock.ts';
import type { Job } from './job.ts';
import { askQuestion, closeQuestion } from './questions.ts';
import { openIncident } from './recovery/incident.ts';
import { takeResult } from './results.ts';
import type { Task } from './task.ts';

export function childRejection(task: Task, { assignment_id = '', payload }: Arrival<'child'>): Rejection | undefined {
  const child = task.children.get(assignment_id);
  return child && payload.number > child.reports ? undefined : { reason: 'the report is out of date', stale: true };
}

function reduceSlice(slice: Budget, usage: Usage, steps: number): Budget {
  const less = (held: number, spent: number) => Math.max(0, held - spent);
  return {
    ...slice,
    steps: less(slice.steps, steps),
    ...(slice.tokens !== undefined && { tokens: less(slice.tokens, usage.input_tokens + usage.output_tokens) }),
    ...(slice.cost !== undefined && { cost: less(slice.cost, usage.cost ?? 0) }),
  };
}

/** The child can be answered directly too, so a question may be gone without the parent having decided it. */
function relayQuestions(task: Task, job: Job, assignment: string, questions: Question[]): void {
  const asked = task.questions.open.filter((open) => open.about === 'job' && open.id === job.id);
  const wanted = questions.map((question) => ({ ...question, id: relayedId(assignment, question.id) }));
  for (const open of asked.filter(({ question }) => !wanted.some(({ id }) => id === question.id)))
    closeQuestion(task, open, { decision: 'text', by: 'the child task' });
  for (const question of wanted.filter(({ id }) => !asked.some((open) => open.question.id === id)))
    askQuestion(task, { about: 'job', id: job.id }, question, assignment);
}

function takeEnd(task: Task, job: Job, { task_id, status, reason, needs, output = null, tree }: ChildReport): void {
  Object.assign(job, { slice: undefined, phase: 'ready' });
  if (!needs && job.attempt) {
    updateChild(task, job.attempt.id, undefined);
    job.attempt = { ...job.attempt, open: false };
  }
  if (status === 'succeeded') {
    job.tree = tree ?? job.tree;
    takeResult(task, job, { output });
  } else if (needs !== 'budget') {
    openIncident(task, 'child_failed', `its task ${task_id} ended ${status}. ${reason}`, job);
  }
}

export function takeChildReport(task: Task, { assignment_id = '', payload: report }: Arrival<'child'>): void {
  const child = task.children.get(assignment_id);
  if (!child) return;
  const usage = subtractUsage(report.usage, child.usage);
  const steps = Math.max(0, report.steps - child.steps);
  const duration_ms = Math.max(0, report.usage.duration_ms - child.usage.duration_ms);
  chargeUsage(task, child.role, { usage, steps, duration_ms });
  skipIdleTime(task, duration_ms);
  updateChild(task, assignment_id, { ...child, reports: report.number, usage: report.usage, steps: report.steps });

  const job = task.jobs.find(({ attempt }) => attempt?.open && attempt.id === assignment_id);
  if (job?.slice) job.slice = reduceSlice(job.slice, usage, steps);
  // The child reports again for each directive that it takes, so the word of one that has missed any is not needed.
  if (!job?.slice || report.directives < child.directives) return;
  relayQuestions(task, job, assignment_id, report.questions);
  if (hasEnded(report.status)) takeEnd(task, job, report);
  else job.phase = report.status === 'waiting' ? 'asking' : 'working';
}
