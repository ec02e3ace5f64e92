/** Small loops for the recovery tests. Every model in them is a scripted test double. */
import { fileURLToPath } from 'node:url';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { defineLoop } from '../../../../src/index.ts';
import { openBus } from '../../../../src/runtime/bus/open.ts';
import { realClock } from '../../../../src/runtime/common/clock.ts';
import { openCore } from '../../../../src/runtime/core/open.ts';
import { runtimeOn } from '../../../../src/runtime/open.ts';
import { callTool, finalAnswer, scriptedModel } from '../../../../src/testing/index.ts';
import { startModelServer } from '../../../support/model-server.js';
import { payloadsOf } from '../../../support/runtime.js';

export const T1 = { id: 't1' };
export const HELP = callTool('need_reflection', { reason: 'the goal is unclear' });
export const PASS = finalAnswer({ pass: true, findings: [] });
export const rejection = (problem) => finalAnswer({ pass: false, findings: [{ problem }] });
export const advice = (strategy, more) => finalAnswer({ root_cause: 'ambiguous goal', strategy, ...more });

/** A model that answers every request by one rule, which is also given the request's number. */
export function always(reply) {
  const requests = [];
  const model = (request, context) => {
    requests.push(request);
    return typeof reply === 'function' ? reply(request, requests.length, context) : reply;
  };
  return Object.assign(model, { requests });
}

/** A tool that counts its calls. It is `read` unless `more` says otherwise. */
export function tool(name, run = () => 'ok', more = {}) {
  const calls = [];
  const counted = (args, context) => {
    calls.push(args);
    return run(args, context, calls.length);
  };
  const parameters = { type: 'object', additionalProperties: true };
  return Object.defineProperty(
    { name, description: name, parameters, effect: 'read', run: counted, ...more },
    'calls',
    {
      value: calls,
    },
  );
}

export const failing = (message) => () => {
  throw new Error(message);
};

/** Settles only when the call is aborted. */
export const hang = (signal) =>
  new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));

/** One role, `worker`, that holds all of `tools`. A list of replies is its script; `analyst` adds an analyst. */
export function solo(model, { tools = [], analyst, models, supervisor, role, roles = [], ...rest } = {}) {
  return defineLoop({
    name: 'solo',
    task: 'Do the job',
    tools,
    models: { main: Array.isArray(model) ? scriptedModel(model) : model, ...(analyst && { sage: analyst }), ...models },
    roles: [{ name: 'worker', model: 'main', tools: tools.map(({ name }) => name), ...role }, ...roles],
    loop: { stages: ['worker'] },
    supervisor: { ...(analyst && { model: 'sage' }), ...supervisor },
    ...rest,
  });
}

/** `solo`, with a validator that has this model. */
export function reviewed(model, checker, { models, max_rounds = 10, ...rest } = {}) {
  const roles = [{ name: 'validator', model: 'checker' }];
  return solo(model, { models: { checker, ...models }, roles, loop: { type: 'review', max_rounds }, ...rest });
}

/** A model behind HTTP. `config` is its entry under `models`. */
export async function endpoint(handler, more) {
  const server = await startModelServer(handler);
  onTestFinished(server.close);
  return { ...server, config: { model: 'scripted', base_url: server.url, ...more } };
}

export const httpError = (status, message, headers) => ({ status, headers, body: { error: { message } } });

/** Each decision as `trigger strategy decided_by`. */
export async function decisionsOf(runtime, id = 't1') {
  const reflections = await payloadsOf(runtime, id, 'reflection');
  return reflections.map(({ trigger, strategy, decided_by }) => `${trigger} ${strategy} ${decided_by}`);
}

/** A runtime with this clock, on whose bus each stored timer fires at `fireAt(itsDeadline)`. */
export async function openWithTime(world, clock, fireAt = (at) => at) {
  const options = world.options();
  const real = await openBus({ ...options, log: pino({ level: 'silent' }) });
  const moved = (writes = []) =>
    writes.map((write) => (write.kind === 'timer' ? { ...write, at: fireAt(write.at) } : write));
  const changed = {
    send: (writes) => real.send(moved(writes)),
    append: (journal, data, after, then) => real.append(journal, data, after, moved(then)),
  };
  const bus = new Proxy(real, { get: (_, key) => changed[key] ?? real[key]?.bind?.(real) ?? real[key] });
  const runtime = runtimeOn(await openCore(options, { bus, clock }));
  onTestFinished(() => runtime.close());
  return runtime;
}

/** A runtime whose stored timers fire at once, so that a back-off takes no time. */
export const openHasty = (world) => openWithTime(world, realClock, Date.now);

/** A runtime that is opened so many hours from now. */
export function openLater(world, hours) {
  const ahead = hours * 3_600_000;
  return openWithTime(world, { ...realClock, now: () => Date.now() + ahead }, (at) => at - ahead);
}

/** A runtime whose timers fire a tenth early. Node's own do by up to a millisecond. */
export const openWithEarlyTimers = (world) =>
  openWithTime(world, { ...realClock, after: (ms, action) => realClock.after(0.9 * ms, action) });

/** The entry under `mcp` for the server in this folder. */
export const mcpServer = (env) => ({
  command: [process.execPath, fileURLToPath(new URL('mcp-server.js', import.meta.url))],
  env,
});

/** What the model was told of each call, in order. */
export const resultsIn = (request) =>
  request.messages.filter(({ role }) => role === 'tool').map(({ content }) => content);
