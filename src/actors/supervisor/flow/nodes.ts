/** Compiles each shape of loop to the same thing: named states, and the events that lead from one to another. */

import type { Definition, MachineState, Stage } from '../../../protocol/definition.ts';
import { type Product, producing } from '../../../protocol/role-kinds.ts';

export interface Node extends Omit<MachineState, 'next'> {
  /** `choose`: the orchestrator picks the next state. `ask`: a person says yes or no. `wait`: for a signal. */
  kind: 'work' | 'choose' | 'ask' | 'wait' | 'sleep' | 'end';
  /** By event: `next`, `pass`, `fail`, a `pick`, or a `split` to several states at once. */
  edges: Map<string, string>;
  /** Whether `max_rounds` limits how often it is entered. */
  counted: boolean;
  /** The states that it stands for, if it runs several of them at once. */
  parts?: string[];
}

export const DONE = 'done';
export const FAILED = 'failed';
const INCOMPLETE = 'incomplete';

const PICK_PREFIX = 'pick:';
const pickEvent = (move: string): string => `${PICK_PREFIX}${move}`;
export const statePickedBy = (event: string): string | undefined =>
  event.startsWith(PICK_PREFIX) ? event.slice(PICK_PREFIX.length) : undefined;

const finalNode = (name: string): Node => ({ name, kind: 'end', roles: [], edges: new Map(), counted: false });

/** The initial state comes first. */
export function nodesOf({ flow, roles }: Pick<Definition, 'flow' | 'roles'>): Node[] {
  const named = (product: Product) => producing(roles, product).map(({ name }) => name);
  const [validators, [orchestrator]] = [named('verdict'), named('move')];
  const taken = new Set(flow.type === 'machine' ? flow.states.map(({ name }) => name) : [DONE, FAILED, INCOMPLETE]);

  function node(kind: Node['kind'], stage: Stage, label = stage.roles.join('+')): Node {
    let name = label;
    for (let count = 2; taken.has(name); count++) name = `${label} (${count})`;
    taken.add(name);
    return { ...stage, name, kind, edges: new Map(), counted: kind !== 'choose' };
  }

  /** States in a row. A failed verdict on the way ends the task. */
  function chain(stages: Stage[], last: Node): Node[] {
    const nodes = stages.map((stage) => node('work', stage));
    for (const [index, { roles, edges }] of nodes.entries()) {
      const { name: next } = nodes[index + 1] ?? last;
      if (roles.some((role) => validators.includes(role))) edges.set('pass', next).set('fail', INCOMPLETE);
      else edges.set('next', next);
    }
    return [...nodes, last];
  }

  function loop(stages: Stage[], checkers: string[]): Node[] {
    const check = node('work', { roles: checkers });
    const nodes = chain(stages, check);
    check.edges.set('pass', DONE).set('fail', nodes.at(-2)?.name ?? INCOMPLETE);
    return nodes;
  }

  function orchestrated(chooser: string): Node[] {
    const choice = node('choose', { roles: [chooser] });
    const executors = named('work');
    const work = executors.map((role) => node('work', { roles: [role] }));
    for (const { name, roles } of work) choice.edges.set(pickEvent(roles.join()), name);
    if (executors.length > 1) {
      const parts = work.map(({ name }) => name);
      const several = { ...node('work', { roles: executors }, 'several at once'), parts };
      choice.edges.set('split', several.name);
      work.push(several);
    }
    const check = node('work', { roles: validators });
    for (const role of validators) choice.edges.set(pickEvent(role), check.name);
    check.edges.set('pass', DONE).set('fail', choice.name);
    return [
      choice,
      ...work.map((state) => ({ ...state, edges: state.edges.set('next', choice.name), counted: false })),
      check,
    ];
  }

  function written({ next, ...state }: MachineState): Node[] {
    const kind = (['ask', 'wait', 'sleep'] as const).find((key) => state[key] !== undefined) ?? 'work';
    const canFail = kind === 'ask' || kind === 'wait';
    const own: Node = { ...state, kind, edges: new Map(), counted: true };
    const picks = (moves: string[]) => new Map(moves.map((move) => [pickEvent(move), move]));
    if (typeof next !== 'string' && !Array.isArray(next)) return [{ ...own, edges: new Map(Object.entries(next)) }];
    if (state.roles.some((role) => role === orchestrator))
      return [{ ...own, kind: 'choose', edges: picks([next].flat()) }];
    if (typeof next === 'string' && !canFail) return [{ ...own, edges: own.edges.set('next', next) }];
    const choice =
      Array.isArray(next) && node('choose', { roles: orchestrator ? [orchestrator] : [] }, `after ${own.name}`);
    const target = choice ? choice.name : String(next);
    if (canFail) own.edges.set('pass', target).set('fail', FAILED);
    else own.edges.set('next', target);
    return choice ? [own, { ...choice, edges: picks([next].flat()) }] : [own];
  }

  /** An orchestrator may run several of its choices at once, if all are executors' work and lead to the same place. */
  function splits(choice: Node, nodes: Node[], states: MachineState[]): Node[] {
    const groups = new Map<string, Node[]>();
    for (const { name, roles, for_each, next } of states) {
      const isWork = roles.length > 0 && !for_each && roles.every((role) => named('work').includes(role));
      if (!isWork || !choice.edges.has(pickEvent(name))) continue;
      const way = JSON.stringify(Array.isArray(next) ? next.toSorted() : next);
      groups.set(way, [...(groups.get(way) ?? []), ...nodes.filter((other) => other.name === name)]);
    }
    return [...groups.values()]
      .filter(({ length }) => length > 1)
      .map((group, index) => {
        const parts = group.map(({ name }) => name);
        const several = node('work', { roles: [...new Set(group.flatMap(({ roles }) => roles))] }, parts.join('+'));
        choice.edges.set(index === 0 ? 'split' : `split ${index + 1}`, several.name);
        return { ...several, parts, edges: new Map(group[0]?.edges), counted: false };
      });
  }

  function states(): Node[] {
    if (flow.type === 'debate') return loop([{ roles: named('work') }], named('consensus').slice(0, 1));
    if (flow.type === 'machine') {
      const isInitial = ({ name }: Node) => Number(name === flow.initial);
      const nodes = flow.states.flatMap(written).sort((a, b) => isInitial(b) - isInitial(a));
      return [...nodes, ...nodes.flatMap((state) => splits(state, nodes, flow.states))];
    }
    if (flow.type === 'pipeline') return chain(flow.stages, finalNode(DONE)).slice(0, -1);
    return orchestrator === undefined ? loop(flow.stages, validators) : orchestrated(orchestrator);
  }

  const nodes = states();
  const reached = new Set(nodes.flatMap(({ edges }) => [...edges.values()]));
  const ends = [DONE, FAILED, INCOMPLETE].filter(
    (name) => reached.has(name) && !nodes.some((state) => state.name === name),
  );
  return [...nodes, ...ends.map(finalNode)];
}
