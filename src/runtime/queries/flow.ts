/** Reads a loop's flow for display: its states, and the round that each message belongs to. */

import { chartOf, reworkEvent } from '../../actors/supervisor/flow/chart.ts';
import { type Node, statePickedBy } from '../../actors/supervisor/flow/nodes.ts';
import type { Definition } from '../../protocol/definition.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { productOf } from '../../protocol/role-kinds.ts';

export type FlowState = Pick<Node, 'name' | 'kind' | 'roles'> & { edges: { label: string; to: string }[] };

/** The initial state first. */
export function flowStatesOf(definition: Definition): FlowState[] {
  return [...chartOf(definition).nodes.values()].map(({ name, kind, roles, edges }) => ({
    name,
    kind,
    roles,
    edges: [...edges].map(([event, to]) => ({ label: statePickedBy(event) === undefined ? event : 'dispatch', to })),
  }));
}

/**
 * Give the function each message in order. A round starts with the first assignment after a set of verdicts. What
 * follows a pass still counts to that round, until there is more to judge.
 */
export function roundCounter(): (message: Envelope) => number {
  let [judged, round, passed] = [0, 1, false];
  return ({ type, payload }) => {
    if (type === 'transition' && !payload.refused) {
      passed = payload.round > judged ? payload.event === 'pass' : passed && payload.event !== reworkEvent(payload.to);
      judged = payload.round;
    }
    const kind = type === 'assignment' && payload.role.kind;
    const product = productOf(kind || undefined);
    if (product === 'verdict' || (product && product !== 'memories' && !passed)) round = judged + 1;
    return round;
  };
}
