/** Holds the files of a few assignments that wait, so that one which goes on in this process still has its scratch. */
import { LRUCache } from 'lru-cache';
import type { Envelope } from '../../protocol/envelope.ts';
import { journals } from '../../protocol/subjects.ts';
import type { Checkout, Tree } from '../effects/workspace/workspace.ts';

const MAX_HELD = 8;

/** An assignment's id is unique only within its task. */
const keyOf = ({ task_id, id }: Envelope<'assignment'>) => journals.of(task_id, id);
const release = (checkout: Checkout) => checkout.release().catch(() => {});

export class WaitingFiles {
  readonly #held = new LRUCache<string, Checkout>({
    max: MAX_HELD,
    dispose: (checkout, _id, reason) => reason !== 'delete' && release(checkout),
  });

  hold(assignment: Envelope<'assignment'>, checkout: Checkout): void {
    this.#held.set(keyOf(assignment), checkout);
  }

  /** Undefined unless the files are held, and are that tree: the assignment may have gone on elsewhere in between. */
  async take(assignment: Envelope<'assignment'>, tree: Tree | undefined): Promise<Checkout | undefined> {
    const checkout = this.#held.get(keyOf(assignment));
    if (!checkout) return undefined;
    this.#held.delete(keyOf(assignment));
    const now = await checkout.rollback().then(
      () => checkout.commit([]),
      () => undefined,
    );
    if (now && now.tree === tree) return checkout;
    await release(checkout);
    return undefined;
  }
}
