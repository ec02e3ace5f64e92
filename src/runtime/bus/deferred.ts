/** A promise that is settled from outside, as `Promise.withResolvers` gives from Node 22. */
export class Deferred {
  resolve: () => void = () => {};
  reject: (error: unknown) => void = () => {};
  readonly promise = new Promise<void>((resolve, reject) => {
    this.resolve = resolve;
    this.reject = reject;
  });
  /** Resolves when `promise` resolves or rejects. */
  readonly settled = this.promise.catch(() => {});
}
