/** How a consumer ends. The first word stands. */
export class Ending {
  resolve: () => void = () => {};
  reject: (error: unknown) => void = () => {};
  readonly promise = new Promise<void>((resolve, reject) => {
    this.resolve = resolve;
    this.reject = reject;
  });
  /** Resolves however it ends. */
  readonly over = this.promise.catch(() => {});
}
