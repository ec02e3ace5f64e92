/** Loads code at its first use, so that a command starts without the parts that it does not need. */

/** The function that `load` resolves to, as one that can be called at once. */
export function lazy<Args extends unknown[], Result>(load: () => Promise<(...args: Args) => Result>) {
  let loaded: ReturnType<typeof load> | undefined;
  return async (...args: Args): Promise<Awaited<Result>> => {
    loaded ??= load();
    return await (await loaded)(...args);
  };
}
