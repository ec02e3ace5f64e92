/**
 * Steps through a flat XState machine whose actions only assign. XState's own `transition` gives the same results, but
 * works out exit and entry sets at every row of an `always` list, which took a sixth of a step's time.
 */

import {
  type AnyStateMachine,
  type AnyTransitionDefinition,
  type EventObject,
  initialTransition,
  type SnapshotFrom,
} from 'xstate';
import { evaluateGuard } from 'xstate/guards';
import { extend } from '../../protocol/extend.ts';

export type StateOf<Machine extends AnyStateMachine> = Pick<SnapshotFrom<Machine>, 'value' | 'context'>;

export interface Runner<State> {
  initial: State;
  can(state: State, event: EventObject): boolean;
  next(state: State, event: EventObject): State;
}

interface Args {
  context: object;
  event: EventObject;
}

interface Row {
  holds(args: Args): boolean;
  assignments: ((args: Args) => object)[];
  target: string | undefined;
}

export function runnerOf<Machine extends AnyStateMachine>(machine: Machine): Runner<StateOf<Machine>>;
export function runnerOf(machine: AnyStateMachine): Runner<{ value: string; context: object }> {
  const { root, implementations } = machine;
  const [initial] = initialTransition(machine);

  function assignmentOf(action: unknown) {
    const assignment: unknown = Reflect.get(Object(implementations.actions[String(action)]), 'assignment');
    if (typeof assignment !== 'function') throw new Error(`${machine.id}: ${action} is not a named assign action`);
    return (args: Args): object => assignment(args);
  }

  function guardOf(guard: AnyTransitionDefinition['guard']): Row['holds'] {
    const named: unknown = typeof guard === 'string' && implementations.guards[guard];
    if (typeof named === 'function') return (args) => named(args);
    return ({ context, event }) => guard === undefined || evaluateGuard(guard, context, event, initial);
  }

  const rowOf = ({ guard, actions, target }: AnyTransitionDefinition): Row => ({
    holds: guardOf(guard),
    assignments: actions.map(assignmentOf),
    target: target?.[0]?.key,
  });

  const states = new Map(
    Object.entries(root.states).map(([name, node]) => {
      if (node.type !== 'atomic' || node.entry.length + node.exit.length > 0)
        throw new Error(`${machine.id}: ${name} must be a plain state, with no entry or exit action`);
      const rowsFor = (type: string) => [node, root].flatMap(({ transitions }) => transitions.get(type) ?? []);
      const on = new Map(machine.events.map((type: string) => [type, rowsFor(type).map(rowOf)]));
      return [name, { on, always: (node.always ?? []).map(rowOf) }];
    }),
  );

  function firstOf(rows: Row[] = [], args: Args): Row | undefined {
    for (const row of rows) if (row.holds(args)) return row;
    return undefined;
  }

  return {
    initial: { value: initial.value, context: initial.context },
    can: ({ value, context }, event) =>
      firstOf(states.get(value)?.on.get(event.type), { context, event }) !== undefined,
    next({ value: from, context }, event) {
      const args = { context, event };
      let value = from;
      for (
        let row = firstOf(states.get(value)?.on.get(event.type), args);
        row;
        row = firstOf(states.get(value)?.always, args)
      ) {
        for (const assignment of row.assignments) {
          const change = assignment(args);
          if (change !== args.context) args.context = extend(args.context, change);
        }
        value = row.target ?? value;
      }
      return { value, context: args.context };
    },
  };
}
