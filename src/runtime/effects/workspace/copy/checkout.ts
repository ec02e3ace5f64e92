/** Wraps a working copy as a `Checkout`, which runs one operation at a time. */
import { setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import type { Checkout, Command, CommandResult, Preparation } from '../workspace.ts';
import type { WorkingCopy } from './copy.ts';
import { locate, resolveInCopy } from './locate.ts';

/** Runs the commands of one checkout. */
export interface CommandSession {
  prepare(command: Preparation): Promise<unknown>;
  exec(command: Command): Promise<CommandResult>;
  close(): Promise<void>;
}

export function createCheckout(
  copy: WorkingCopy,
  commands: CommandSession,
  returnToPool: () => Promise<void>,
): Checkout {
  const queue = pLimit(1);
  const released = new AbortController();
  setMaxListeners(0, released.signal);
  const { folder } = copy;
  /** Once a caller has read `folder`, any file in it may change at any time. */
  let isExposed = false;
  let releasing: Promise<void> | undefined;

  function serially<T>(work: () => Promise<T>): Promise<T> {
    return queue(() => {
      released.signal.throwIfAborted();
      copy.dirty ||= isExposed;
      return work();
    });
  }

  const untilReleased = <T extends Preparation>(command: T): T => ({
    ...command,
    signal: AbortSignal.any([command.signal, released.signal]),
  });

  /** Each path and its link target. Undefined if one cannot be resolved. */
  function withLinkTargets(paths: string[]): string[] | undefined {
    try {
      return paths.flatMap((path) => [resolveInCopy(copy, path, false), resolveInCopy(copy, path, true)]);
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
    locate: (path, access) => serially(() => locate(copy, path, access)),
    prepare: (command) => serially(async () => void (await commands.prepare(untilReleased(command)))),
    exec: (command) => serially(() => commands.exec(untilReleased(command))),
    commit: (paths) => serially(() => copy.commit(paths && withLinkTargets(paths))),
    peek: () => copy.peek(),
    rollback: () => serially(() => copy.rollback()),
    release() {
      released.abort(new Error("The task's files were released."));
      releasing ??= queue(() => {
        copy.dirty ||= isExposed;
        return commands.close().finally(returnToPool);
      });
      return releasing;
    },
  };
}
