/** Runtimes on a real bus that can be made to crash or freeze at an exact write, and loops of scripted models for them. */
import { expect, onTestFinished } from 'vitest';
import { defineLoop } from '../../../../src/index.ts';
import { realClock } from '../../../../src/runtime/common/clock.ts';
import { openCore } from '../../../../src/runtime/core/open.ts';
import { runtimeOn } from '../../../../src/runtime/open.ts';
import { scriptedModel } from '../../../../src/testing/index.ts';
import { gate } from '../../bus/harness.js';

export { gate, never } from '../../bus/harness.js';

const REQUESTS = ['read', 'head', 'send', 'erase', 'putBlob', 'getBlob'];

/**
 * A runtime that stands for one process. `at(point, matches, action)` acts once, at the first record that matches:
 * `before` its append, `between` that and its sends, or `after` them. `hearsHints: false` loses every hint.
 */
export async function start(world, { hearsHints = true } = {}) {
  const core = await openCore(world.options());
  const { bus } = core;
  const [traps, consumers, settlements] = [new Set(), [], []];
  const silence = gate();
  let awake = Promise.resolve();
  let isDead = false;

  async function pass(point, record) {
    for (const trap of traps) {
      if (trap.point !== point || !trap.matches(record)) continue;
      traps.delete(trap);
      await trap.action();
      trap.sprung.open();
    }
    await awake;
  }

  const whenAwake =
    (name) =>
    async (...args) => {
      await awake;
      return bus[name](...args).finally(() => awake);
    };

  const wrapped = {
    ...bus,
    ...Object.fromEntries(REQUESTS.map((name) => [name, whenAwake(name)])),
    async append(journal, data, after, then = []) {
      const record = JSON.parse(data);
      await pass('before', record);
      const position = await whenAwake('append')(journal, data, after);
      if (position === 'conflict') return position;
      await pass('between', record);
      await wrapped.send(then);
      await pass('after', record);
      return position;
    },
    async consume(mailbox, options) {
      const handle = (delivery) => {
        const handled = awake.then(() => options.handle(delivery));
        void handled.then(({ kind }) => settlements.push(kind));
        // The bus gives a silent process's messages to another. Here that takes no whole lease.
        return Promise.race([handled, silence.passed.then(() => ({ kind: 'retry', delayMs: 0 }))]);
      };
      consumers.push(await bus.consume(mailbox, { ...options, handle }));
      return consumers.at(-1);
    },
    hint: (subject, data) => void awake.then(() => bus.hint(subject, data)),
    listen: (subject, hear) => bus.listen(subject, (data) => hearsHints && awake.then(() => hear(data))),
  };
  const clock = { ...realClock, after: (ms, action) => realClock.after(ms, () => awake.then(action)) };
  const runtime = runtimeOn({ ...core, bus: wrapped, clock });

  /** Gives the function that thaws it. It finishes what it holds, and takes nothing new. */
  async function freeze() {
    const thaw = gate();
    awake = thaw.passed;
    isDead = true;
    const stopping = consumers.map((consumer) => consumer.stop());
    silence.open();
    await Promise.all(stopping);
    return () => thaw.open();
  }

  onTestFinished(() => (isDead ? core.close() : runtime.close()));
  return {
    ...runtime,
    bus,
    settlements,
    freeze,
    crash: async () => void (await freeze()),
    at(point, matches, action) {
      const sprung = gate();
      traps.add({ point, matches, action, sprung });
      return sprung.passed;
    },
  };
}

export async function serving(world, loop, options, traits) {
  const process = await start(world, traits);
  await process.serve(loop, options);
  return process;
}

export const takes = (type) => (record) => record.input.type === type;
export const says = (type) => (record) => record.output.some((message) => message.type === type);

/** Every assignment goes through these replies from the first. */
export const script = (...replies) => scriptedModel(replies, { per: 'assignment' });

/** A tool that needs no approval. `runs` holds the context of each run. */
export function tool(name, effect, run = () => 'done', more = {}) {
  const runs = [];
  const definition = { name, description: name, effect, needsApproval: false, ...more };
  return { runs, definition: { ...definition, run: (_, context) => run(context, runs.push(context)) } };
}

/** A pipeline with a role for each model. Each role holds all the tools, and `roles` adds keys to some. */
export function pipeline(models, tools = [], { stages, roles = {}, ...rest } = {}) {
  const definitions = tools.flatMap((some) => some.definition ?? []);
  const names = tools.map((some) => some.definition?.name ?? some);
  return defineLoop({
    name: 'race',
    task: 'Do the work',
    models,
    tools: definitions,
    roles: Object.keys(models).map((name) => ({ name, model: name, tools: names, ...roles[name] })),
    loop: { type: 'pipeline', ...(stages && { stages }) },
    ...rest,
  });
}

export async function reaches(runtime, status, id = 't1') {
  await expect.poll(async () => (await runtime.show(id)).status).toBe(status);
  return runtime.show(id);
}

export const mailTo = (role, message) => ({
  kind: 'mail',
  mailbox: { kind: 'inbox', loop: 'race', role },
  data: JSON.stringify(message),
});

export const until = (time) => expect.poll(Date.now).toBeGreaterThan(time);

export function overloaded() {
  throw Object.assign(new Error('overloaded'), { status: 503 });
}
