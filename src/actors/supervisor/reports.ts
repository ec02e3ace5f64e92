/** Messages from roles: which job each is about, and what it does to that job. */

import type { Question } from '../../protocol/outcome.ts';
import { produces } from '../../protocol/role-kinds.ts';
import { resultIn } from '../../protocol/steps.ts';
import type { Arrival, Rejection } from '../base/actor.ts';
import { takeAnswer } from './answers.ts';
import { applyNote, noteProblem } from './blackboard.ts';
import { chargeUsage } from './budget.ts';
import { updateChild } from './children.ts';
import { deadlineOf, resetClock, skipIdleTime } from './clock.ts';
import { questionsToAsk } from './fork.ts';
import type { Job } from './job.ts';
import { askQuestion } from './questions.ts';
import { openIncident } from './recovery/incident.ts';
import { outageAfterFailure } from './recovery/outage.ts';
import { takeAdvice } from './recovery/reflect.ts';
import { parsedAnswer, takeResult } from './results.ts';
import { resumeAfterRetry } from './retry.ts';
import { roleFor, type Task } from './task.ts';

type Report = Arrival<'result' | 'note' | 'wait' | 'trouble'>;

const isAboutJob = ({ assignment_id, depends_on }: Report | Arrival<'child'>, id: string) =>
  assignment_id === id || depends_on.includes(id);

export function jobOf(task: Task, report: Report | Arrival<'child'>): Job | undefined {
  return task.jobs.find(({ attempt }) => attempt?.open && isAboutJob(report, attempt.id));
}

export function reportRejection(task: Task, report: Report): Rejection | undefined {
  const job = jobOf(task, report);
  if (report.type === 'note' && !report.payload.awaited) {
    const problem = task.end.outcome
      ? 'the task has ended'
      : noteProblem(task, report.payload, job?.role.name ?? report.from, job);
    return problem === undefined ? undefined : { reason: problem };
  }
  if (report.type === 'result' && task.end.learning.some((id) => isAboutJob(report, id))) return undefined;
  if (!job?.attempt) {
    const known = [report.assignment_id, ...report.depends_on].find((id) => /^a\d+$/.test(id ?? ''));
    return { reason: known ? `assignment ${known} is not open` : 'depends_on does not hold the id of an assignment' };
  }
  if (report.version < job.attempt.version) return { reason: `version ${report.version} is stale`, stale: true };
  return job.phase === 'working' ? undefined : { reason: `assignment ${job.attempt.id} is not at work` };
}

/** A person is asked once about each guarded change, however many rounds bring it back. */
function withoutSettledChanges({ work }: Task, job: Job, questions: Question[]): Question[] {
  return questions.filter(({ id, change = '' }) => {
    const ruling = work.rulings?.get(change);
    if (ruling) job.resume = { ...job.resume, answers: { ...job.resume.answers, [id]: ruling } };
    return !ruling;
  });
}

export function takeReport(task: Task, report: Report): void {
  const job = jobOf(task, report);
  if (report.type === 'note' && !report.payload.awaited) {
    applyNote(task, report.payload, job?.role.name ?? report.from, job);
    return;
  }
  if (!job?.attempt) {
    chargeUsage(task, roleFor(task, 'memories')?.name ?? report.from, report.payload);
    task.end.learning = task.end.learning.filter((id) => !isAboutJob(report, id));
    return;
  }

  const { slice, role, justRetried } = job;
  job.justRetried = false;
  const { usage, tree } = report.payload;
  const reported = report.payload.steps ?? usage?.model_calls ?? 0;
  const steps = produces(role, 'move') && role.runs !== 'model' ? Math.max(1, reported) : reported;
  chargeUsage(task, role.name, { ...report.payload, steps });
  skipIdleTime(task, report.payload.duration_ms);
  job.attempt = {
    ...job.attempt,
    open: report.type !== 'result' && role.runs !== 'loop',
    steps: job.attempt.steps + steps,
  };
  // Such a report is from a worker that does not have the loop, so no child was started.
  if (role.runs === 'loop') updateChild(task, job.attempt.id, undefined);
  // Only our own workers put files on the bus.
  if (role.runs !== 'external') job.tree = tree ?? job.tree;
  if (role.runs === 'agent') job.changedFiles = report.payload.changed_files;
  job.slice = undefined;
  job.due = undefined;
  job.phase = 'ready';
  job.outage = outageAfterFailure(task, job, report);
  job.mayAdopt &&= report.type === 'trouble' && report.payload.trigger === 'definition_mismatch';

  if (report.type === 'note') {
    job.resume = { result: applyNote(task, report.payload, role.name, job) };
  } else if (report.type === 'wait') {
    const questions = withoutSettledChanges(task, job, questionsToAsk(task, job, report.payload));
    for (const question of questions) askQuestion(task, { about: 'job', id: job.id }, question, job.attempt.id);
    if (questions.length > 0) job.phase = 'asking';
  } else if (report.type === 'result') {
    if (job.advises === undefined) takeResult(task, job, report.payload);
    else takeAdvice(task, job, { answer: parsedAnswer(task, role, report.payload.output) });
  } else {
    const { trigger, evidence, progressed } = report.payload;
    const isSameDeadline = slice?.until !== undefined && slice.until === deadlineOf(task);
    // The worker's clock may be ahead of this one. Its word counts, or it would be resumed only to stop again.
    if (trigger === 'task_timeout' && isSameDeadline) resetClock(task, task.limits.task_timeout ?? 0);
    // The task waits for its post-mortem in order to end, so that one cannot be parked until there is more time.
    const isPostMortem = task.recovery.incidents.some((some) => some.id === job.advises && some.trigger === 'task_end');
    if (trigger === 'budget' || (trigger === 'task_timeout' && !isPostMortem)) return;
    if (justRetried && resumeAfterRetry(task, job, trigger)) return;
    if (progressed && trigger !== 'step_limit' && trigger !== 'role_timeout') job.reflections = 0;
    if (job.advises === undefined) openIncident(task, trigger, evidence, job, report.payload);
    else takeAdvice(task, job, { failure: `it failed (${trigger}): ${evidence}` });
  }
}

/** What a fenced worker's external call returned settles the question of its outcome, if that is still open. */
export function takeLateResult(task: Task, { payload: { question, observation } }: Arrival<'late'>): void {
  const open = task.questions.open.find(
    (some) => some.question.id === question && some.question.kind === 'unknown_outcome',
  );
  const job = open?.about === 'job' ? task.jobs.find(({ id }) => id === open.id) : undefined;
  if (!open || !job) return;
  takeAnswer(task, open, { decision: 'text', by: 'the late result' });
  job.resume = { result: resultIn(observation) };
}
