/** How a task goes on as a fork: under a new definition, with its questions asked afresh and no side effect repeated. */

import type { Definition } from '../../protocol/definition.ts';
import { withoutApprovals } from '../../protocol/fork.ts';
import { isSameJson } from '../../protocol/json.ts';
import { NO_ROLE_USAGE, type Outcome, type Question, type RoleUsage } from '../../protocol/outcome.ts';
import { addUsage, NO_USAGE, subtractUsage } from '../../protocol/usage.ts';
import type { Wait } from '../../protocol/work.ts';
import type { Arrival } from '../base/actor.ts';
import { inEachAttempt } from './attempts.ts';
import { deadlineOf, resetClock } from './clock.ts';
import { adoptDefinition } from './definition.ts';
import type { Job } from './job.ts';
import { addressOf, amendmentOf } from './jobs.ts';
import { askQuestion } from './questions.ts';
import { emit, type Task } from './task.ts';

/** Why nothing may happen to the task: its past is still being copied, so its calls are not yet guarded. */
export function unfinishedForkProblem({ id, start: { copy_of }, fork }: Task): string | undefined {
  if (!copy_of || fork?.message.payload.task_id === copy_of.task_id) return undefined;
  return `Task "${id}" is a fork that is not fully made. To finish it, fork "${copy_of.task_id}" at ${copy_of.at} again, with this id`;
}

/** A role asks its own questions again when it is resumed. The original's breakpoints are not the fork's. */
function askQuestionsAgain(task: Task): void {
  const open = task.questions.open;
  task.questions.open = [];
  task.questions.decided = new Map();
  for (const job of task.jobs) {
    job.resume = { ...job.resume, answers: withoutApprovals(job.resume.answers) };
    if (job.phase === 'asking') Object.assign(job, { phase: 'ready', pausedFor: undefined });
  }
  for (const { question, ...subject } of open) {
    const incident = subject.about === 'incident' && task.recovery.incidents.find(({ id }) => id === subject.id);
    if (subject.about === 'job') continue;
    if (question.kind === 'signal' && task.flow.stage) task.flow.stage = { ...task.flow.stage, halted: false };
    else if (question.kind !== 'breakpoint') askQuestion(task, subject, question);
    else if (incident) Object.assign(incident, { referred: false, paused: false });
    else if (task.flow.stage && task.breaks.includes(`state:${task.flow.stage.node.name}`))
      askQuestion(task, subject, question);
    else if (task.flow.stage) task.flow.stage = { ...task.flow.stage, halted: false };
  }
}

export function takeFork(task: Task, { at: _, recorder: __, ...message }: Arrival<'fork'>): void {
  const { cut_at, breaks = [], definition, recorded, at_work } = message.payload;
  const { spentMs, since = cut_at } = task.clock;
  resetClock(task, spentMs + Math.max(0, cut_at - since));
  task.clock.timer = undefined;
  Object.assign(task, { created_at: message.timestamp, breaks, fork: { message, recorded } });
  // The original's parent and children are not the fork's.
  Object.assign(task, { parent: undefined, children: new Map() });
  Object.assign(task.end, { outcome: undefined, learning: [] });
  const before = task.definition;
  inEachAttempt(task, () => {
    task.definition = before;
    forkAttempt(task, definition, at_work);
  });
}

function forkAttempt(task: Task, definition: Definition, at_work: string[]): void {
  // What a failure revoked was asked for under the original's terms, so a fork cannot retry it.
  task.end.suspended = undefined;
  // The work of an external role or a child has no steps on this task's record for a fork to go on from.
  adoptDefinition(task, definition, 'the task was forked', ({ runs }) => runs === 'external' || runs === 'loop');
  askQuestionsAgain(task);

  for (const job of task.jobs) {
    const { attempt, slice } = job;
    if (!attempt?.open || !slice || !at_work.includes(attempt.id)) continue;
    const { max_steps, role_timeout } = job.advises === undefined ? task.limits : slice;
    job.slice = { ...slice, max_steps, role_timeout, until: deadlineOf(task) };
    job.attempt = { ...attempt, outdated: false };
    emit(task, { type: 'amend', payload: { ...amendmentOf(task, job), budget: job.slice } }, addressOf(job));
  }
}

/** The questions that need a person. In a fork, a recorded result answers for a call, once. */
export function questionsToAsk(task: Task, job: Job, { questions, repeat }: Wait): Question[] {
  const { fork } = task;
  const [question] = questions;
  if (fork && job.attempt?.outdated) return [];
  if (!fork || !repeat || !question) return questions;
  const match = fork.recorded.find(
    ({ tool, args, files }) =>
      tool === question.tool && isSameJson(args, question.args) && (!files || files.before === job.tree),
  );
  if (match) {
    task.fork = { ...fork, recorded: fork.recorded.filter((call) => call !== match) };
    job.resume = { result: { ...match.result, reused: true, tree: match.files?.after } };
  } else if (repeat.approved) {
    job.resume = { answers: { [question.id]: { decision: 'approve', by: 'its approval' } } };
  }
  return match || repeat.approved ? [] : questions;
}

/** A fork reports what it newly spent, and beside that what it inherited. Its limits count both. */
export function spendingOf({ fork, spending: { usage, roles } }: Task): Pick<Outcome, 'usage' | 'roles' | 'fork'> {
  if (!fork) return { usage, roles: Object.fromEntries(roles) };
  const { task_id, at, inherited } = fork.message.payload;
  const past = new Map(Object.entries(inherited));
  const own = [...roles].map(([role, total]): [string, RoleUsage] => {
    const before = past.get(role) ?? NO_ROLE_USAGE;
    return [
      role,
      { ...subtractUsage(total, before), duration_ms: Math.max(0, total.duration_ms - before.duration_ms) },
    ];
  });
  return {
    usage: own.map(([, spent]) => spent).reduce(addUsage, NO_USAGE),
    roles: Object.fromEntries(own),
    fork: { task_id, at, inherited: [...past.values()].reduce(addUsage, NO_USAGE) },
  };
}
