/** One holder's use of a copy, one operation at a time. */
import { setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import type { Checkout, Command, Exit } from '../workspace.ts';
import type { Copy } from './copy.ts';
import { locate, resolveIn } from './locate.ts';

interface Services {
  exec(copy: Copy, command: Command): Promise<Exit>;
  giveBack(copy: Copy): Promise<void>;
}

export function checkoutOf(copy: Copy, { exec, giveBack }: Services): Checkout {
  const queue = pLimit(1);
  const released = new AbortController();
  setMaxListeners(0, released.signal);
  const { folder } = copy;
  /** Whoever has been told the folder can change anything in it, at any time. */
  let isExposed = false;
  let releasing: Promise<void> | undefined;

  function inTurn<T>(work: () => Promise<T>): Promise<T> {
    return queue(() => {
      released.signal.throwIfAborted();
      copy.dirty ||= isExposed;
      return work();
    });
  }

  /** Each path itself and what it leads to. Undefined if one cannot be told. */
  function reachedBy(paths: string[]): string[] | undefined {
    try {
      return paths.flatMap((path) => [resolveIn(copy, path, false), resolveIn(copy, path, true)]);
    } catch {
      return undefined;
    }
  }

  return {
    get folder() {
      isExposed = true;
      return folder;
    },
    paths: () => [...copy.files.keys()].sort(),
    locate: (path, access) => inTurn(() => locate(copy, path, access)),
    exec: (command) =>
      inTurn(() => {
        copy.dirty = true;
        return exec(copy, { ...command, signal: AbortSignal.any([command.signal, released.signal]) });
      }),
    commit: (paths) => inTurn(() => copy.commit(paths && reachedBy(paths))),
    rollback: () => inTurn(() => copy.rollback()),
    release() {
      released.abort(new Error("The task's files were released."));
      releasing ??= queue(() => {
        copy.dirty ||= isExposed;
        return giveBack(copy);
      });
      return releasing;
    },
  };
}
