/** Reads a user's own states, and checks that each can be reached and can lead to an end. */

import type { Flow, MachineState } from '../../protocol/definition.ts';
import type { FileState } from '../../protocol/loop-file-flow.ts';
import { produces, productOf } from '../../protocol/role-kinds.ts';
import { quote, suggest } from '../common/spelling.ts';
import { reachable } from './graph.ts';
import type { KeyPath } from './problems.ts';
import { checkForEach, readStage, type Team } from './stages.ts';

const FINAL_STATES = ['done', 'failed'];

const statePath = (state: string): KeyPath => ['loop', 'states', state];

/** Each state that may follow, with the key or index that it is written at. */
function transitionsOf({ next }: Pick<MachineState, 'next'>): [PropertyKey, string][] {
  if (typeof next === 'string') return [[0, next]];
  return Array.isArray(next) ? [...next.entries()] : Object.entries(next);
}

function readState(name: string, given: FileState, team: Team): MachineState {
  const { problems } = team.draft;
  const { ask, wait, timeout, sleep, next } = given;
  const path = statePath(name);
  const refuse = (cause: string, ...keys: string[]) =>
    problems.error([...path, ...keys], `state ${quote(name)} ${cause}`);

  if (FINAL_STATES.includes(name)) refuse('is built in, and ends the task. Do not declare it.');
  const works = (['role', 'roles', 'ask', 'wait', 'sleep'] as const).filter((key) => given[key] !== undefined);
  const chooser = team.roles.find((role) => produces(role, 'move'))?.name;
  const isChoice = Array.isArray(next)
    ? (given.role ?? chooser) === chooser
    : typeof next === 'string' && given.role === chooser;
  if (chooser !== undefined && isChoice && Object.keys(given).every((key) => key === 'role' || key === 'next'))
    return { name, roles: [chooser], next: transitionsOf({ next }).map(([, target]) => target) };
  if (works.length !== 1 && !problems.isSkipped(path))
    refuse('needs exactly one of "role", "roles", "ask", "wait" and "sleep".');
  if (timeout !== undefined && wait === undefined && !problems.isSkipped(path))
    refuse('has a "timeout", which is only for a "wait". For a role, set limits.role_timeout.', 'timeout');
  const stage = readStage(given.role ?? given.roles ?? [], [...path, given.role ? 'role' : 'roles'], given, path, team);

  const kinds = stage.roles.map((role) => team.roles.find((each) => each.name === role)?.kind);
  const neverFails = (kinds.length > 0 || sleep !== undefined) && kinds.every((kind) => productOf(kind) === 'work');
  if (Array.isArray(next)) {
    if (chooser === undefined)
      refuse(
        'has a list for "next", but the loop has no orchestrator to pick from it. Add one, or name one state.',
        'next',
      );
  } else if (typeof next === 'object' && neverFails) {
    refuse(
      'has {pass, fail} for "next", but only a validator, a judge, "ask" or "wait" passes or fails. Name one state.',
      'next',
    );
  }
  return { name, ...stage, ask, wait, timeout, sleep, next };
}

function checkReachability(initial: string, states: MachineState[], team: Team): void {
  const { problems } = team.draft;
  const targets = new Map(states.map((state) => [state.name, transitionsOf(state).map(([, target]) => target)]));
  const after = (state: string) => targets.get(state) ?? [];
  const sources = (state: string) => [...targets.keys()].filter((other) => after(other).includes(state));
  const entered = reachable([initial], after);
  const ending = reachable(FINAL_STATES, sources);

  for (const state of states) {
    const path = statePath(state.name);
    if (!entered.has(state.name)) {
      problems.error(
        path,
        `state ${quote(state.name)} is unreachable from ${quote(initial)}. Lead a "next" to it, or remove it.`,
      );
      continue;
    }
    const before = reachable(sources(state.name), sources);
    const earlier = states.flatMap(({ name, roles }) => (before.has(name) ? roles : []));
    checkForEach(state, earlier, path, team);
  }

  const trapped = [...entered].filter((state) => !ending.has(state));
  const last = trapped.at(-1);
  if (last !== undefined) {
    const cause = `the flow cannot end: no path leads from ${trapped.map(quote).join(', ')} to "done" or "failed".`;
    problems.error([...statePath(last), 'next'], `${cause} Give a state a way out.`);
  } else if (!entered.has('done')) {
    problems.warn(['loop', 'states'], 'no state leads to "done", so no task can succeed.');
  }
}

export function readMachineFlow(team: Team): Flow {
  const { written, problems } = team.draft;
  const { initial = '', states: given = {} } = written.loop;
  const states = Object.entries(given).map(([name, state]) => readState(name, state, team));
  const names = Object.keys(given);
  const flow: Flow = { type: 'machine', initial, states };
  if (problems.isSkipped(['loop', 'states']) || problems.isSkipped(['loop', 'initial'])) return flow;
  if (states.length === 0) {
    problems.error(['loop', 'states'], 'a machine needs "states", and "initial" to name the first of them.');
    return flow;
  }

  const unknownTargets = states.flatMap((state) =>
    transitionsOf(state).flatMap(([key, target]) =>
      names.includes(target) || FINAL_STATES.includes(target) ? [] : { state, key, target },
    ),
  );
  for (const { state, key, target } of unknownTargets) {
    const cause = `state ${quote(state.name)} leads to unknown state ${quote(target)}.`;
    problems.error([...statePath(state.name), 'next', key], `${cause} ${suggest(target, [...names, ...FINAL_STATES])}`);
  }
  if (!names.includes(initial)) {
    const cause = initial
      ? `initial names unknown state ${quote(initial)}.`
      : 'a machine needs "initial", its first state.';
    problems.error(['loop', 'initial'], `${cause} ${suggest(initial, names)}`);
  } else if (unknownTargets.length === 0) {
    checkReachability(initial, states, team);
  }
  return flow;
}
