/** Moves the task through its statechart: entering a state, filling its stage with jobs, and choosing the way out. */
import { asText, clip } from '../../protocol/text.ts';
import { describeFinding } from '../roles/sections.ts';
import { stoppedBy } from './budget.ts';
import { end } from './ending.ts';
import { rework } from './flow/chart.ts';
import { DONE, FAILED, type Node } from './flow/nodes.ts';
import { itemsOf } from './items.ts';
import { addJob } from './jobs.ts';
import { countVisit, isExhausted, movesOf } from './moves.ts';
import { ask } from './questions.ts';
import { openIncident } from './recovery/incident.ts';
import { takeStage, watchConvergence } from './rounds.ts';
import { type Ending, emit, type Order, roleNamed, type StageRun, type Task } from './state.ts';

/** An assignment depends on the results of the stage before it, unless they are more than this. */
const MOST_DEPENDENCIES = 20;
const REASON_CHARS = 500;

const DEBATE_REMARK =
  "This is a debate, and there is no consensus yet. Weigh the others' positions, then keep or change yours, and say why.";

function outOfRounds(task: Task, node: Node): Ending {
  const { length } = task.rounds;
  const goal = task.definition.flow.type === 'debate' ? 'No consensus' : 'No pass';
  const what =
    task.definition.flow.type === 'machine' || length === 0
      ? `The state "${node.name}" has been entered as often as it may be`
      : `${goal} after ${length} round${length === 1 ? '' : 's'}`;
  return stoppedBy(task, 'max_rounds', what);
}

/** The state whose limit forbids the move, if one does. An orchestrator is not asked once no move could succeed. */
function barrierTo(task: Task, target: Node): Node | undefined {
  if (isExhausted(task, target)) return target;
  const next = [...target.edges.values()].flatMap((name) => task.chart.nodes.get(name) ?? []);
  const isReview = task.definition.flow.type === 'review';
  return target.kind === 'choose' && isReview ? next.find((node) => isExhausted(task, node)) : undefined;
}

function ordersFor(task: Task, node: Node, dispatched: readonly Order[] | undefined): readonly Order[] | string {
  const roles = node.roles.flatMap((name) => roleNamed(task, name) ?? []);
  const orders = dispatched ?? roles.map((role) => ({ role, goal: task.start.goal, extra: {} }));
  const [first] = orders;
  if (!node.for_each || !first) return orders;
  const items = itemsOf(task, node.for_each);
  return typeof items === 'string' ? items : items.map((item) => ({ ...first, extra: { item } }));
}

function endingAt(task: Task, { name }: Node, reason: string | undefined): Ending {
  if (name === FAILED)
    return { status: 'failed', reason: `The flow reached "failed"${reason ? `: ${reason}` : '.'}`, byFlow: true };
  if (name === DONE && task.rejectedBy.length === 0) return { status: 'succeeded', reason: null };
  return { status: 'incomplete', reason: `The work was not passed: ${rejection(task)}` };
}

function rejection(task: Task): string {
  const verdict = task.rounds.flatMap(({ verdicts }) => verdicts).findLast(({ pass }) => !pass);
  const findings = verdict?.findings.map(describeFinding).join('; ');
  return clip(`${verdict?.role} rejected it${findings ? `. ${findings}` : '.'}`, REASON_CHARS);
}

/** Makes the move that is decided, unless a limit forbids it. */
export function makeMove(task: Task, { event, reason, orders: dispatched }: NonNullable<Task['move']>): void {
  const before = task.stage;
  const node = before ? task.chart.target(before.node.name, event) : task.chart.initial;
  const move = { from: before?.node.name ?? null, event, round: task.rounds.length, ...(reason && { reason }) };
  if (!node) {
    emit(task, { type: 'transition', payload: { ...move, to: '', refused: true } });
    end(task, { status: 'failed', reason: `The statechart has no move "${event}" from "${move.from}".`, byFlow: true });
    return;
  }
  const barrier = barrierTo(task, node);
  if (barrier) {
    end(task, outOfRounds(task, barrier));
    return;
  }

  emit(task, { type: 'transition', payload: { ...move, to: node.name } });
  const orders = ordersFor(task, node, dispatched);
  const results = before?.finished ?? [];
  const isDebate = task.definition.flow.type === 'debate' && event === 'fail';
  task.move = undefined;
  countVisit(task, node.name);
  task.stage = {
    node,
    orders: typeof orders === 'string' ? [] : orders,
    started: 0,
    finished: [],
    unmerged: [],
    base: task.tree,
    since: task.blackboard.clock,
    after: results.length > MOST_DEPENDENCIES ? [] : results.map(({ message }) => message),
    remark: task.remark ?? (isDebate ? DEBATE_REMARK : undefined),
    halted: false,
  };
  if (node.kind === 'work') task.remark = undefined;

  if (typeof orders === 'string') end(task, { status: 'failed', reason: orders, byFlow: true });
  else if (node.kind === 'end') end(task, endingAt(task, node, reason));
  else if (task.breaks.includes(`state:${node.name}`))
    halt(task, task.stage, 'breakpoint', `Paused on entering "${node.name}"`);
}

function halt(task: Task, stage: StageRun, kind: 'breakpoint' | 'gate', text: string): void {
  task.stage = { ...stage, halted: true };
  ask(task, { about: 'stage' }, { kind, text });
}

/** Starts as many of the stage's orders as may run at once, and says whether there were any. */
export function fillStage(task: Task, stage: StageRun): boolean {
  const { node, orders, started } = stage;
  const running = task.jobs.filter((job) => job.advises === undefined && job.phase !== 'blocked').length;
  const next = orders.slice(started, started + Math.max(0, (node.for_each?.concurrency ?? orders.length) - running));
  if (next.length === 0) return false;
  if (node.kind === 'choose' && movesOf(task).length === 0) {
    end(task, stoppedBy(task, 'max_rounds', `No move is left from "${node.name}"`));
    return true;
  }
  for (const [index, order] of next.entries()) addJob(task, order, started + index);
  task.stage = { ...stage, started: started + next.length };
  return true;
}

/** All the stage's jobs are finished and merged: decides the next move. */
export function leaveStage(task: Task, stage: StageRun): void {
  const { node } = stage;
  if (node.kind === 'ask') {
    halt(task, stage, 'gate', node.ask ?? '');
    return;
  }
  const [first] = stage.finished;
  // A job that is finished while still in trouble was given up.
  if (first && stage.finished.every(({ job }) => job.phase === 'troubled')) {
    const example = clip(asText(first.output), REASON_CHARS);
    end(task, { status: 'failed', reason: `Every item of ${node.for_each?.source} failed. The first: ${example}` });
    task.suspended = { jobs: stage.finished.map(({ job }) => job), incidents: [] };
    return;
  }
  const round = takeStage(task, stage);
  const isJudged = node.edges.has('pass');
  const passed = round?.pass ?? true;
  const verdict = passed ? 'pass' : 'fail';
  task.stage = { ...stage, halted: true };
  task.move = {
    event: isJudged ? verdict : 'next',
    ...(!passed && task.rejectedBy.length > 0 && { reason: rejection(task) }),
  };

  const stuck = round && watchConvergence(task, round);
  const target = task.chart.target(node.name, task.move.event);
  if (stuck && isJudged && target && target.kind !== 'end' && !barrierTo(task, target))
    openIncident(task, 'no_convergence', stuck);
}

/** Work that was done without the user's feedback is done again before the task moves on. */
export function heedFeedback(task: Task): void {
  const { lastWork, guidance, move } = task;
  if (!lastWork || lastWork.heard >= guidance.length || move?.event === 'fail' || task.stage?.node.kind === 'choose')
    return;
  task.move = { event: rework(lastWork.state), reason: guidance.at(-1), orders: lastWork.orders };
}
