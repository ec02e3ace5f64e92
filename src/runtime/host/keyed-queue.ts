/** Lets the messages for one journal take turns within this process, where racing would only waste appends. */
export class KeyedQueue {
  readonly #last = new Map<string, Promise<unknown>>();

  has(key: string): boolean {
    return this.#last.has(key);
  }

  take<T>(key: string, work: () => Promise<T>): Promise<T> {
    const turn = this.#last.get(key)?.then(work) ?? work();
    const leave = () => {
      if (this.#last.get(key) === over) this.#last.delete(key);
    };
    const over: Promise<unknown> = turn.then(leave, leave);
    this.#last.set(key, over);
    return turn;
  }
}
