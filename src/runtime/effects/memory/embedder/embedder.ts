/**
 * Embeds text in a child process, started when first needed. Inference blocks its thread, and the native runtime is
 * not safe to unload from a worker thread; a process also keeps a crash in it away from the tasks.
 */

import { type ChildProcess, fork } from 'node:child_process';
import { on } from 'node:events';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { messageOf } from '../../../../protocol/text.ts';
import { withTimeout } from '../../../common/clock.ts';
import type { Variables } from '../memory.ts';
import { type Embedding, type EmbedPurpose, WorkerReply } from './messages.ts';

export const DEFAULT_MODEL = 'Xenova/all-MiniLM-L6-v2';

/** The model name that asks for keywords only. */
const NO_MODEL = 'none';

/** The build's bundle. The path is the same from `src` and from `dist`. */
const WORKER_FILE = '../../../../../dist/runtime/effects/memory/embedder/worker.js';

/** How long to wait before trying again to load a model that failed. */
const RETRY_MS = 5 * 60_000;

/** These say where models come from and are kept. The process gets them from its options, and inherits the rest. */
const HUB_VARIABLE = /^(?:HF_\w+|(?:https?|no)_proxy)$/i;

export interface EmbedderOptions {
  env: Variables;
  log: Logger;
  /** Receives the progress of a download. */
  notify(text: string): void;
  /** Called once if the model is unavailable. */
  warn(text: string): void;
}

/** Neither method rejects: without the model, memory goes on with keywords. */
export interface Embedder {
  /** A hash of the weights, or undefined if the model is unavailable. */
  identify(): Promise<string | undefined>;
  /** One embedding for each text, or none at all. */
  embed(texts: string[], purpose: EmbedPurpose): Promise<Embedding[]>;
  close(): Promise<void>;
}

interface Worker {
  child: ChildProcess;
  messages: AsyncIterator<unknown[]>;
  exited: Promise<unknown>;
  model?: string;
}

export function openEmbedder(name: string, { env, log, notify, warn }: EmbedderOptions): Embedder {
  const serially = pLimit(1);
  let worker: Worker | undefined;
  let retryAt = name === NO_MODEL ? Infinity : 0;
  let hasWarned = false;

  async function nextReply({ messages }: Worker): Promise<WorkerReply> {
    for (;;) {
      const { done, value } = await messages.next();
      if (done) throw new Error('its process ended');
      const reply = WorkerReply.parse(value[0]);
      if (reply.kind === 'failed') throw new Error(reply.reason);
      if (reply.kind !== 'progress') return reply;
      notify(reply.text);
    }
  }

  function withWorker<T>(work: (ready: Worker) => Promise<T>): Promise<T | undefined> {
    return serially(async () => {
      if (Date.now() < retryAt) return undefined;
      try {
        if (!worker?.child.connected) worker = startWorker(name, env);
        const running = worker;
        keepAlive(running.child, true);
        const greeting = running.model ? undefined : await nextReply(running);
        if (greeting?.kind === 'ready') running.model = greeting.model;
        const result = await work(running);
        keepAlive(running.child, false);
        return result;
      } catch (error) {
        await disableForNow(error);
        return undefined;
      }
    });
  }

  async function disableForNow(error: unknown): Promise<void> {
    if (retryAt === Infinity) return;
    retryAt = Date.now() + RETRY_MS;
    log.debug({ err: error, model: name }, 'the embedding model is unavailable');
    if (!hasWarned) {
      warn(
        `The embedding model "${name}" is unavailable: ${messageOf(error)}. Memory goes on with keywords. ` +
          'To use another model, set memory.model or LOOP_EMBEDDING_MODEL to a hub name or a folder.',
      );
    }
    hasWarned = true;
    await stop();
  }

  async function stop(): Promise<void> {
    const stopping = worker;
    worker = undefined;
    stopping?.child.ref();
    stopping?.child.kill('SIGKILL');
    await stopping?.exited;
  }

  return {
    identify: async () => worker?.model ?? withWorker(async ({ model }) => model),
    async embed(texts, purpose) {
      if (texts.length === 0) return [];
      const reply = await withWorker((ready) => {
        ready.child.send({ texts, purpose });
        return nextReply(ready);
      });
      return reply?.kind === 'embedded' ? reply.embeddings : [];
    },
    close() {
      retryAt = Infinity;
      return stop();
    },
  };
}

/**
 * The embedder as tasks use it. They wait for its model only until `ms` after the first of them asked; from then on they
 * go by keywords whenever it is not ready, while its download goes on.
 */
export function withDeadline(embedder: Embedder, ms: number): Embedder {
  let deadline: number | undefined;
  function identify(): Promise<string | undefined> {
    deadline ??= performance.now() + ms;
    return withTimeout(embedder.identify(), Math.max(0, deadline - performance.now()));
  }
  return {
    identify,
    embed: async (texts, purpose) => ((await identify()) === undefined ? [] : embedder.embed(texts, purpose)),
    close: embedder.close,
  };
}

function startWorker(name: string, env: Variables): Worker {
  const inherited = Object.entries(process.env).filter(([key]) => !HUB_VARIABLE.test(key));
  const given = Object.entries(env).filter(([key]) => HUB_VARIABLE.test(key));
  const child = fork(new URL(WORKER_FILE, import.meta.url), [name], {
    env: Object.fromEntries([...inherited, ...given]),
    execArgv: [],
    serialization: 'advanced',
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  const exited = new Promise((resolve) => child.once('exit', resolve).on('error', resolve));
  return { child, exited, messages: on(child, 'message', { close: ['disconnect'] }) };
}

/** An idle embedder does not keep its parent running. It ends when its parent does. */
function keepAlive(child: ChildProcess, alive: boolean): void {
  for (const handle of [child, child.channel]) {
    if (alive) handle?.ref();
    else handle?.unref();
  }
}
