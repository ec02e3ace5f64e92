/** Ways to measure that the benchmarks share. */
import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

export async function timed(work) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

/** Keeps so many tasks in flight until `isOver`, and gives steps a second. A task resolves to its number of steps. */
export async function keepBusy(task, atOnce, isOver) {
  let steps = 0;
  async function lane() {
    while (!isOver()) {
      const taken = await task();
      steps += taken;
    }
  }
  const ms = await timed(() => Promise.all(Array.from({ length: atOnce }, lane)));
  return (1000 * steps) / ms;
}

export function throughput(task, atOnce, ms) {
  const deadline = performance.now() + ms;
  return keepBusy(task, atOnce, () => performance.now() > deadline);
}

export function repeat(task, times, atOnce = 200) {
  let left = times;
  return keepBusy(task, atOnce, () => left-- <= 0);
}

export function bytesIn(folder) {
  const sizes = readdirSync(folder, { recursive: true }).map((path) =>
    statSync(join(folder, path), { throwIfNoEntry: false }),
  );
  return sizes.reduce((total, stats) => total + (stats?.isFile() ? stats.size : 0), 0);
}

export async function inTempFolder(work) {
  const folder = mkdtempSync(join(tmpdir(), 'loopwright-bench-'));
  try {
    return await work(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
