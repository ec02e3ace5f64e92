/** How a task goes on as a fork: under a new definition, with its questions asked afresh and no side effect repeated. */
import type { Amend, Fork } from '../../protocol/fork.ts';
import { isSameJson } from '../../protocol/json.ts';
import { NO_ROLE_USAGE, type Outcome, type Question, type RoleUsage } from '../../protocol/outcome.ts';
import { addUsage, NO_USAGE, type Usage } from '../../protocol/usage.ts';
import type { Assignment, Resume, Wait } from '../../protocol/work.ts';
import { withoutApprovals } from '../agent/fork.ts';
import type { Arrival } from '../base/actor.ts';
import { deadlineOf } from './budget.ts';
import { adopt } from './definition.ts';
import { mailboxOf, modelOf } from './jobs.ts';
import { ask } from './questions.ts';
import { emit, type Job, type Task } from './state.ts';

export interface Forked {
  message: Arrival<'fork'>;
  /** The original's calls whose results have not been reused yet. */
  recorded: Fork['recorded'];
  /** Open assignments that learn of the fork when they are next resumed. */
  unamended: readonly string[];
}

/** Why nothing may happen to the task: its past is still being copied, so its calls are not yet guarded. */
export function unfinishedForkProblem({ id, start: { copy_of }, fork }: Task): string | undefined {
  if (!copy_of || fork?.message.payload.task_id === copy_of.task_id) return undefined;
  return `Task "${id}" is a fork that is not fully made. To finish it, fork "${copy_of.task_id}" at ${copy_of.at} again, with this id`;
}

/** A role asks its own questions again when it is resumed. The original's breakpoints are not the fork's. */
function askAfresh(task: Task): void {
  const open = task.questions;
  task.questions = [];
  task.decided = new Map();
  for (const job of task.jobs) {
    job.resume = { ...job.resume, answers: withoutApprovals(job.resume.answers) };
    if (job.phase === 'asking') Object.assign(job, { phase: 'ready', pausedFor: undefined });
  }
  for (const { question, ...subject } of open) {
    const incident = subject.about === 'incident' && task.incidents.find(({ id }) => id === subject.id);
    if (subject.about === 'job') continue;
    if (question.kind !== 'breakpoint') ask(task, subject, question);
    else if (incident) Object.assign(incident, { referred: false, pausedFor: false });
    else if (task.stage && task.breaks.includes(`state:${task.stage.node.name}`)) ask(task, subject, question);
    else if (task.stage) task.stage = { ...task.stage, halted: false };
  }
}

function amendmentOf(task: Task, { role }: Job, { guard, mocks }: Pick<Amend, 'guard' | 'mocks'>): Amend {
  return { role: { ...role, model: modelOf(task, role) }, guard, mocks, breaks: [...task.breaks] };
}

export function takeFork(task: Task, message: Arrival<'fork'>): void {
  const fork = message.payload;
  const { spentMs, since = fork.cut_at } = task.clock;
  task.clock = { spentMs: spentMs + Math.max(0, fork.cut_at - since), since: task.at };
  task.created_at = message.timestamp;
  task.breaks = fork.breaks ?? [];
  task.timer = undefined;
  task.outcome = undefined;
  // What a failure revoked was asked for under the original's terms.
  task.suspended = undefined;
  task.distilling = [];
  // An external role's work has no steps on record for a fork to go on from.
  adopt(task, fork.definition, 'the task was forked', ({ runs }) => runs === 'external');
  askAfresh(task);

  const unamended: string[] = [];
  for (const job of task.jobs) {
    const { attempt, slice } = job;
    if (attempt?.open && slice && fork.at_work.includes(attempt.id)) {
      const { max_steps, role_timeout } = job.advises === undefined ? task.limits : slice;
      job.slice = { ...slice, max_steps, role_timeout, until: deadlineOf(task) };
      const payload = { ...amendmentOf(task, job, fork), budget: job.slice };
      emit(task, { type: 'amend', payload }, { to: mailboxOf(job.role), assignment_id: attempt.id });
    } else if (attempt?.open) {
      unamended.push(attempt.id);
    }
  }
  task.fork = { message, recorded: fork.recorded, unamended };
}

/** What a new assignment is told of mocks and forks. */
export function termsOf({ fork, start }: Task): Pick<Assignment, 'guard' | 'mocks'> {
  if (fork) return { guard: fork.message.payload.guard, mocks: fork.message.payload.mocks };
  return start.mocks ? { mocks: start.mocks } : {};
}

/** Rides on the first message that wakes an assignment under a new definition, so that it cannot wake without it. */
export function takeAmendment(task: Task, job: Job): Pick<Resume, 'amend'> {
  const { fork } = task;
  if (!fork?.unamended.includes(job.attempt?.id ?? ''))
    return job.attempt?.outdated ? { amend: amendmentOf(task, job, termsOf(task)) } : {};
  task.fork = { ...fork, unamended: fork.unamended.filter((id) => id !== job.attempt?.id) };
  return { amend: amendmentOf(task, job, fork.message.payload) };
}

/** The questions that need a person. In a fork, a recorded result answers for a call, once. */
export function questionsToAsk(task: Task, job: Job, { questions, repeat }: Wait): Question[] {
  const { fork } = task;
  const [question] = questions;
  if (fork?.unamended.includes(job.attempt?.id ?? '')) return [];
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

function less(total: Usage, past: Usage): Usage {
  const rest = (key: Exclude<keyof Usage, 'estimated'>) =>
    Math.max(0, Number(((total[key] ?? 0) - (past[key] ?? 0)).toFixed(12)));
  return {
    ...total,
    model_calls: rest('model_calls'),
    tool_calls: rest('tool_calls'),
    input_tokens: rest('input_tokens'),
    output_tokens: rest('output_tokens'),
    cost: total.cost === null ? null : rest('cost'),
  };
}

/** A fork reports what it newly spent, and beside that what it inherited. Its limits count both. */
export function spendingOf({ fork, usage, roles }: Task): Pick<Outcome, 'usage' | 'roles' | 'fork'> {
  if (!fork) return { usage, roles: Object.fromEntries(roles) };
  const { task_id, at, inherited } = fork.message.payload;
  const past = new Map(Object.entries(inherited));
  const own = [...roles].map(([role, total]): [string, RoleUsage] => {
    const before = past.get(role) ?? NO_ROLE_USAGE;
    return [role, { ...less(total, before), duration_ms: Math.max(0, total.duration_ms - before.duration_ms) }];
  });
  return {
    usage: own.map(([, spent]) => spent).reduce(addUsage, NO_USAGE),
    roles: Object.fromEntries(own),
    fork: { task_id, at, inherited: [...past.values()].reduce(addUsage, NO_USAGE) },
  };
}
