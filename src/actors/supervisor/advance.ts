/** After every message, the supervisor does all that it can without an effect. So nothing depends on what woke it. */
import { formatDuration } from '../../protocol/duration.ts';
import { takeAnswer } from './answers.ts';
import { deadlineOf, exhaustion, skipIdleTime, sliceFor, stoppedBy } from './budget.ts';
import { conclude, end } from './ending.ts';
import { launch, revoke } from './jobs.ts';
import { ask, expiryOf } from './questions.ts';
import { openIncident } from './recovery/incident.ts';
import { reflect, takeAdvice } from './recovery/reflect.ts';
import { fillStage, heedFeedback, leaveStage, makeMove } from './stage.ts';
import { type Ending, emit, type Job, type Task } from './state.ts';

const ENDING_TRIGGERS = {
  task_timeout: 'task_timeout',
  max_task_steps: 'budget',
  max_tokens: 'budget',
  max_cost: 'budget',
} as const;

const isUnderWay = (job: Job) => job.advises === undefined && (!job.redo || job.attempt?.open === true);

/** Files are merged once no job that started from the same base is left, or when the task stops. */
export function needsMerge({ stage, jobs, ending, outcome }: Task): boolean {
  if (!stage || stage.unmerged.length === 0 || outcome) return false;
  if (ending) return ending.status !== 'cancelled';
  return stage.started === stage.orders.length && !jobs.some(isUnderWay);
}

/** Nothing can proceed without an answer. */
export function isWaiting(task: Task): boolean {
  const isBusy = task.jobs.some(({ phase }) => phase === 'working' || phase === 'delayed');
  return task.questions.length > 0 && !isBusy && !needsMerge(task);
}

function passDeadlines(task: Task): boolean {
  const isPast = (time: number | undefined) => time !== undefined && time <= task.at;
  const question = task.questions.find((open) => isPast(expiryOf(open)));
  const job = task.jobs.find(({ due }) => isPast(due));
  if (question) {
    takeAnswer(task, question, { decision: 'reject', by: 'timeout' });
  } else if (job?.phase === 'delayed') {
    Object.assign(job, { phase: 'ready', due: undefined });
  } else if (job) {
    const evidence = `it gave no result within ${formatDuration(task.limits.role_timeout)}`;
    revoke(task, job, evidence);
    openIncident(task, 'role_timeout', evidence, job);
  }
  return question !== undefined || job !== undefined;
}

/** Sets the job to work if it may, and says whether anything changed. */
function start(task: Task, job: Job): boolean {
  const { role, depth } = job;
  if (depth > task.limits.max_depth) {
    job.phase = 'blocked';
    job.blockedBy = stoppedBy(task, 'max_depth', `The work was passed on ${depth} times, last to "${role.name}"`);
    return true;
  }
  const pause = `${role.name}/${job.goal}`;
  if (!job.attempt?.open && task.breaks.includes(`role:${role.name}`) && job.pausedFor !== pause && !task.ending) {
    Object.assign(job, { phase: 'asking', pausedFor: pause });
    ask(task, { about: 'job', id: job.id }, { kind: 'breakpoint', text: `Paused before ${role.name} starts` });
    return true;
  }
  if (job.redo && !job.attempt?.open && task.stage) {
    const first = task.jobs.find((other) => other.redo && other.phase !== 'blocked');
    if (first !== job || task.stage.unmerged.length > 0 || task.jobs.some(isUnderWay)) return false;
    if (job.tree === undefined) task.stage = { ...task.stage, base: task.tree };
  }

  const slice = sliceFor(task, job);
  const ending = slice || task.jobs.some((other) => other.slice?.steps) ? undefined : exhaustion(task);
  if (slice) launch(task, job, slice);
  else if (ending && job.advises !== undefined) takeAdvice(task, job, { failure: 'no budget is left for it' });
  else if (ending) end(task, ending);
  return slice !== undefined || ending !== undefined;
}

function startReady(task: Task, jobs: Job[]): boolean {
  const { ending } = task;
  return jobs.filter((job) => job.phase === 'ready' && task.ending === ending && start(task, job)).length > 0;
}

/** An end short of success is reflected on before the outcome is journaled. */
function windUp(task: Task, ending: Ending): boolean {
  if (needsMerge(task)) return false;
  if (!ending.reflected && (ending.status === 'failed' || ending.status === 'incomplete')) {
    const [, trigger] = Object.entries(ENDING_TRIGGERS).find(([limit]) => limit === ending.limit) ?? [];
    task.ending = { ...ending, reflected: true };
    openIncident(task, trigger ?? 'task_end', ending.reason ?? ending.status);
    const incident = task.incidents.at(-1);
    if (incident) reflect(task, incident);
    return true;
  }
  const autopsy = task.incidents.find(({ trigger }) => trigger === 'task_end');
  if (autopsy)
    return (
      passDeadlines(task) ||
      startReady(
        task,
        task.jobs.filter(({ advises }) => advises === autopsy.id),
      )
    );
  conclude(task, ending);
  return false;
}

/** Does one thing, and says whether there was one to do. */
function proceed(task: Task): boolean {
  const { ending, stage, move } = task;
  if (ending) return windUp(task, ending);
  if ((deadlineOf(task) ?? Number.POSITIVE_INFINITY) <= task.at) {
    end(task, { ...stoppedBy(task, 'task_timeout', 'The task ran out of time'), explained: true });
    return true;
  }
  if (passDeadlines(task)) return true;
  const incident = task.incidents.find(({ referred }) => !referred);
  if (incident) {
    reflect(task, incident);
    return true;
  }
  if ((stage && !stage.halted && fillStage(task, stage)) || startReady(task, task.jobs)) return true;
  if (needsMerge(task) || task.incidents.length > 0) return false;

  if (task.jobs.length > 0) {
    const blocked = task.jobs.every(({ phase, redo }) => phase === 'blocked' || (redo && phase === 'ready'));
    const stop = blocked && task.jobs.find(({ phase }) => phase === 'blocked')?.blockedBy;
    if (stop) end(task, stop);
    return Boolean(stop);
  }
  if (move) {
    heedFeedback(task);
    makeMove(task, task.move ?? move);
  } else if (stage && !stage.halted) {
    leaveStage(task, stage);
  } else {
    return false;
  }
  return true;
}

/** One timer, for the earliest deadline. A later one than that is set when it has fired. */
function keepTime(task: Task): void {
  const { spentMs, since } = task.clock;
  if (since !== undefined && (task.outcome || isWaiting(task)))
    task.clock = { spentMs: spentMs + task.at - since, since: undefined };
  if (task.outcome) return;
  const deadlines = [
    task.ending ? undefined : deadlineOf(task),
    ...task.questions.map(expiryOf),
    ...task.jobs.map(({ due }) => due),
  ];
  const at = Math.min(...deadlines.filter((time) => time !== undefined));
  if (at >= (task.timer ?? Number.POSITIVE_INFINITY)) return;
  task.timer = at;
  task.hadTimer = true;
  emit(task, { type: 'timer', payload: { at } });
}

export function advance(task: Task): void {
  if (task.outcome) return;
  if (task.clock.since === undefined) task.clock = { spentMs: task.clock.spentMs, since: task.at, woken: true };
  skipIdleTime(task);
  while (proceed(task));
  keepTime(task);
}
