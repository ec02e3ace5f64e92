/** The orchestrator's moves: which are legal now, and what a set of dispatches comes to. */

import { z } from 'zod';
import { Dispatch } from '../../protocol/answers.ts';
import { BOUNDS } from '../../protocol/bounds.ts';
import type { RoleSpec } from '../../protocol/definition.ts';
import { formatDuration } from '../../protocol/duration.ts';
import { describeIssues } from '../../protocol/envelope.ts';
import { schemaProblem } from '../../protocol/json-schema.ts';
import { Name } from '../../protocol/loop-file-values.ts';
import { produces } from '../../protocol/role-kinds.ts';
import { SUPERVISOR, USER } from '../../protocol/subjects.ts';
import { byteLength, clip, messageOf } from '../../protocol/text.ts';
import { includesTool } from '../../protocol/tool-names.ts';
import { DONE, FAILED, type Node, statePickedBy } from './flow/nodes.ts';
import type { Order } from './job.ts';
import { emit, roleNamed, type Task } from './task.ts';

const MAX_DISPATCHES = 50;
const GOAL_CHARS = 300;
const Dispatches = z.array(Dispatch).min(1).max(MAX_DISPATCHES);

interface Move {
  name: string;
  description: string;
  event: string;
  target: Node;
  roles: RoleSpec[];
}

export function isOutOfRounds(task: Task, node: Node): boolean {
  return node.counted && (task.flow.visits.get(node.name) ?? 0) >= task.limits.max_rounds;
}

export function countVisit(task: Task, state: string): void {
  task.flow.visits = new Map(task.flow.visits).set(state, (task.flow.visits.get(state) ?? 0) + 1);
}

function describe(task: Task, target: Node, roles: RoleSpec[]): string {
  if (target.kind === 'end') return target.name === FAILED ? 'give the task up' : 'end the task as done';
  if (target.kind === 'ask') return `ask a person: ${target.ask}`;
  if (target.kind === 'wait') return `wait for the signal "${target.wait}"`;
  if (target.kind === 'sleep') return `do nothing for ${formatDuration(target.sleep ?? 0)}`;
  if (target.kind === 'choose') return 'go on to the next decision';
  if (roles.every((role) => produces(role, 'verdict'))) {
    const check = `have the work checked by ${target.roles.join(' and ')}`;
    return task.definition.flow.type === 'review' ? `${check}. Only a pass ends the task` : check;
  }
  const about = ({ name, description, tools }: RoleSpec) =>
    `${description ?? `work by ${name}`}${tools.length > 0 ? ` (tools: ${tools.join(', ')})` : ''}`;
  return `${roles.map(about).join('; ')}${target.for_each ? `, once for each of ${target.for_each.source}` : ''}`;
}

export function legalMovesOf(task: Task): Move[] {
  const from = task.flow.stage?.node;
  return [...(from?.edges.keys() ?? [])].flatMap((event): Move[] => {
    const name = statePickedBy(event);
    const target = from && task.chart.target(from.name, event);
    if (name === undefined || !target || isOutOfRounds(task, target)) return [];
    if (target.name === DONE && task.work.rejectedBy.length > 0) return [];
    const roles = target.roles.flatMap((role) => roleNamed(task, role) ?? []);
    const spawned = task.flow.spawned.filter(({ based_on }) => target.roles.join() === based_on);
    const moveOf = (name: string, roles: RoleSpec[]) => ({
      name,
      description: describe(task, target, roles),
      event,
      target,
      roles,
    });
    return [moveOf(name, roles), ...spawned.map((role) => moveOf(role.name, [role]))];
  });
}

/** A role made on the fly, or why it cannot be made. */
function defineRole(
  task: Task,
  chooser: RoleSpec,
  move: Move,
  wanted: NonNullable<Dispatch['define']>,
): RoleSpec | string {
  const [base] = move.roles;
  const { name, prompt, output } = wanted;
  if (move.roles.length !== 1 || base?.runs !== 'model' || !chooser.spawn?.includes(base.name)) {
    return `the loop does not allow new roles to be defined from "${move.name}"`;
  }
  const isTaken =
    [SUPERVISOR, USER, ...task.chart.nodes.keys()].includes(name) ||
    task.definition.roles.some((role) => role.name === name);
  if (isTaken || Name.safeParse(name).data !== name || byteLength(name) > BOUNDS.nameBytes) {
    return `a new role needs a name of its own, on one line and of at most ${BOUNDS.nameBytes} bytes`;
  }
  const tools = wanted.tools ?? base.tools;
  const extra = tools.filter((tool) => !includesTool(base.tools, tool));
  if (extra.length > 0)
    return `"${name}" cannot hold ${extra.join(', ')}: "${base.name}" holds only ${base.tools.join(', ') || 'no tools'}`;
  try {
    if (output) schemaProblem(output, null);
  } catch (error) {
    return `the output of "${name}" is not a JSON Schema: ${messageOf(error)}`;
  }
  return { name, kind: base.kind, runs: 'model', model: base.model, prompt, tools, output, based_on: base.name };
}

function refuseDispatches(task: Task, to: string, problem: string): string {
  const from = task.flow.stage?.node.name ?? null;
  const payload = {
    from,
    to: clip(to, 100),
    event: 'dispatch',
    round: task.work.rounds.length,
    reason: problem,
    refused: true,
  } as const;
  emit(task, { type: 'transition', payload });
  return problem;
}

/** The event that runs all these states at once, if there is one. */
function splitEventFor({ flow: { stage }, chart }: Task, states: string[]): string | undefined {
  const holdsAll = (target: string) => states.every((state) => chart.nodes.get(target)?.parts?.includes(state));
  return [...(stage?.node.edges ?? [])].find(([, target]) => holdsAll(target))?.[0];
}

/** Makes the dispatches the task's next move. If the statechart does not allow them, journals that and says why. */
export function setMoveFromDispatches(task: Task, chooser: RoleSpec, answer: unknown): string | undefined {
  const parsed = Dispatches.safeParse([answer].flat());
  if (!parsed.success)
    return refuseDispatches(task, '', `its answer is not a dispatch: ${describeIssues(parsed.error)}`);
  const legal = legalMovesOf(task);
  const picked: { move: Move; dispatch: Dispatch; roles: RoleSpec[] }[] = [];
  for (const dispatch of parsed.data) {
    const move = legal.find(({ name }) => name === dispatch.role);
    const choice = legal.map(({ name }) => name).join(', ');
    if (!move) {
      const problem = `"${clip(dispatch.role, 100)}" is not a legal move now; the legal moves are ${choice}`;
      return refuseDispatches(task, dispatch.role, problem);
    }
    const made = dispatch.define && defineRole(task, chooser, move, dispatch.define);
    if (typeof made === 'string') return refuseDispatches(task, dispatch.role, made);
    picked.push({ move, dispatch, roles: made ? [made] : move.roles });
  }

  const targets = [...new Set(picked.map(({ move }) => move.target.name))];
  const names = targets.join(' and ');
  const event = targets.length === 1 ? picked[0]?.move.event : splitEventFor(task, targets);
  if (!event) return refuseDispatches(task, names, `${names} cannot run at the same time; choose one`);
  if (picked.length > 1 && picked.some(({ move }) => move.target.for_each))
    return refuseDispatches(task, names, `${names} already runs once for each item; dispatch it once`);

  // Validators judge the task's goal, once each, whatever the orchestrator would have them look at.
  const orders = picked.flatMap(({ dispatch, roles }, index) =>
    roles.flatMap((role): Order[] => {
      if (produces(role, 'work')) return [{ role, goal: dispatch.goal?.trim() || task.start.goal, extra: {} }];
      return index === 0 ? [{ role, goal: task.start.goal, extra: {} }] : [];
    }),
  );
  for (const { dispatch, roles } of picked) {
    const [role] = roles;
    if (dispatch.define && role)
      task.flow.spawned = [...task.flow.spawned.filter(({ name }) => name !== role.name), role];
    const goal = dispatch.goal ? ` Goal: ${clip(dispatch.goal, GOAL_CHARS)}` : '';
    const line = `dispatched ${dispatch.define?.name ?? dispatch.role} (${clip(dispatch.reason, GOAL_CHARS)}).${goal}`;
    task.flow.decisions = [...task.flow.decisions, `Decision ${task.flow.decisions.length + 1}: ${line}`];
  }
  // States that run at once are each entered, though the statechart moves to the one that stands for them.
  if (targets.length > 1) for (const state of targets) countVisit(task, state);
  task.flow.move = { event, reason: parsed.data.map(({ reason }) => reason).join(' '), orders };
  return undefined;
}
