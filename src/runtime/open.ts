/** Opens a runtime: its bus and stores, and the methods that use them. */

import { resolve } from 'node:path';
import { pino } from 'pino';
import type { Outcome } from '../protocol/outcome.ts';
import type { Bus } from './bus/bus.ts';
import { openBus } from './bus/open.ts';
import { type Clock, realClock } from './clock.ts';
import type { Core } from './core.ts';
import { listDeadLetters, resendDeadLetters } from './dead-letters.ts';
import type { Inspection } from './debug/inspect.ts';
import { replay } from './debug/offline.ts';
import { Hosting } from './host/hosting.ts';
import { ambientSuspects, secretsAmong } from './loop/secret-values.ts';
import { withCheckedOptions } from './options.ts';
import type { Runtime, RuntimeOptions } from './runtime.ts';
import { controlsOf } from './tasks/control.ts';
import { applyTask, diffTask } from './tasks/files.ts';
import { pruneTasks } from './tasks/prune.ts';
import { runTask } from './tasks/run.ts';
import { submitTask } from './tasks/submit.ts';
import { watchTask } from './tasks/wait.ts';
import { openTelemetry } from './telemetry/open.ts';
import { listTasks } from './views/list.ts';
import { describeTask, showTask } from './views/show.ts';
import { tail } from './views/tail.ts';

interface Closable {
  close(): Promise<void>;
}

/** `world` replaces the bus and the clock, for a simulation. */
export async function openCore(options: RuntimeOptions = {}, world?: { bus: Bus; clock: Clock }): Promise<Core> {
  const { env = process.env, sandbox = true } = options;
  const data = resolve(options.data ?? (env.LOOP_DATA || '.loopwright'));
  const nats = options.nats ?? (env.NATS_URL || undefined);
  const log = options.log ?? pino({ level: env.LOG_LEVEL || 'warn' }, process.stderr);
  const notify = options.notify ?? ((text) => log.info(text));
  const warn = options.notify ?? ((text) => log.warn(text));
  const telemetry = await openTelemetry(env, log);
  const bus = world?.bus ?? (await openBus({ data, nats, env, log }));

  const opened: Promise<Closable>[] = [];
  function lazy<Store extends Closable>(open: () => Promise<Store>): () => Promise<Store> {
    let store: Promise<Store> | undefined;
    return () => {
      if (!store) {
        store = open();
        opened.push(store);
        // The cause of a failure may pass, as a full disk does.
        store.catch(() => {
          store = undefined;
        });
      }
      return store;
    };
  }
  const place = nats ? `${nats.replace(/\/\/[^/,]*@/g, '//')} ${env.LOOP_PREFIX ?? ''}` : undefined;
  return {
    bus,
    clock: world?.clock ?? realClock,
    log,
    sandbox,
    secrets: secretsAmong(ambientSuspects(env, {})),
    telemetry,
    notify,
    warn,
    workspaces: lazy(async () => (await import('./workspace/open.ts')).openWorkspaces({ data, blobs: bus, sandbox })),
    memory: lazy(async () => (await import('./memory/open.ts')).openMemory({ bus, data, env, log, notify, warn })),
    views: lazy(async () => (await import('./blackboard/store.ts')).openViews(data, place)),
    async close() {
      await Promise.allSettled(opened.map(async (store) => (await store).close()));
      await Promise.all([bus.close(), telemetry?.close()]);
    },
  };
}

export function runtimeOn(core: Core): Runtime {
  const hosting = new Hosting(core);
  let closing: Promise<void> | undefined;
  const exportOf = async (id: string) => (await import('./debug/export.ts')).exportTask(core, id);
  function show(id: string): Promise<Outcome>;
  function show(id: string, options: { at: string }): Promise<Inspection>;
  async function show(id: string, options?: { at?: string }) {
    if (options?.at !== undefined) return (await import('./debug/inspect.ts')).inspect(core, id, options.at);
    const state = await hosting.supervision.lookIfCached(id).catch(() => undefined);
    return (state?.value === 'waiting' && (await describeTask(core, state))) || showTask(core, id);
  }
  return withCheckedOptions({
    run: (loop, options = {}) => runTask(hosting, loop, options),
    serve: (loop, options = {}) => hosting.serve(loop, options),
    async submit(loop, { wait, ...options } = {}) {
      const outcome = await submitTask(hosting, loop, options);
      return wait ? watchTask(hosting, outcome.task_id) : outcome;
    },
    wait: (id, options) => watchTask(hosting, id, options?.signal),
    show,
    list: (options = {}) => listTasks(core, options),
    tail: (id, options = {}) => tail(core, id, { ...options, closing: hosting.closing }),
    ...controlsOf(hosting),
    fork: async (...args) => (await import('./debug/fork.ts')).runFork(hosting, ...args),
    export: exportOf,
    replay: async (loop, source) =>
      replay(loop, typeof source === 'string' ? { from: await exportOf(source) } : source),
    compare: async (a, b) => (await import('./debug/compare.ts')).compareTasks(core, a, b),
    dead: () => listDeadLetters(core.bus),
    resend: (id) => resendDeadLetters(core.bus, id),
    stats: async (options = {}) => (await import('./stats/stats.ts')).gatherStats(core, options),
    eval: async (loop, cases, options = {}) => (await import('./eval/eval.ts')).evaluate(hosting, loop, cases, options),
    diff: (id, options) => diffTask(core, id, options),
    apply: (id, options) => applyTask(core, id, options),
    prune: (options) => pruneTasks(hosting, options),
    memory: {
      add: async (...args) => (await core.memory()).add(...args),
      search: async (...args) => (await core.memory()).search(...args),
      list: async (...args) => (await core.memory()).list(...args),
      forget: async (...args) => (await core.memory()).forget(...args),
    },
    close() {
      closing ??= hosting.close().finally(core.close);
      return closing;
    },
  });
}

export async function openRuntime(options?: RuntimeOptions): Promise<Runtime> {
  return runtimeOn(await openCore(options));
}
