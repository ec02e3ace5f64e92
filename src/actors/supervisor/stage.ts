/** Moves the task through its loop's statechart: entering a state, filling its stage with jobs, and choosing the way out. */

import { schemaProblem } from '../../protocol/json-schema.ts';
import { asText, clip } from '../../protocol/text.ts';
import { describeFinding } from '../roles/sections.ts';
import { attemptField } from './attempts.ts';
import { limitEnding } from './budget.ts';
import { endTask } from './ending.ts';
import { reworkEvent } from './flow/chart.ts';
import { DONE, FAILED, type Node } from './flow/nodes.ts';
import { itemsOf } from './items.ts';
import type { Ending, Order } from './job.ts';
import { addJob } from './jobs.ts';
import { countVisit, isOutOfRounds, legalMovesOf } from './moves.ts';
import { haltStage } from './questions.ts';
import { openIncident } from './recovery/incident.ts';
import { isJudged, watchConvergence } from './rounds.ts';
import { emit, roleNamed, type Task } from './task.ts';

/** An assignment depends on the results of the stage before it, unless they are more than this. */
const MAX_DEPENDENCIES = 20;
const REASON_CHARS = 500;

const DEBATE_REMARK =
  "This is a debate, and there is no consensus yet. Weigh the others' positions, then keep or change yours, and say why.";

function maxRoundsEnding(task: Task, node: Node): Ending {
  const { length } = task.work.rounds;
  const goal = task.definition.flow.type === 'debate' ? 'No consensus' : 'No pass';
  const what =
    task.definition.flow.type === 'machine' || length === 0
      ? `The state "${node.name}" has been entered as often as it may be`
      : `${goal} after ${length} round${length === 1 ? '' : 's'}`;
  return limitEnding(task, 'max_rounds', what);
}

/** The state whose limit forbids the move, if one does. An orchestrator is not asked once no move could succeed. */
function stateAtLimit(task: Task, target: Node | undefined): Node | undefined {
  if (!target || isOutOfRounds(task, target)) return target;
  const next = [...target.edges.values()].flatMap((name) => task.chart.nodes.get(name) ?? []);
  const isReview = task.definition.flow.type === 'review';
  return target.kind === 'choose' && isReview ? next.find((node) => isOutOfRounds(task, node)) : undefined;
}

function ordersFor(task: Task, node: Node, dispatched: readonly Order[] | undefined): readonly Order[] | string {
  const roles = node.roles.flatMap((name) => roleNamed(task, name) ?? []);
  const orders = dispatched ?? roles.map((role) => ({ role, goal: task.start.goal, extra: {} }));
  const [first] = orders;
  if (!node.for_each || !first) return orders;
  const items = itemsOf(task, node.for_each);
  return typeof items === 'string' ? items : items.map((item) => ({ ...first, extra: { item } }));
}

function endingWithAnswer({ definition: { output }, work, recorder }: Task): Ending {
  const problem = output && recorder.decide('invalid_answer', () => schemaProblem(output, work.output));
  if (!problem) return { status: 'succeeded', reason: null };
  const reason = `The answer does not fit the loop's output: ${problem}. Give the role that answers last an "output" that does.`;
  return { status: 'failed', reason, byFlow: true };
}

function endingAt(task: Task, { name }: Node, reason: string | undefined): Ending {
  if (name === FAILED)
    return { status: 'failed', reason: `The flow reached "failed"${reason ? `: ${reason}` : '.'}`, byFlow: true };
  if (name === DONE && task.work.rejectedBy.length === 0) return endingWithAnswer(task);
  return { status: 'incomplete', reason: `The work was not passed: ${describeRejection(task)}` };
}

function describeRejection(task: Task): string {
  const verdict = task.work.rounds.flatMap(({ verdicts }) => verdicts).findLast(({ pass }) => !pass);
  const findings = verdict?.findings.map(describeFinding).join('; ');
  return clip(`${verdict?.role} rejected it${findings ? `. ${findings}` : '.'}`, REASON_CHARS);
}

/** The state to which the decided move leads. */
function targetOf({ flow: { stage, move }, chart }: Task): Node | undefined {
  return stage ? chart.target(stage.node.name, move?.event ?? '') : chart.initial;
}

function transitionOf(task: Task, to: string) {
  const { stage, move } = task.flow;
  const { event = '', reason } = move ?? {};
  return {
    from: stage?.node.name ?? null,
    to,
    event,
    round: task.work.rounds.length,
    ...(reason && { reason }),
    ...attemptField(task),
  };
}

function enterNextState(task: Task): void {
  const { stage: before, move: { event, reason, orders: dispatched } = {} } = task.flow;
  const node = targetOf(task);
  if (!node) return;
  emit(task, { type: 'transition', payload: transitionOf(task, node.name) });
  const orders = ordersFor(task, node, dispatched);
  const results = before?.finished ?? [];
  const isDebate = task.definition.flow.type === 'debate' && event === 'fail';
  task.flow.move = undefined;
  countVisit(task, node.name);
  task.flow.stage = {
    node,
    orders: typeof orders === 'string' ? [] : orders,
    started: 0,
    finished: [],
    unmerged: [],
    baseTree: task.work.tree,
    writesBefore: task.blackboard.writes,
    dependsOn: results.length > MAX_DEPENDENCIES ? [] : results.map(({ message }) => message),
    remark: task.flow.remark ?? (isDebate ? DEBATE_REMARK : undefined),
    halted: false,
  };
  if (node.kind === 'work') task.flow.remark = undefined;

  if (typeof orders === 'string') endTask(task, { status: 'failed', reason: orders, byFlow: true });
  else if (node.kind === 'end') endTask(task, endingAt(task, node, reason));
  else if (task.breaks.includes(`state:${node.name}`))
    haltStage(task, { kind: 'breakpoint', text: `Paused on entering "${node.name}"` });
}

function leaveStage({ flow }: Task, event: string, reason?: string): void {
  flow.stage &&= { ...flow.stage, halted: true };
  flow.move = { event, reason };
}

/** The stage's orders that may become jobs now. */
function nextOrders({ flow: { stage }, jobs }: Task): readonly Order[] {
  if (!stage || stage.halted || stage.started === stage.orders.length) return [];
  const { node, orders, started } = stage;
  const running = jobs.filter((job) => job.advises === undefined && job.phase !== 'blocked').length;
  return orders.slice(started, started + Math.max(0, (node.for_each?.concurrency ?? orders.length) - running));
}

const hasNoOpenWork = ({ jobs, recovery }: Task) => jobs.length === 0 && recovery.incidents.length === 0;

/** Guards of the chart's `deciding`, `leavingStage` and `moving` states. */
export const FLOW_GUARDS = {
  hasOrdersToStart: (task) => nextOrders(task).length > 0,
  orchestratorHasNoMove: (task) =>
    task.flow.stage?.node.kind === 'choose' && nextOrders(task).length > 0 && legalMovesOf(task).length === 0,
  isStageDone: (task) => hasNoOpenWork(task) && task.flow.stage?.halted === false,
  hasMove: (task) => hasNoOpenWork(task) && task.flow.move !== undefined,

  isGate: ({ flow }) => flow.stage?.node.kind === 'ask',
  /** A job that is finished while still in trouble was given up. */
  everyItemFailed: ({ flow: { stage } }) =>
    !!stage?.finished.length && stage.finished.every(({ job }) => job.phase === 'troubled'),
  wasRejected: ({ flow: { stage }, work }) => isJudged(stage) && work.rounds.at(-1)?.pass === false,

  missedFeedback: ({ work: { latest }, recovery, flow: { move, stage } }) =>
    !!latest &&
    latest.feedbackSeen < recovery.feedback.length &&
    move?.event !== 'fail' &&
    move?.orders !== latest.orders &&
    stage?.node.kind !== 'choose',
  isIllegalMove: (task) => targetOf(task) === undefined,
  isOutOfRounds: (task) => stateAtLimit(task, targetOf(task)) !== undefined,
} satisfies Record<string, (task: Task) => boolean>;

export const FLOW_ACTIONS = {
  enterNextState,

  addJobs(task) {
    const { stage } = task.flow;
    if (!stage) return;
    const orders = nextOrders(task);
    for (const [index, order] of orders.entries()) addJob(task, order, stage.started + index);
    task.flow.stage = { ...stage, started: stage.started + orders.length };
  },

  askAtGate: (task) => haltStage(task, { kind: 'gate', text: task.flow.stage?.node.ask ?? '' }),

  failStage(task) {
    const { node, finished = [] } = task.flow.stage ?? {};
    const example = clip(asText(finished[0]?.output), REASON_CHARS);
    endTask(task, {
      status: 'failed',
      reason: `Every item of ${node?.for_each?.source} failed. The first: ${example}`,
    });
    task.end.suspended = { jobs: finished.map(({ job }) => job), incidents: [] };
  },

  takePassEdge: (task) => leaveStage(task, task.flow.stage?.node.edges.has('pass') ? 'pass' : 'next'),

  /** The findings go with the next assignments. Rounds that have stopped changing are an incident. */
  takeFailEdge(task) {
    const hasEdge = task.flow.stage?.node.edges.has('pass');
    const stuck = watchConvergence(task);
    leaveStage(task, hasEdge ? 'fail' : 'next', task.work.rejectedBy.length > 0 ? describeRejection(task) : undefined);
    const target = targetOf(task);
    if (stuck && hasEdge && target && target.kind !== 'end' && !stateAtLimit(task, target))
      openIncident(task, 'no_convergence', stuck);
  },

  /** Work that was done without the user's feedback is done again before the task moves on. */
  redoWithFeedback({ flow, work: { latest }, recovery }) {
    if (!latest) return;
    flow.move = { event: reworkEvent(latest.state), reason: recovery.feedback.at(-1), orders: latest.orders };
    flow.earlySignals = [...flow.signalsSinceWork, ...flow.earlySignals];
    flow.signalsSinceWork = [];
  },

  refuseMove(task) {
    const move = transitionOf(task, '');
    emit(task, { type: 'transition', payload: { ...move, refused: true } });
    endTask(task, {
      status: 'failed',
      reason: `The statechart has no move "${move.event}" from "${move.from}".`,
      byFlow: true,
    });
  },

  stopAtMaxRounds(task) {
    const barrier = task.flow.move && stateAtLimit(task, targetOf(task));
    if (barrier) endTask(task, maxRoundsEnding(task, barrier));
    else endTask(task, limitEnding(task, 'max_rounds', `No move is left from "${task.flow.stage?.node.name}"`));
  },
} satisfies Record<string, (task: Task) => void>;
