/** This process's copies. A released one waits to be reused, and those of dead processes are deleted. */
import { createHash, randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readlinkSync, renameSync } from 'node:fs';
import { readdir, utimes } from 'node:fs/promises';
import { hostname } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { hasCode } from '../../../common/system-errors.ts';
import { remove } from '../disk.ts';
import { realPath, statOf } from '../paths.ts';
import type { Source } from '../source.ts';
import type { Trees } from '../store/trees.ts';
import type { Tree } from '../workspace.ts';
import { Copy } from './copy.ts';

const MOST_IDLE = 8;
const HEARTBEAT_MS = 10 * 60_000;
const ABANDONED_MS = 24 * 3_600_000;

/** Names the set of processes whose ids mean what they mean here. Containers that share a folder have their own. */
function processSpace(): string {
  const namespace = existsSync('/proc/self/ns/pid') ? readlinkSync('/proc/self/ns/pid') : '';
  return createHash('sha256').update(`${hostname()} ${namespace}`).digest('hex').slice(0, 8);
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return !hasCode(error, 'ESRCH');
  }
}

async function removeAbandoned(root: string): Promise<void> {
  const here = processSpace();
  for (const name of await readdir(root)) {
    const [space, pid] = name.split('-');
    const isSilent = Date.now() - (statOf(root, name)?.mtimeMs ?? 0) > ABANDONED_MS;
    // Another process may be deleting it too.
    if (space === here ? !isRunning(Number(pid)) : isSilent) await remove(root, name).catch(() => {});
  }
}

export class Pool {
  readonly #idle: Copy[] = [];
  #own: { folder: string; heartbeat: NodeJS.Timeout; cleaning: Promise<void> } | undefined;
  #names = 0;

  constructor(
    private readonly root: string,
    private readonly trees: Trees,
  ) {}

  /** A path that nothing has used, in a folder that goes when this process does. */
  newPath(): string {
    this.#own ??= this.#start();
    return join(this.#own.folder, String(this.#names++));
  }

  async take(tree: Tree, source: Source): Promise<Copy> {
    const fitting = this.#idle.filter((copy) => copy.source === source);
    const used = fitting.findLast((copy) => copy.tree === tree) ?? fitting.at(-1);
    if (used) {
      this.#idle.splice(this.#idle.indexOf(used), 1);
      // Its old tree may have been pruned. A new folder does not need it.
      const reused = await this.#fill(used, tree).catch(() => undefined);
      if (reused) return reused;
    }
    return this.#fill(new Copy(this.newPath(), source, this.trees), tree);
  }

  async give(copy: Copy): Promise<void> {
    if (!this.#own) return;
    // A tool that outlived its call still knows the old path, and must not write into the next task's files.
    const home = this.newPath();
    renameSync(copy.home, home);
    copy.home = home;
    this.#idle.push(copy);
    const surplus = this.#idle.length > MOST_IDLE ? this.#idle.shift() : undefined;
    if (surplus) await remove(surplus.home, '');
  }

  async close(): Promise<void> {
    const own = this.#own;
    if (!own) return;
    this.#own = undefined;
    this.#idle.length = 0;
    clearInterval(own.heartbeat);
    await Promise.all([own.cleaning, remove(dirname(own.folder), basename(own.folder))]);
  }

  async #fill(copy: Copy, tree: Tree): Promise<Copy> {
    try {
      await copy.switchTo(tree);
      return copy;
    } catch (error) {
      await remove(copy.home, '');
      throw error;
    }
  }

  #start() {
    this.trees.objects.prepare();
    const folder = join(realPath(this.root), `${processSpace()}-${process.pid}-${randomBytes(3).toString('hex')}`);
    mkdirSync(folder, { recursive: true });
    const beat = () => utimes(folder, new Date(), new Date()).catch(() => {});
    return {
      folder,
      heartbeat: setInterval(beat, HEARTBEAT_MS).unref(),
      cleaning: removeAbandoned(this.root).catch(() => {}),
    };
  }
}
