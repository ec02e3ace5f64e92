/** Holds the files of a few assignments that wait, so that one which goes on in this process still has its scratch. */
import { LRUCache } from 'lru-cache';
import type { Checkout, Tree } from '../effects/workspace/workspace.ts';

const MAX_HELD = 8;

const release = (checkout: Checkout) => checkout.release().catch(() => {});

export class WaitingFiles {
  readonly #held = new LRUCache<string, Checkout>({
    max: MAX_HELD,
    dispose: (checkout, _id, reason) => reason !== 'delete' && release(checkout),
  });

  hold(assignment: string, checkout: Checkout): void {
    this.#held.set(assignment, checkout);
  }

  /** Undefined unless the files are held, and are that tree: the assignment may have gone on elsewhere in between. */
  async take(assignment: string, tree: Tree | undefined): Promise<Checkout | undefined> {
    const checkout = this.#held.get(assignment);
    if (!checkout) return undefined;
    this.#held.delete(assignment);
    const now = await checkout.rollback().then(
      () => checkout.commit([]),
      () => undefined,
    );
    if (now && now.tree === tree) return checkout;
    await release(checkout);
    return undefined;
  }
}
