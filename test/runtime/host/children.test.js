/** Roles that are other loops. The models are scripted. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { check, defineLoop, defineTool, loadLoop } from '../../../src/index.ts';
import { unreleased } from '../../../src/runtime/index.ts';
import { callTool, finalAnswer } from '../../../src/testing/index.ts';
import { onBothBuses, payloadsOf, tempFolder } from '../../support/runtime.js';

const goal = 'Settle the ticket';
const usage = { prompt_tokens: 90, completion_tokens: 10 };
const parentOf = (loop, { roles = [], ...rest } = {}) =>
  defineLoop({ name: 'desk', roles: [{ name: 'sub', loop }, ...roles], ...rest });
const childOf = (run, rest) => defineLoop({ name: 'child', roles: [{ name: 'clerk', run }], ...rest });

/** A child whose model makes `times` calls of its tool, and then answers. */
function calling(times, { effect = 'external', approve = false, ...rest } = {}) {
  const calls = [];
  const parameters = z.object({ cents: z.int() });
  const pay = defineTool({
    name: 'pay',
    description: 'Pays',
    effect,
    parameters,
    run: ({ cents }) => calls.push(cents),
  });
  function model({ messages }) {
    const made = messages.filter(({ role }) => role === 'tool').length;
    return { ...(made < times ? callTool('pay', { cents: made + 1 }) : finalAnswer('Paid')), usage };
  }
  const roles = [{ name: 'clerk', model: 'large', tools: ['pay'] }];
  const approvals = approve ? { require: ['pay'] } : { allow: ['pay'] };
  return {
    calls,
    loop: defineLoop({ name: 'child', roles, tools: [pay], models: { large: model }, approvals, ...rest }),
  };
}

onBothBuses('a child loop', (newWorld) => {
  it("runs once for each item, with its parent's labels and context, at any depth, and is erased with it", async () => {
    const runtime = await newWorld().open();
    const leaf = childOf(({ input }, { taskContext }) => `${taskContext.account}:${input}`, { name: 'leaf' });
    const middle = parentOf(leaf, { name: 'middle' });
    const loop = parentOf(middle, { loop: { stages: [{ role: 'sub', for_each: 'input.items' }] } });
    const options = {
      id: 't',
      goal,
      input: { items: ['x', 'y'] },
      labels: { customer: 'acme' },
      context: { account: 42 },
    };
    expect(await runtime.run(loop, options)).toMatchObject({ status: 'succeeded', output: ['42:x', '42:y'] });
    expect(await runtime.show('t~a2~a1')).toMatchObject({ loop: 'leaf', parent: 't~a2', labels: { customer: 'acme' } });
    expect((await runtime.replay(loop, 't')).ok).toBe(true);
    expect((await runtime.replay(middle, 't~a1')).ok).toBe(true);
    expect(await runtime.dead()).toEqual([]);
    expect((await runtime.erase('t')).erased.sort()).toEqual(['t', 't~a1', 't~a1~a1', 't~a2', 't~a2~a1']);
    expect(await runtime.list()).toEqual([]);
  });

  it("stops at its parent's budget, and goes on from there when that is raised", async () => {
    const runtime = await newWorld().open();
    const { calls, loop: child } = calling(5);
    const stopped = await runtime.run(parentOf(child, { limits: { max_tokens: 250 } }), { id: 't', goal });
    expect(stopped).toMatchObject({
      status: 'incomplete',
      usage: { model_calls: 3 },
      reason: expect.stringContaining('limits.max_tokens'),
    });
    const ended = await runtime.run(parentOf(child, { limits: { max_tokens: 5000 } }), { id: 't' });
    expect(ended).toMatchObject({
      status: 'succeeded',
      output: 'Paid',
      roles: { sub: { model_calls: 6, input_tokens: 540 } },
    });
    expect(calls).toEqual([1, 2, 3, 4, 5]);
  });

  it('asks through its parent, across processes, with edited arguments; under a fork it asks before it acts', async () => {
    const world = newWorld();
    const { calls, loop: child } = calling(1, { approve: true });
    const loop = parentOf(child);
    const first = await world.open();
    expect((await first.run(loop, { id: 't', goal })).questions).toMatchObject([
      { kind: 'approval', tool: 'pay', args: { cents: 1 } },
    ]);
    await first.close();
    const runtime = await world.open();
    await expect(runtime.answer('t', { approve: true, args: { cents: 'all' } })).rejects.toThrow('do not fit pay');
    await runtime.answer('t', { approve: true, args: { cents: 7 } });
    expect([(await runtime.run(loop, { id: 't' })).status, calls]).toEqual(['succeeded', [7]]);

    const free = calling(1);
    const fork = await runtime.fork(parentOf(free.loop), 't', { at: 'a1', id: 'f' });
    expect([fork.status, free.calls]).toEqual(['waiting', []]);
    expect((await runtime.show('t~a1')).status).toBe('succeeded');
  });

  it('can be answered directly, and signalled through its parent even before it starts', async () => {
    const runtime = await newWorld().open();
    const states = {
      ask: { ask: 'Go?', next: 'pay' },
      pay: { wait: 'paid', next: 'tell' },
      tell: { role: 'clerk', next: 'done' },
    };
    const loop = parentOf(
      childOf(({ context }) => context.signals[0].input, { loop: { type: 'machine', initial: 'ask', states } }),
    );
    await runtime.submit(loop, { id: 't', goal });
    await runtime.signal('t', 'paid', { input: 'r-77' });
    await runtime.serve(loop);
    expect((await runtime.wait('t')).questions).toMatchObject([{ kind: 'gate' }]);
    await runtime.answer('t~a1', { approve: true });
    await expect.poll(() => runtime.show('t')).toMatchObject({ status: 'succeeded', output: 'r-77' });
  });

  it('is cancelled with its parent, whether it works or waits, and also if nobody serves them', async () => {
    const runtime = await newWorld().open();
    const signals = [];
    const busy = childOf(
      (_, { signal }) =>
        new Promise((resolve) => signal.addEventListener('abort', resolve, signals.push(signal) && {})),
    );
    const running = runtime.run(parentOf(busy), { id: 'works', goal });
    await expect.poll(() => signals).toHaveLength(1);
    await runtime.cancel('works');
    expect((await running).status).toBe('cancelled');
    await expect.poll(() => signals[0].aborted).toBe(true);

    const world = newWorld();
    const first = await world.open();
    await first.run(parentOf(calling(1, { approve: true }).loop), { id: 'waits', goal });
    await first.close();
    const other = await world.open();
    await other.cancel('waits');
    expect([(await runtime.show('works~a1')).status, (await other.show('waits~a1')).status]).toEqual([
      'cancelled',
      'cancelled',
    ]);
  });

  it('fails its parent, which stops its siblings; a retry carries each on from where it stood', async () => {
    const runtime = await newWorld().open();
    const steps = [];
    let isDown = true;
    async function send({ input }, { signal }) {
      if (isDown && input === 'slow') await new Promise((resolve) => signal.addEventListener('abort', resolve));
      if (isDown) await expect.poll(() => steps).toHaveLength(2);
      if (isDown) throw new Error('The post is closed');
      return `sent ${input}`;
    }
    const roles = [
      { name: 'write', run: ({ input }) => steps.push(input) },
      { name: 'send', run: send },
    ];
    const child = defineLoop({ name: 'child', roles, limits: { max_retries: 0 } });
    const loop = parentOf(child, { loop: { stages: [{ role: 'sub', for_each: 'input.items' }] } });
    const failed = await runtime.run(loop, { id: 't', goal, input: { items: ['slow', 'quick'] } });
    expect(failed).toMatchObject({
      status: 'failed',
      reason: expect.stringMatching(/t~a2 ended failed.*The post is closed/),
    });
    await expect.poll(async () => (await runtime.show('t~a1')).status).toBe('failed');
    isDown = false;
    await runtime.retry('t');
    expect(await runtime.run(loop, { id: 't' })).toMatchObject({
      status: 'succeeded',
      output: ['sent slow', 'sent quick'],
    });
    expect(steps.sort()).toEqual(['quick', 'slow']);
  });

  it("works on its parent's files, and hears the findings on rework", async () => {
    const runtime = await newWorld().open();
    const workspace = tempFolder({ 'notes.txt': 'start' });
    const read = (folder) => readFileSync(join(folder, 'notes.txt'), 'utf8');
    function write({ context }, { workspace: folder }) {
      writeFileSync(
        join(folder, 'notes.txt'),
        `${read(folder)}, ${context.instructions?.join().includes('Too short') ? 'longer' : 'short'}`,
      );
      return 'Written';
    }
    const validator = {
      name: 'validator',
      run: (_, { workspace: folder }) => ({
        pass: read(folder).endsWith('longer'),
        findings: [{ problem: 'Too short' }],
      }),
    };
    const loop = parentOf(childOf(write, { workspace }), { roles: [validator], loop: { type: 'review' } });
    expect(await runtime.run(loop, { id: 't', goal })).toMatchObject({
      status: 'succeeded',
      rounds: 2,
      changed_files: ['notes.txt'],
    });
    expect(String(await runtime.diff('t'))).toContain('+start, short, longer');
  });

  it("spends in its parent's cost and stats, and only once in the total", async () => {
    const runtime = await newWorld().open();
    const { loop: child } = calling(2);
    await runtime.run(parentOf(parentOf(child, { name: 'middle' })), { id: 't', goal });
    const spent = { model_calls: 3, tool_calls: 2, input_tokens: 270, output_tokens: 30 };
    expect(await runtime.cost('t')).toMatchObject({ total: spent, roles: { sub: spent } });
    expect(await runtime.stats()).toMatchObject({
      total: { usage: spent },
      loops: ['child', 'desk', 'middle'].map((loop) => ({ loop, usage: spent })),
    });
    expect((await runtime.stats({ loop: 'desk' })).total.usage).toMatchObject(spent);
  });

  it('is left to a worker that has it, while a deploy leaves others whose role is no loop', async () => {
    const world = newWorld();
    const [current, outdated] = [await world.open(), await world.open()];
    const { calls, loop: child } = calling(5);
    const limited = parentOf(child, { limits: { max_tokens: 250 } });
    const ran = [];
    await outdated.serve(defineLoop({ name: 'desk', roles: [{ name: 'sub', run: () => ran.push(1) }] }), {
      roles: ['sub'],
    });
    await current.serve(limited, { roles: ['supervisor'] });
    async function whileOnlyOutdatedServes(type, act) {
      await act();
      await expect.poll(() => payloadsOf(current, 't', type)).not.toEqual([]);
      const service = await current.serve(limited, { roles: ['sub'] });
      const { status } = await current.wait('t');
      await service.stop();
      return status;
    }
    expect(await whileOnlyOutdatedServes('assignment', () => current.submit(limited, { id: 't', goal }))).toBe(
      'incomplete',
    );
    const raise = () => current[unreleased].raiseLimit('t', 'max_tokens', 5000);
    expect(await whileOnlyOutdatedServes('directive', raise)).toBe('succeeded');
    expect([calls, ran]).toEqual([[1, 2, 3, 4, 5], []]);
  });

  it('asks before it goes on without its loop, once no worker has that', async () => {
    const runtime = await newWorld().open();
    const loop = parentOf(childOf(() => 'New'));
    const service = await runtime.serve(loop, { roles: ['supervisor'] });
    await runtime.submit(loop, { id: 't', goal });
    await expect.poll(() => payloadsOf(runtime, 't', 'assignment')).toHaveLength(1);
    await service.stop();
    const rolledBack = defineLoop({ name: 'desk', roles: [{ name: 'sub', run: () => 'Old' }] });
    expect((await runtime.run(rolledBack, { id: 't' })).questions).toMatchObject([{ kind: 'mismatch' }]);
    await runtime.answer('t', { approve: true });
    expect(await runtime.run(rolledBack, { id: 't' })).toMatchObject({ status: 'succeeded', output: 'Old' });
  });

  it('starts after a breakpoint at its role', async () => {
    const runtime = await newWorld().open();
    const loop = parentOf(childOf(() => 'Done'));
    await runtime.serve(loop);
    expect((await runtime.submit(loop, { id: 't', goal, breaks: ['role:sub'], wait: true })).status).toBe('waiting');
    await runtime.continue('t');
    await expect.poll(() => runtime.show('t')).toMatchObject({ status: 'succeeded', output: 'Done' });
  });

  it('is kept from pruning while its parent is, and is shown as it stands once it has been carried on', async () => {
    const world = newWorld();
    const runtime = await world.open();
    const steps = [];
    const states = {
      write: { role: 'write', next: 'send' },
      send: { role: 'send', next: 'sure' },
      sure: { ask: 'Sure?', next: 'done' },
    };
    const roles = [
      { name: 'write', run: () => steps.push('write') },
      { name: 'send', run: () => (steps.push('send') > 2 ? 'Sent' : Promise.reject(new Error('The post is closed'))) },
    ];
    const flow = { type: 'machine', initial: 'write', states };
    const loop = parentOf(defineLoop({ name: 'child', roles, loop: flow, limits: { max_retries: 0 } }));
    expect((await runtime.run(loop, { id: 't', goal })).status).toBe('failed');
    await runtime.close();
    const other = await world.open();
    await other.retry('t');
    expect(await other.prune({ olderThan: '0s' })).toEqual([]);
    expect((await other.run(loop, { id: 't' })).status).toBe('waiting');
    expect([(await other.show('t~a1')).status, steps]).toEqual(['waiting', ['write', 'send', 'send']]);
    await other.cancel('t');
    await other.run(loop, { id: 't' });
    expect((await other.prune({ olderThan: '0s' })).sort()).toEqual(['t', 't~a1']);
  });

  it('fails its parent if it alone is erased, also while nobody serves them', async () => {
    const world = newWorld();
    const states = { rest: { sleep: '1d', next: 'tell' }, tell: { role: 'clerk', next: 'done' } };
    const loop = parentOf(childOf(() => 'Done', { loop: { type: 'machine', initial: 'rest', states } }));
    const runtime = await world.open();
    const service = await runtime.serve(loop);
    await runtime.submit(loop, { id: 't', goal });
    await expect.poll(async () => (await runtime.show('t')).reason).toMatch(/t~a1.*sleeps until/);
    await service.stop();
    await runtime.erase('t~a1');
    await runtime.serve(loop);
    await expect
      .poll(() => runtime.show('t'))
      .toMatchObject({ status: 'failed', reason: expect.stringContaining('removed from the store') });
  });

  it('cannot start once its parent is erased', async () => {
    const runtime = await newWorld().open();
    const hold = { reached: false };
    const released = new Promise((resolve) => Object.assign(hold, { release: resolve }));
    const input = z.object({ name: z.string() }).refine(() => Object.assign(hold, { reached: true }) && released);
    const loop = parentOf(childOf(() => 'Done', { input }));
    const service = await runtime.serve(loop);
    await runtime.submit(loop, { id: 't', goal, input: { name: 'Zanzibar' } });
    await expect.poll(() => hold.reached).toBe(true);
    expect((await runtime.erase('t')).erased).toEqual(['t']);
    hold.release(true);
    await service.stop();
    expect([await runtime.list(), await runtime.dead()]).toEqual([[], []]);
  });

  it('says so when its input does not fit, or its id is taken', async () => {
    const runtime = await newWorld().open();
    const child = childOf(() => 'Done', { input: z.object({ order: z.string() }) });
    expect((await runtime.run(parentOf(child), { goal, input: 7 })).reason).toContain("does not fit the loop's schema");
    await runtime.run(child, { id: 't~a1', goal, input: { order: 'o1' } });
    expect((await runtime.run(parentOf(child), { id: 't', goal })).reason).toContain('Another task has its id');
  });
});

const CHILD = 'roles: [{ name: clerk, model: large }]';
const running = (file, more = '') => `roles: [{ name: sub, loop_file: ${file} }]\n${more}`;

it.each([
  [
    { 'a.yaml': running('b.yaml'), 'b.yaml': running('a.yaml') },
    'a loop cannot run itself: a.yaml runs b.yaml runs a.yaml',
  ],
  [{ 'a.yaml': running('b.yaml') }, /a.yaml:1.*loop_file cannot be used.*b.yaml/s],
  [{ 'a.yaml': running('b.yaml'), 'b.yaml': `${CHILD}\nlimts: {}` }, /b.yaml:2.*limts/],
  [{ 'a.yaml': running('b.yaml'), 'b.yaml': `name: a\n${CHILD}` }, 'have the name "a"'],
  [
    { 'a.yaml': running('b.yaml', 'limits: { max_cost: 1 }'), 'b.yaml': CHILD },
    'needs a price for model "large" of the loop "b"',
  ],
  [{ 'a.yaml': 'roles: [{ name: validator, loop_file: b.yaml }]', 'b.yaml': CHILD }, 'only an executor can be a loop'],
])('refuses the files %j', async (files, cause) => {
  await expect(loadLoop(join(tempFolder(files), 'a.yaml'), { env: {} })).rejects.toThrow(cause);
});

it('reads a loop_file from the folder of the file that names it, and binds it to what its parent protects', async () => {
  const folder = tempFolder({
    'a.yaml': running('more/b.yaml', 'workspace: { protect: [tests] }'),
    'more/b.yaml': running('c.yaml'),
    'more/c.yaml': `${CHILD}\nworkspace: ..`,
  });
  const file = join(folder, 'a.yaml');
  const lowest = (loop) => (loop.roles.has('sub') ? lowest(loop.roles.get('sub').loop) : loop);
  for (const loop of [await loadLoop(file), defineLoop({ roles: [{ name: 'sub', loop_file: file }] })])
    expect(lowest(loop).workspace.protect).toEqual(['more/c.yaml', 'tests', 'a.yaml']);
});

it('loads the modules of a loop two files down, which defineLoop refuses for each role that has one', async () => {
  const folder = tempFolder({
    'a.yaml': running('b.yaml'),
    'b.yaml': running('c.yaml'),
    'c.yaml': 'modules: [clerk.js]\nroles: [{ name: clerk }]',
    'clerk.js': "export default { roles: [{ name: 'clerk', run: () => 'Done' }] };",
  });
  const { roles } = await loadLoop(join(folder, 'a.yaml'));
  expect(roles.get('sub').loop.roles.get('sub').loop.roles.get('clerk').run()).toBe('Done');
  const both = ['b', 'c'].map((name) => ({ name, loop_file: join(folder, `${name}.yaml`) }));
  expect(() => defineLoop({ roles: both })).toThrow(/role "b".*b\.yaml:1.*It has modules.*role "c".*It has modules/s);
});

it('checks what a child loop needs of this machine', async () => {
  const folder = tempFolder({ 'a.yaml': running('b.yaml'), 'b.yaml': CHILD });
  const { needs } = await check(await loadLoop(join(folder, 'a.yaml'), { env: {}, lenient: true }));
  expect(needs).toContainEqual({ need: 'model', ok: false, text: expect.stringMatching(/^In the loop "b": .*large/) });
});
