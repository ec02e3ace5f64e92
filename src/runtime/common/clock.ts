/** The source of time and random ids. A simulation passes in its own. */
import { randomUUID } from 'node:crypto';

/** Node runs a longer timer at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface Clock {
  /** Epoch milliseconds. */
  now(): number;
  /** Runs the action after a delay, and never sooner. Returns a function that cancels it. */
  after(ms: number, action: () => void): () => void;
  /** 32 random hexadecimal digits. */
  unique(): string;
}

export const realClock: Clock = {
  now: Date.now,
  after(ms, action) {
    const due = performance.now() + Math.ceil(ms);
    let timer = setTimeout(fire, Math.min(ms, LONGEST_TIMER_MS));
    // Node's timers can fire a millisecond early.
    function fire(): void {
      const left = due - performance.now();
      if (left > 0) timer = setTimeout(fire, Math.min(left, LONGEST_TIMER_MS));
      else action();
    }
    return () => clearTimeout(timer);
  },
  unique: () => randomUUID().replaceAll('-', ''),
};

export function sleep(clock: Clock, ms: number): Promise<void> {
  return new Promise((resolve) => clock.after(ms, resolve));
}

/** The promise's result, or undefined if it has none within `ms`. */
export function withTimeout<T>(promise: Promise<T>, ms: number): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const cancel = realClock.after(ms, () => resolve(undefined));
    promise.then(resolve, reject).finally(cancel);
  });
}
