/** How a task goes on as a fork: under a new definition, with its questions asked afresh and no side effect repeated. */
import type { RoleSpec } from '../../protocol/definition.ts';
import type { Amend, Fork } from '../../protocol/fork.ts';
import { isSameJson } from '../../protocol/json.ts';
import { NO_ROLE_USAGE, type Outcome, type Question, type RoleUsage } from '../../protocol/outcome.ts';
import { addUsage, NO_USAGE, type Usage } from '../../protocol/usage.ts';
import type { Assignment, Resume, Wait } from '../../protocol/work.ts';
import type { Arrival } from '../actor.ts';
import { withoutApprovals } from '../agent/fork.ts';
import { deadlineOf } from './budget.ts';
import { chartOf } from './flow/chart.ts';
import { mailboxOf, modelOf, revoke } from './jobs.ts';
import { ask } from './questions.ts';
import { emit, type Job, type Order, type Plan, type Task } from './state.ts';

export interface Forked {
  message: Arrival<'fork'>;
  /** The original's calls whose results have not been reused yet. */
  recorded: Fork['recorded'];
  /** Open assignments that learn of the fork when they are next resumed. */
  unamended: readonly string[];
}

/** Why nothing may happen to the task: its past is still being copied, so its calls are not yet guarded. */
export function halfForked({ id, start: { copy_of }, fork }: Task): string | undefined {
  if (!copy_of || fork?.message.payload.task_id === copy_of.task_id) return undefined;
  return `Task "${id}" is a fork that is not fully made. To finish it, fork "${copy_of.task_id}" at ${copy_of.at} again, with this id`;
}

/** Why the task cannot go on under the definition from where it stands. */
export function misfitOf({ stage, jobs, outcome }: Task, { definition }: Fork): string | undefined {
  const { name, kind } = stage?.node ?? {};
  if (name !== undefined && chartOf(definition).nodes.get(name)?.kind !== kind)
    return `the task is then in the state "${name}", which this loop's flow does not have`;
  const busy = [...jobs, ...(outcome ? [] : (stage?.orders.slice(stage.started) ?? []))].map(({ role }) => role);
  const fits = (role: RoleSpec) =>
    definition.roles.some(({ name, kind }) => name === mailboxOf(role) && kind === role.kind);
  const lost = busy.find((role) => !fits(role));
  return lost && `the ${lost.kind} "${mailboxOf(lost)}" is then at work, and this loop does not have it`;
}

function adopt(task: Task, { definition }: Fork): void {
  const named = (roles: RoleSpec[], name: string) => roles.find((role) => role.name === name);
  const renewed = (role: RoleSpec): RoleSpec => {
    const now = named(definition.roles, mailboxOf(role)) ?? role;
    return role.based_on === undefined ? now : { ...role, model: now.model };
  };
  const order = <T extends Order>(given: T): T => ({ ...given, role: renewed(given.role) });
  const plan = (given: Plan | undefined): Plan | undefined =>
    given && { ...given, whole: order(given.whole), parent: plan(given.parent) };

  const keepsModel = (name: string) =>
    named(definition.roles, name)?.model === named(task.definition.roles, name)?.model;
  task.models = new Map([...task.models].filter(([name, model]) => keepsModel(name) && model in definition.models));
  task.definition = definition;
  task.chart = chartOf(definition);
  task.limits = definition.limits;
  task.spawned = task.spawned.map(renewed);
  const { stage, move, lastWork } = task;
  if (stage)
    task.stage = {
      ...stage,
      node: task.chart.nodes.get(stage.node.name) ?? stage.node,
      orders: stage.orders.map(order),
    };
  if (move?.orders) task.move = { ...move, orders: move.orders.map(order) };
  if (lastWork) task.lastWork = { ...lastWork, orders: lastWork.orders.map(order) };
  for (const job of task.jobs) {
    const role = renewed(job.role);
    if (role.runs !== job.role.runs || role.runs === 'external') restart(task, job);
    // A subtask's answer is free text, whatever the whole must be.
    job.role = job.plan ? { ...role, output: undefined } : role;
    job.owner = renewed(job.owner);
    job.plan = plan(job.plan);
  }
}

/** Work that has no steps on record to go on from starts over. */
function restart(task: Task, job: Job): void {
  if (!job.attempt?.open) return;
  revoke(task, job, 'the task was forked');
  if (job.phase === 'working') job.phase = 'ready';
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

function amendmentOf(task: Task, { role }: Job, { guard, mocks }: Fork): Amend {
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
  task.distilling = [];
  adopt(task, fork);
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

/** Rides on the first message that wakes an assignment after the fork, so that it cannot wake without it. */
export function takeAmendment(task: Task, job: Job): Pick<Resume, 'amend'> {
  const { fork } = task;
  if (!fork?.unamended.includes(job.attempt?.id ?? '')) return {};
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
