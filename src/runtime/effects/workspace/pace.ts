/** Small file operations are several times faster when synchronous. This keeps long runs of them from starving leases. */
import { setImmediate } from 'node:timers/promises';

const SLICE_MS = 20;
let sliceEnds = 0;

export async function pace(): Promise<void> {
  if (performance.now() < sliceEnds) return;
  await setImmediate();
  sliceEnds = performance.now() + SLICE_MS;
}
