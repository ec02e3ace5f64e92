/** The statechart that the supervisor enforces: a task moves only by an event that this machine takes. */

import { LRUCache } from 'lru-cache';
import { type AnyStateMachine, createMachine, transition } from 'xstate';
import type { Definition } from '../../../protocol/definition.ts';
import { producing } from '../../../protocol/role-kinds.ts';
import { decodeToken, encodeToken } from '../../../protocol/subjects.ts';
import { type Node, nodesOf } from './nodes.ts';

export interface Chart {
  /** By name, the initial state first. */
  nodes: ReadonlyMap<string, Node>;
  initial: Node;
  /** For tools that walk statecharts. */
  machine: AnyStateMachine;

  /** Where the event leads from a state, or undefined if the move is illegal. */
  target(from: string, event: string): Node | undefined;
}

/** A user's feedback sends the task back to the executors' state that it last passed through. */
export const reworkEvent = (state: string): string => `rework:${state}`;

const charts = new LRUCache<string, Chart>({ max: 200 });

export function chartOf(definition: Definition): Chart {
  const chart = charts.get(definition.hash) ?? compile(definition);
  charts.set(definition.hash, chart);
  return chart;
}

function compile(definition: Definition): Chart {
  const list = nodesOf(definition);
  const [initial] = list;
  if (!initial) throw new Error(`The loop "${definition.name}" has no states`);
  const nodes = new Map(list.map((node) => [node.name, node]));
  const executors = new Set(producing(definition.roles, 'work').map(({ name }) => name));
  const reworks = list
    .filter(({ roles }) => roles.some((role) => executors.has(role)))
    .map(({ name }) => [reworkEvent(name), name] as const);

  // States and events are written as subject tokens, since XState reads `.` and `*` in them.
  const keyOf = (name: string) => `~${encodeToken(name)}`;
  const stateOf = ({ kind, edges }: Node) => {
    const on = [...edges, ...reworks].map(([event, target]) => [keyOf(event), keyOf(target)]);
    return kind === 'end' ? { type: 'final' as const } : { on: Object.fromEntries(on) };
  };
  const machine = createMachine({
    id: 'flow',
    initial: keyOf(initial.name),
    states: Object.fromEntries(list.map((node) => [keyOf(node.name), stateOf(node)])),
  });

  // The machine has no context, so each legal move needs to be worked out only once.
  const known = new Map<string, Node | undefined>();
  function target(from: string, event: string): Node | undefined {
    const move = `${keyOf(from)}${keyOf(event)}`;
    if (known.has(move)) return known.get(move);
    const here = machine.resolveState({ value: keyOf(from), context: {} });
    if (!here.can({ type: keyOf(event) })) return undefined;
    const [there] = transition(machine, here, { type: keyOf(event) });
    const node = nodes.get(decodeToken(String(there.value).slice(1)));
    known.set(move, node);
    return node;
  }
  return { nodes, initial, machine, target };
}
