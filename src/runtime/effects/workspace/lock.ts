/** Lets one tool call or check at a time use a checkout, since its rollback would pull files from under another. */
import type { Checkout } from './workspace.ts';

const queues = new WeakMap<Checkout, Promise<unknown>>();

export function exclusively<T>(checkout: Checkout, work: () => Promise<T>): Promise<T> {
  const turn = (queues.get(checkout) ?? Promise.resolve()).then(work, work);
  queues.set(checkout, turn);
  return turn;
}
