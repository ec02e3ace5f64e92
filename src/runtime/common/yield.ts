/** Yields to the event loop every few milliseconds, so that a long synchronous job does not let leases expire. */
import { setImmediate } from 'node:timers/promises';

const TIME_SLICE_MS = 20;
let sliceEnds = 0;

export async function yieldIfDue(): Promise<void> {
  if (performance.now() < sliceEnds) return;
  await setImmediate();
  sliceEnds = performance.now() + TIME_SLICE_MS;
}
