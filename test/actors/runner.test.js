/** The actors' runner must step as XState does. */
import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { assign, initialTransition, setup, transition } from 'xstate';
import { agentMachine } from '../../src/actors/agent/machine.ts';
import { arrivalOf } from '../../src/actors/base/actor.ts';
import { runnerOf } from '../../src/actors/base/runner.ts';
import { supervisorMachine } from '../../src/actors/supervisor/machine.ts';
import { Playback } from '../../src/runtime/journal/restore.ts';

it("comes to XState's state after every stored record", () => {
  const lines = readFileSync(new URL('../golden/format-1/journals.jsonl', import.meta.url), 'utf8').trim();
  const records = lines.split('\n').map((line) => JSON.parse(line));
  const states = new Map();
  const visited = new Set();
  for (const record of records.filter(({ input, hold }) => input && !hold)) {
    const machine = record.journal.endsWith('.supervisor') ? supervisorMachine : agentMachine;
    const runner = runnerOf(machine);
    const [ours, theirs] = states.get(record.journal) ?? [runner.initial, initialTransition(machine)[0]];
    const event = () => arrivalOf(record.input, record.at, new Playback(record));
    expect(runner.can(ours, event())).toBe(theirs.can(event()));
    const [next, [expected]] = [runner.next(ours, event()), transition(machine, theirs, event())];
    expect(next).toEqual({ value: expected.value, context: expected.context });
    states.set(record.journal, [next, expected]);
    visited.add(`${machine.id} ${next.value}`);
  }
  expect(visited.size).toBeGreaterThan(8);
});

it.each([
  [{ entry: 'count' }, 'must be a plain state'],
  [{ initial: 'inner', states: { inner: {} } }, 'must be a plain state'],
  [{ on: { go: { actions: 'log' } } }, 'not a named assign action'],
])('refuses the state %j, which it would run otherwise than XState', (only, cause) => {
  const actions = { count: assign(() => ({})), log() {} };
  expect(() => runnerOf(setup({ actions }).createMachine({ initial: 'only', states: { only } }))).toThrow(cause);
});
