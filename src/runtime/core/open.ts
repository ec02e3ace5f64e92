/** Opens what the parts of one runtime share: its bus, its log, and its stores. */
import { resolve } from 'node:path';
import { type Logger, pino } from 'pino';
import type { Bus } from '../bus/bus.ts';
import { openBus } from '../bus/open.ts';
import { type Clock, realClock } from '../common/clock.ts';
import { confirmSecrets, possibleSecretsInEnvironment } from '../config/secret-values.ts';
import { openTelemetry } from '../effects/telemetry/open.ts';
import type { Core } from './core.ts';

export interface RuntimeOptions {
  /** The data folder. By default `LOOP_DATA`, else `.loopwright`. */
  data?: string;
  /** A NATS server's URL. By default `NATS_URL`; without either, the local bus. */
  nats?: string;
  /** False runs commands and checks unconfined. */
  sandbox?: boolean;
  /** By default, JSON lines on standard error at the level `LOG_LEVEL`, or `warn`. */
  log?: Logger;
  /** Hears what a person should know as it happens, such as the progress of a download. */
  notify?(text: string): void;
  /** Read in place of `process.env`. */
  env?: Record<string, string | undefined>;
}

interface Closable {
  close(): Promise<void>;
}

/** Fills in the defaults of the options that the environment can set. */
export function settingsOf({ env = process.env, ...options }: RuntimeOptions) {
  return {
    env,
    data: resolve(options.data ?? (env.LOOP_DATA || '.loopwright')),
    nats: options.nats ?? (env.NATS_URL || undefined),
    log: options.log ?? pino({ level: env.LOG_LEVEL || 'warn' }, process.stderr),
  };
}

/** `world` replaces the bus and the clock, for a simulation. */
export async function openCore(options: RuntimeOptions = {}, world?: { bus: Bus; clock: Clock }): Promise<Core> {
  const { sandbox = true } = options;
  const { env, data, nats, log } = settingsOf(options);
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
    data,
    clock: world?.clock ?? realClock,
    log,
    sandbox,
    secrets: confirmSecrets(possibleSecretsInEnvironment(env, {})),
    telemetry,
    observers: new Set(),
    notify,
    warn,
    workspaces: lazy(async () =>
      (await import('../effects/workspace/open.ts')).openWorkspaces({ data, blobs: bus, sandbox }),
    ),
    memory: lazy(async () =>
      (await import('../effects/memory/open.ts')).openMemory({ bus, data, env, log, notify, warn }),
    ),
    views: lazy(async () => (await import('../journal/cache/store.ts')).openViews(data, place)),
    async close() {
      await Promise.allSettled(opened.map(async (store) => (await store).close()));
      await Promise.all([bus.close(), telemetry?.close()]);
    },
  };
}
