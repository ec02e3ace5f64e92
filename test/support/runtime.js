/** Runs library tests on both buses. Each test gets its own store, and whatever it opens is closed after it. */
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, onTestFinished } from 'vitest';
import { openRuntime } from '../../src/index.ts';
import { newPrefix, startNats } from './nats.js';

/** The quick run needs neither nats-server nor bubblewrap. */
const IS_QUICK = Boolean(process.env.TEST_QUICK);
const BUSES = IS_QUICK ? ['local'] : ['local', 'nats'];
const SANDBOX = IS_QUICK ? { sandbox: false } : {};

/** A folder with these files, deleted after the test. */
export function tempFolder(files = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'loopwright-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

/**
 * Declares the tests once for each bus. Within a test, `newWorld()` gives an empty bus: `open()` makes a runtime on
 * it, as another process would, and `options` are that runtime's. On NATS each has its own data folder.
 */
export function onBothBuses(title, declare) {
  describe.each(BUSES)(`${title} (%s bus)`, (bus) => {
    let server;
    beforeAll(async () => {
      if (bus === 'nats') server = await startNats();
    });
    afterAll(() => server?.stop());

    function newWorld() {
      const data = tempFolder();
      const env = { LOOP_PREFIX: newPrefix(), LOG_LEVEL: process.env.LOG_LEVEL ?? 'silent' };
      const options = () => (server ? { data: tempFolder(), nats: server.url, env } : { data, env, ...SANDBOX });
      async function open(more) {
        const runtime = await openRuntime({ ...options(), ...more });
        onTestFinished(() => runtime.close());
        return runtime;
      }
      return { bus, nats: server?.url, prefix: env.LOOP_PREFIX, options, open };
    }
    declare(newWorld, bus);
  });
}

/** A task's stored messages, or those of one type. */
export async function messagesOf(runtime, id, type) {
  const messages = [];
  for await (const message of runtime.tail(id, { type, follow: false })) messages.push(message);
  return messages;
}

export async function payloadsOf(runtime, id, type) {
  return (await messagesOf(runtime, id, type)).map(({ payload }) => payload);
}

/** All the text of a request to a model. */
export const textOf = (request) => request.messages.map(({ content }) => content ?? '').join('\n');
