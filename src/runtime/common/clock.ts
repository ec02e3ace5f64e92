/** Time and chance, as the runtime gets them. A simulation passes in its own. */
import { randomUUID } from 'node:crypto';

/** Node runs a longer timer at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface Clock {
  /** Epoch milliseconds. */
  now(): number;
  /** Gives the function that calls it off. */
  after(ms: number, action: () => void): () => void;
  /** 32 hexadecimal digits that nobody else has drawn. */
  unique(): string;
}

export const realClock: Clock = {
  now: Date.now,
  after(ms, action) {
    const timer = setTimeout(action, Math.min(ms, LONGEST_TIMER_MS));
    return () => clearTimeout(timer);
  },
  unique: () => randomUUID().replaceAll('-', ''),
};

export function sleep(clock: Clock, ms: number): Promise<void> {
  return new Promise((resolve) => clock.after(ms, resolve));
}
