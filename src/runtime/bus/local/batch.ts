/** Groups the writes of one turn of the event loop into one commit, because the flush is what a commit costs. */
import { RefusedError } from '../../../protocol/errors.ts';

/** How long a write that nobody waits for is delayed, so that it can share a later commit. */
const LINGER_MS = 10;

interface Waiting<Context> {
  /** Makes the change, and returns what to do once it is committed. */
  apply(context: Context): () => void;
  reject(error: unknown): void;
}

export class Batch<Context = void> {
  readonly #commit: (changes: (context: Context) => void) => void;
  #waiting: Waiting<Context>[] = [];
  #soon: NodeJS.Immediate | undefined;
  #later: NodeJS.Timeout | undefined;
  #closed = false;

  /** `commit` runs its argument in a transaction, as `Store.commit` does. */
  constructor(commit: (changes: (context: Context) => void) => void) {
    this.#commit = commit;
  }

  /** `change` runs a second time, alone, if its group fails. */
  write<T>(change: (context: Context) => T, urgency: 'now' | 'lazily' = 'now'): Promise<T> {
    if (this.#closed) return Promise.reject(new RefusedError('The store is closed.'));
    if (urgency === 'now') this.#soon ??= setImmediate(() => this.#flush());
    else if (!this.#soon) this.#later ??= setTimeout(() => this.#flush(), LINGER_MS);
    return new Promise((resolve, reject) => {
      const apply = (context: Context) => {
        const result = change(context);
        return () => resolve(result);
      };
      this.#waiting.push({ apply, reject });
    });
  }

  /** Commits what waits, and refuses anything more. */
  close(): void {
    this.#closed = true;
    this.#flush();
  }

  #flush(): void {
    clearImmediate(this.#soon);
    clearTimeout(this.#later);
    this.#soon = this.#later = undefined;
    if (this.#waiting.length > 0) this.#run(this.#waiting.splice(0));
  }

  #run(group: Waiting<Context>[]): void {
    let resolvers: (() => void)[] = [];
    try {
      this.#commit((context) => {
        resolvers = group.map(({ apply }) => apply(context));
      });
    } catch (error) {
      if (group.length === 1) group[0]?.reject(error);
      else for (const waiting of group) this.#run([waiting]);
      return;
    }
    for (const resolve of resolvers) resolve();
  }
}
