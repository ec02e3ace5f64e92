/** Opens the bus that the user chose, loading only that one. */
import type { Logger } from 'pino';
import type { Bus } from './bus.ts';
import { makeDataFolder } from './data-folder.ts';

interface BusOptions {
  data: string;
  /** One URL, or several with commas between them. Without it the bus is local. */
  nats?: string | undefined;
  /** Read for the `NATS_` variables, `LOOP_REPLICAS` and `LOOP_PREFIX`. */
  env: Record<string, string | undefined>;
  log: Logger;
}

export async function openBus({ data, nats, env, log }: BusOptions): Promise<Bus> {
  makeDataFolder(data);
  if (nats) {
    const { openNatsBus } = await import('./nats/bus.ts');
    return openNatsBus(nats, env, log);
  }
  const { openLocalBus } = await import('./local/bus.ts');
  return openLocalBus(data, log);
}
