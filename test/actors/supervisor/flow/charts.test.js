import { describe, expect, it } from 'vitest';
import { getSimplePaths } from 'xstate/graph';
import { arrivalOf } from '../../../../src/actors/base/actor.ts';
import { currentOutcome, supervisorActor } from '../../../../src/actors/supervisor/actor.ts';
import { chartOf } from '../../../../src/actors/supervisor/flow/chart.ts';
import { mermaidOf } from '../../../../src/actors/supervisor/flow/mermaid.ts';
import { statePickedBy } from '../../../../src/actors/supervisor/flow/nodes.ts';
import { defineLoop } from '../../../../src/index.ts';
import { ENGINE, parseRecord } from '../../../../src/protocol/record.ts';
import { decodeToken, encodeToken } from '../../../../src/protocol/subjects.ts';
import { fromUser } from '../../../../src/runtime/host/enqueue.ts';
import { stateIn } from '../../../../src/runtime/journal/read.ts';

const KINDS = { tests: 'validator', style: 'validator' };
const definitionOf = (names, loop) =>
  defineLoop({ roles: names.map((name) => ({ name, kind: KINDS[name], run: () => null })), loop }).definition;

const LOOPS = {
  pipeline: definitionOf(['a', 'b', 'done', 'tests'], {
    stages: ['a', ['b', 'done'], 'tests', { role: 'a', for_each: 'input.items' }],
  }),
  review: definitionOf(['a', 'b', 'tests', 'style'], { type: 'review' }),
  'orchestrated review': definitionOf(['orchestrator', 'a', '写 作.1', 'tests', 'style'], { type: 'review' }),
  debate: definitionOf(['a', 'b', 'judge'], { type: 'debate' }),
  machine: definitionOf(['orchestrator', 'a', 'b', 'tests', 'judge'], {
    type: 'machine',
    initial: 'plan',
    states: {
      plan: { role: 'a', next: 'sign off' },
      'sign off': { ask: 'Go?', next: { pass: 'pick', fail: 'plan' } },
      pick: { role: 'orchestrator', next: ['*', 'b.1', 'each', 'argue', 'failed'] },
      '*': { role: 'a', next: 'verify' },
      'b.1': { role: 'b', next: 'verify' },
      each: { role: 'b', for_each: 'input.items', next: ['each', 'verify', 'done'] },
      argue: { roles: ['a', 'b'], next: 'weigh' },
      weigh: { role: 'judge', next: { pass: 'incomplete', fail: 'argue' } },
      verify: { role: 'tests', next: { pass: 'incomplete', fail: 'pick' } },
      incomplete: { ask: 'Ship?', next: 'done' },
    },
  }),
};

const keyOf = (name) => `~${encodeToken(name)}`;
const nameOf = (key) => decodeToken(key.slice(1));

/** Each path without a cycle, and then each move from its end, as pairs of an event and the state that it leads to. */
function walksOf({ machine, nodes }) {
  const edgesAt = ({ value }) => [...nodes.get(nameOf(value)).edges];
  const events = (state) => edgesAt(state).map(([event]) => ({ type: keyOf(event) }));
  return getSimplePaths(machine, { events }).flatMap(({ state, steps }) => {
    const path = steps.slice(1).map((step) => [nameOf(step.event.type), nameOf(step.state.value)]);
    return edgesAt(state).map((edge) => [...path, edge]);
  });
}

/** What the people and roles of a task must say for it to take the event. */
function replyFor(event, { flow: { stage }, chart, jobs: [job], questions }) {
  const pass = event !== 'fail';
  if (questions.open.length > 0) return { type: 'answer', payload: { decision: pass ? 'approve' : 'reject' } };
  const moves = () => [statePickedBy(event) ?? chart.target(stage.node.name, event).parts].flat();
  const output = {
    executor: () => job.attempt.id,
    validator: () => ({ pass }),
    judge: () => ({ consensus: pass, answer: 'so' }),
    orchestrator: () => moves().map((role) => ({ role, reason: 'On the path' })),
  }[job.role.kind]();
  return { type: 'result', payload: { output }, assignment_id: job.attempt.id };
}

/** Drives a supervisor that forgets all after each message, beside one that does not. */
function walk(definition, path) {
  const journal = [];
  const restore = () => stateIn(journal.map((record) => parseRecord('walk', record)));
  const entered = [];
  let live = supervisorActor.initial;
  function deliver(body) {
    const at = journal.length;
    const input = fromUser({ task_id: 't', trace_id: 'trace' }, `m${at}`, body, at);
    const restored = restore();
    expect(supervisorActor.rejection(restored, arrivalOf(input, at))).toBeUndefined();
    const arrival = arrivalOf(input, at);
    const { state, output } = supervisorActor.step(live, arrival);
    expect(supervisorActor.step(restored, arrivalOf(input, at)).output).toEqual(output);
    live = state;
    journal.push(
      JSON.stringify({ v: 1, engine: ENGINE, nonce: 'n', at, input, output, facts: arrival.recorder.facts }),
    );
    entered.push(...output.filter(({ type }) => type === 'transition').map(({ payload }) => payload.to));
  }
  deliver({ type: 'start', payload: { loop: 'loop', goal: 'Walk', input: { items: [1, 2] }, definition } });
  while (entered.length <= path.length) deliver(replyFor(path[entered.length - 1][0], live.context.task));
  return { entered, status: currentOutcome(restore()).status };
}

describe.each(Object.entries(LOOPS))('the statechart of a %s', (_, definition) => {
  const chart = chartOf(definition);
  const walks = walksOf(chart);

  it('has no state that cannot be reached', () => {
    const reached = new Set([chart.initial.name, ...walks.flat().map(([, state]) => state)]);
    expect([...reached].sort()).toEqual([...chart.nodes.keys()].sort());
  });

  it('is followed by the supervisor along every path, restored from its journal at every step', () => {
    for (const path of walks) {
      const { name, kind } = chart.nodes.get(path.at(-1)[1]);
      const ending = { done: 'succeeded', failed: 'failed', incomplete: 'incomplete' }[name];
      expect(walk(definition, path)).toEqual({
        entered: [chart.initial.name, ...path.map(([, state]) => state)],
        status: { end: ending, ask: 'waiting' }[kind] ?? 'running',
      });
    }
  });

  it('takes no event but those of the state that it is in', () => {
    const events = new Set([...chart.nodes.values()].flatMap(({ edges }) => [...edges.keys()]));
    for (const { name, edges } of chart.nodes.values()) {
      for (const event of events) expect(chart.target(name, event)?.name).toBe(edges.get(event));
    }
  });
});

it('keeps names that Mermaid would misread out of its syntax', () => {
  const names = ['写 作', 'root', 'note', 'go direction LR', 'a":b;', 's0', 'plain'];
  expect(mermaidOf(chartOf(definitionOf(names, {}))).split('\n  ')).toEqual([
    'stateDiagram-v2',
    'state "写 作" as s0',
    'state "root" as s1',
    'state "note" as s2',
    'state "go #100;irection LR" as s3',
    'state "a#34;#58;b#59;" as s4',
    'state "s0" as s5',
    '[*] --> s0',
    ...[0, 1, 2, 3, 4].map((place) => `s${place} --> s${place + 1}`),
    's5 --> plain',
    'plain --> done',
    'done --> [*]',
  ]);
});
