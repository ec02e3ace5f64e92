/** An empty store for one measurement: the local bus, or with `--nats`, a nats-server of its own. */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { openRuntime } from '../../dist/index.js';
import { startNats } from '../../test/support/nats.js';

export const flags = parseArgs({ options: { nats: { type: 'boolean' }, tasks: { type: 'string' } } }).values;

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

/** Milliseconds on the clock, and of this process's CPU time, which other work on the machine disturbs less. */
export function now() {
  const { user, system } = process.cpuUsage();
  return { ms: performance.now(), cpu: (user + system) / 1000 };
}

export const between = (from, to) => ({ ms: Math.round(to.ms - from.ms), cpu: Math.round(to.cpu - from.cpu) });

export async function withRuntime(measure) {
  const server = flags.nats ? await startNats() : undefined;
  const options = { data: mkdtempSync(join(tmpdir(), 'loopwright-bench-')), nats: server?.url, env: {} };
  const runtime = await openRuntime(options);
  try {
    return await measure(runtime, options);
  } finally {
    await runtime.close();
    await server?.stop();
    rmSync(options.data, { recursive: true, force: true });
  }
}
