import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { LONGEST_TIMER_MS, realClock } from '../../../src/runtime/common/clock.ts';

let elapsedMs;

beforeEach(() => {
  elapsedMs = 0;
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  vi.spyOn(performance, 'now').mockImplementation(() => elapsedMs);
});
afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

function fireTimerAt(ms) {
  elapsedMs = ms;
  vi.advanceTimersToNextTimer();
}

it.each([
  ['fires early', 100, 99.2],
  ['cannot be set for so long', LONGEST_TIMER_MS + 5000, LONGEST_TIMER_MS],
])("waits out the whole delay when Node's timer %s", (_, delayMs, firesAt) => {
  const action = vi.fn();
  realClock.after(delayMs, action);
  fireTimerAt(firesAt);
  expect(action).not.toHaveBeenCalled();
  fireTimerAt(delayMs);
  expect(action).toHaveBeenCalledOnce();
});

it('can be cancelled while it waits for the rest of a delay', () => {
  const action = vi.fn();
  const cancel = realClock.after(100, action);
  fireTimerAt(99.2);
  cancel();
  fireTimerAt(100);
  expect(action).not.toHaveBeenCalled();
});
