import { describe, expect, it } from 'vitest';
import { load, problemsOf, warningsOf, worker } from './harness.js';

const [a, b, validator, judge, orchestrator] = ['a', 'b', 'validator', 'judge', 'orchestrator'].map((name) =>
  worker(name),
);
const lister = worker('lister', {
  output: { type: 'object', properties: { files: { type: 'array' }, n: { type: 'number' } } },
});
const machine = (states, roles = [a]) => ({ roles, loop: { type: 'machine', initial: 'one', states } });
const fanOut = (for_each, first = 'lister') => ({
  roles: [lister, a, b],
  loop: { stages: [first, { role: 'a', for_each }] },
});
const flowOf = async (given) => (await load(given)).definition.flow;

describe('a flow', () => {
  it('is by default a pipeline of the roles as listed, less the orchestrator and the memory', async () => {
    expect(await flowOf({ roles: [orchestrator, a, { name: 'memory' }, validator] })).toEqual({
      type: 'pipeline',
      stages: [{ roles: ['a'] }, { roles: ['validator'] }],
    });
  });

  it('has stages of one role, of several, and over a list', async () => {
    const stages = [
      ['lister', 'b'],
      { role: 'a', for_each: 'lister.files' },
      { role: 'b', for_each: 'input.x.y', concurrency: 2, on_error: 'skip' },
    ];
    expect((await flowOf({ roles: [lister, a, b], loop: { stages } })).stages).toEqual([
      { roles: ['lister', 'b'] },
      { roles: ['a'], for_each: { source: 'lister.files', concurrency: 4, on_error: 'fail' } },
      { roles: ['b'], for_each: { source: 'input.x.y', concurrency: 2, on_error: 'continue' } },
    ]);
  });

  it('that is a review may name its validators last', async () => {
    const loop = { type: 'review', stages: ['a', 'validator'] };
    expect((await flowOf({ roles: [a, validator], loop })).stages).toEqual([{ roles: ['a'] }]);
  });

  it('that is a machine keeps its states, gates and choices', async () => {
    const states = {
      one: { roles: ['a', 'b'], next: ['one', 'two'] },
      two: { role: 'validator', next: { pass: 'three', fail: 'one' } },
      three: { ask: 'Ship it?', next: { pass: 'done', fail: 'failed' } },
    };
    expect((await flowOf(machine(states, [a, b, validator, orchestrator]))).states).toEqual([
      { name: 'one', ...states.one },
      { name: 'two', roles: ['validator'], next: states.two.next },
      { name: 'three', roles: [], ...states.three },
    ]);
  });

  it('that can only fail is warned of', async () => {
    expect(await warningsOf(machine({ one: { role: 'a', next: 'failed' } }))).toEqual([
      expect.stringMatching(/no task can succeed/),
    ]);
  });
});

it.each([
  [/review needs a validator/, { loop: { type: 'review' } }],
  [/review needs an executor/, { roles: [validator], loop: { type: 'review' } }],
  [/stages are executors/, { roles: [a, validator], loop: { type: 'review', stages: ['validator', 'a'] } }],
  [/exactly one judge/, { roles: [a, b], loop: { type: 'debate' } }],
  [/at least two executors/, { roles: [a, judge], loop: { type: 'debate' } }],
  [/a debate has no "stages"/, { roles: [a, b, judge], loop: { type: 'debate', stages: ['a'] } }],
  [/pipeline needs a role that does the work/, { roles: [orchestrator] }],
  [/does not fit a pipeline/, { loop: { exit_condition: 'validator_pass' } }],
  [
    /does not fit a review. Did you mean "validator_pass"/,
    { roles: [a, validator], loop: { type: 'review', exit_condition: 'consensus' } },
  ],
  [/called by the supervisor/, { roles: [a, orchestrator], loop: { stages: ['orchestrator', 'a'] } }],
  [/no meaning without "for_each"/, { roles: [a], loop: { stages: [{ role: 'a', concurrency: 2 }] } }],

  [/write input.<field> or <role>.<field>/, fanOut('files')],
  [/unknown role. Did you mean "input"/, fanOut('inputs.files')],
  [/"lister" does not run before it/, fanOut('lister.files', 'b')],
  [/"b" answers in text/, fanOut('b.files', 'b')],
  [/no field "fiels". Did you mean "files"/, fanOut('lister.fiels')],
  [/not of type array/, fanOut('lister.n')],
  [
    /does not run before it/,
    machine({ one: { role: 'a', for_each: 'lister.files', next: 'two' }, two: { role: 'lister', next: 'done' } }, [
      a,
      lister,
    ]),
  ],

  [/machine needs "states"/, { loop: { type: 'machine' } }],
  [/initial names unknown state "one". Did you mean "once"/, machine({ once: { role: 'a', next: 'done' } })],
  [/unknown state "don". Did you mean "done"/, machine({ one: { role: 'a', next: 'don' } })],
  [/state "one" names unknown role "nobody"/, machine({ one: { role: 'nobody', next: 'done' } })],
  [/"two" is unreachable/, machine({ one: { role: 'a', next: 'done' }, two: { role: 'a', next: 'done' } })],
  [/cannot end: no path leads from "one"/, machine({ one: { role: 'a', next: 'one' } })],
  [
    /cannot end: no path leads from "two" to/,
    machine({ one: { ask: 'Go?', next: { pass: 'done', fail: 'two' } }, two: { role: 'a', next: 'two' } }),
  ],
  [/no orchestrator to pick/, machine({ one: { role: 'a', next: ['one', 'done'] } })],
  [/only a validator, a judge, "ask" or "wait"/, machine({ one: { role: 'a', next: { pass: 'done', fail: 'one' } } })],
  [
    /exactly one of "role", "roles", "ask", "wait" and "sleep"/,
    machine({ one: { role: 'a', ask: 'Go?', next: 'done' } }),
  ],
  [/next is missing/, machine({ one: { role: 'a' } })],
  [/"done" is built in/, machine({ one: { role: 'a', next: 'done' }, done: { role: 'a', next: 'done' } })],

  [/"a" is a duplicate/, { roles: [a, a] }],
  [/"supervisor" is reserved/, { roles: [worker('supervisor')] }],
  [/"user" is reserved/, { roles: [worker('user')] }],
  [/second role of kind orchestrator/, { roles: [a, orchestrator, worker('boss', { kind: 'orchestrator' })] }],
  [/needs a "model"/, { roles: [{ name: 'a' }] }],
  [/has "model" and "command"/, { roles: [worker('a', { command: ['cli'] })] }],
  [/would pass anything/, { roles: [{ name: 'validator' }] }],
  [/no "model" to judge it/, { roles: [{ name: 'validator', checks: ['make'], checklist: ['Tidy'] }] }],
  [/"checks" is only for a validator/, { roles: [worker('reviewer', { checks: ['make'] })] }],
  [/prompt_file cannot be read.*no such file/, { roles: [worker('a', { prompt_file: 'a.md' })] }],
  [/not a valid JSON Schema/, { roles: [worker('a', { output: { type: 'strng' } })] }],
  [/output is not a JSON Schema/, { roles: [worker('a', { output: { title: 'string' } })] }],
  [/an example needs its answer/, { roles: [worker('a', { examples: [{ input: 'q' }] })] }],
  [/handoff of role "a" names unknown role "bb". Did you mean "b"/, { roles: [worker('a', { handoff: ['bb'] }), b] }],
  [/the role itself/, { roles: [worker('a', { handoff: ['a'] })] }],
  [/Name an executor/, { roles: [worker('a', { handoff: ['validator'] }), validator] }],
  [/no model to take a prompt/, { roles: [worker('orchestrator', { spawn: ['c'] }), { name: 'c', external: true }] }],

  [/validator holds nothing that writes/, { roles: [worker('validator', { tools: ['write_file'] })] }],
  [/validator holds nothing that writes/, { roles: [worker('validator', { tools: ['run_command'] })] }],
  [
    /orchestrator holds only dispatch and query_state/,
    { roles: [a, worker('orchestrator', { tools: ['read_file'] })] },
  ],
  [/only an orchestrator holds it/, { roles: [worker('a', { tools: ['dispatch'] })] }],
  [
    /Did you mean "github.search"/,
    { mcp: { github: { command: ['x'] } }, roles: [worker('a', { tools: ['githb.search'] })] },
  ],
  [/approvals.require lists unknown tool "run_comand"/, { approvals: { require: ['run_comand'] } }],
  [/needs either "command"/, { mcp: { s: { command: ['x'], url: 'http://127.0.0.1:1' } } }],
  [/search needs "base_url"/, { search: { provider: 'searxng' } }],

  [/unknown model "gpt-4o".*declare it under "models"/, { roles: [{ name: 'a', model: 'gpt-4o' }] }],
  [/supervisor names unknown model/, { supervisor: { model: 'huge' } }],
  [/fallback goes in a cycle: large -> x -> large/, { models: { large: { fallback: 'x' }, x: { fallback: 'large' } } }],
  [/max_cost needs a price for model "large"/, { limits: { max_cost: 1 } }],
  [
    /price for model "small"/,
    { limits: { max_cost: 1 }, models: { large: { price: { input: 0, output: 0 }, fallback: 'small' } } },
  ],
])('refuses with %s, and nothing else', async (cause, given) => {
  const problems = await problemsOf(given);
  expect(problems).toEqual([expect.stringMatching(cause)]);
  expect(problems[0]).toMatch(/^loop\.yaml:\d+: /);
});
