/** A program in another language, as far as a test can be one: it has a NATS client, and docs/protocol.md. */
import { randomUUID } from 'node:crypto';
import { jetstream, jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { defineLoop, openRuntime } from '../../src/index.ts';
import { newPrefix, startNats } from '../support/nats.js';
import { tempFolder } from '../support/runtime.js';

export const token = (name) =>
  Buffer.from(name)
    .toString('latin1')
    .replace(/[^\w-]/g, (byte) => `=${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`);

/** A pipeline, by default of one external role. */
export const loopOf = (keys) =>
  defineLoop({ name: 'demo', roles: [{ name: 'worker', external: true }], loop: { type: 'pipeline' }, ...keys });

/** A whole envelope from the role that got this assignment. */
export const replyTo = (assignment, type, payload, more) => ({
  v: 1,
  id: randomUUID(),
  task_id: assignment.task_id,
  trace_id: assignment.trace_id,
  from: assignment.to,
  to: 'supervisor',
  type,
  payload,
  timestamp: new Date().toISOString(),
  depends_on: [assignment.id],
  idempotency_key: `${assignment.idempotency_key}/${type === 'result' ? type : randomUUID()}`,
  version: assignment.version,
  ...more,
});

/** Call it at the top of a file. The function that it gives makes a runtime and a stranger, on a prefix of their own. */
export function onOneServer() {
  let server;
  beforeAll(async () => {
    server = await startNats();
  });
  afterAll(() => server?.stop());

  return async ({ prefix = newPrefix(), loop = 'demo' } = {}) => {
    const env = { LOG_LEVEL: 'silent', ...(prefix !== 'loop' && { LOOP_PREFIX: prefix }) };
    const runtime = await openRuntime({ data: tempFolder(), nats: server.url, env });
    const client = await connect({ servers: server.url });
    onTestFinished(() => Promise.all([runtime.close(), client.close()]));
    const [js, manager] = [jetstream(client), await jetstreamManager(client)];
    const stream = (kind) => `${prefix.toUpperCase()}_${kind}`;
    const bytes = (data) => (typeof data === 'string' || Buffer.isBuffer(data) ? data : JSON.stringify(data));

    const wire = {
      runtime,
      client,
      manager,
      stream,
      prefix,
      url: server.url,
      /** A bare PUB. */
      pub: (subject, data) => client.publish(`${prefix}.${subject}`, bytes(data)),
      /** Resolves once it is stored. */
      send: (subject, data) => js.publish(`${prefix}.${subject}`, bytes(data)),
      report: (envelope) => wire.send(`inbox.${token(loop)}.supervisor`, envelope),
      /** Fills with what a plain subscriber hears. */
      async hear(subject) {
        const heard = [];
        client.subscribe(`${prefix}.${subject}`, { callback: (_, message) => heard.push(message.json()) });
        await client.flush();
        return heard;
      },
      mailbox: (role = 'worker') => js.consumers.get(stream('INBOX'), `${token(loop)}~${token(role)}`),
      /** The next assignment, and the message that holds it. */
      async pull(role) {
        const message = await (await wire.mailbox(role)).next({ expires: 45_000 });
        return { message, assignment: message.json() };
      },
      /** Takes the next assignment, reports a result, and gives the assignment. */
      async work(payload, role) {
        const { message, assignment } = await wire.pull(role);
        await wire.report(replyTo(assignment, 'result', payload));
        await message.ackAck();
        return assignment;
      },
      /** Serves the loop, submits task `t1`, and holds its first assignment. */
      async begin(keys) {
        await runtime.serve(loopOf(keys));
        await wire.send(`submit.${token(loop)}`, { id: 't1', goal: 'Do it' });
        const { message, assignment } = await wire.pull();
        await message.ackAck();
        return assignment;
      },
      /** Resolves when the supervisor has dealt with all that was sent to a stream. */
      drained: (kind) => expect.poll(async () => (await manager.streams.info(stream(kind))).state.messages).toBe(0),
      /** A journal's records, read from the stream. */
      async journal(task, name = 'supervisor') {
        const query = { next_by_subj: `${prefix}.log.${token(task)}.${name}` };
        const records = [];
        for (let seq = 1; ; ) {
          const stored = await manager.streams.getMessage(stream('LOG'), { ...query, seq });
          if (!stored) return records;
          records.push(stored.json());
          seq = stored.seq + 1;
        }
      },
    };
    return Object.assign(wire, { dead: await wire.hear('dead'), outcomes: await wire.hear('outcome.*') });
  };
}

/** The first hint that a task has this status. */
export async function hinted({ outcomes }, status = 'succeeded') {
  await expect.poll(() => outcomes.map((outcome) => outcome.status)).toContain(status);
  return outcomes.find((outcome) => outcome.status === status);
}
