/**
 * The private git repository: loose objects, named by their content, as a cache of the bus's blobs. Objects are
 * written here and not by git, so that no configuration or attribute can change a byte and an edit starts no process.
 */
import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, statSync, utimesSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { deflate, deflateSync, inflate, inflateSync } from 'node:zlib';
import pLimit from 'p-limit';
import { BOUNDS } from '../../../../protocol/bounds.ts';
import { RefusedError } from '../../../../protocol/errors.ts';
import { clip } from '../../../../protocol/text.ts';
import type { Bus, Kept } from '../../../bus/bus.ts';
import { writeWhole } from '../../../common/files.ts';
import { unlessMissing } from '../../../common/system-errors.ts';
import { yieldIfDue } from '../../../common/yield.ts';
import { type GitExit, git } from './git.ts';

export type Blobs = Pick<Bus, 'putBlob' | 'getBlob'>;
type ObjectKind = 'blob' | 'tree';

const MAX_PARALLEL_TRANSFERS = 32;
/** Larger content is compressed off the main thread. */
const MAX_SYNC_BYTES = 512 * 1024;
const INFLATE_OPTIONS = { maxOutputLength: BOUNDS.workspaceFileBytes + 32 };
const REPOSITORY_FILES = {
  HEAD: 'ref: refs/heads/main\n',
  config: '[core]\n\tbare = true\n\tquotePath = false\n',
  'refs/.keep': '',
  // The data folder is often inside the user's own repository.
  '../.gitignore': '*\n',
};
const NO_USER_SETTINGS = { GIT_CONFIG_NOSYSTEM: '1', GIT_ATTR_NOSYSTEM: '1', LC_ALL: 'C' };

const objectHeader = (kind: ObjectKind, content: Buffer) => Buffer.from(`${kind} ${content.length}\0`);

export function hashObject(kind: ObjectKind, content: Buffer): string {
  return createHash('sha1').update(objectHeader(kind, content)).update(content).digest('hex');
}

/** The object with its header, or undefined if the bytes are not what the hash names. */
async function inflateAndVerify(hash: string, packed: Uint8Array): Promise<Buffer | undefined> {
  try {
    const raw =
      packed.length < MAX_SYNC_BYTES
        ? inflateSync(packed, INFLATE_OPTIONS)
        : await promisify(inflate)(packed, INFLATE_OPTIONS);
    return createHash('sha1').update(raw).digest('hex') === hash ? raw : undefined;
  } catch {
    return undefined;
  }
}

export class ObjectStore {
  readonly #transfers = pLimit(MAX_PARALLEL_TRANSFERS);
  #prepared = false;

  constructor(
    private readonly folder: string,
    private readonly blobs: Blobs,
  ) {}

  async write(kind: ObjectKind, content: Buffer): Promise<string> {
    const hash = hashObject(kind, content);
    const file = this.#objectPath(hash);
    // A power cut can leave an empty file under the right name.
    if (statSync(file, { throwIfNoEntry: false })?.size) {
      utimesSync(file, new Date(), new Date());
      return hash;
    }
    const raw = Buffer.concat([objectHeader(kind, content), content]);
    // A tree is mostly hashes, which do not compress.
    const options = { level: kind === 'tree' ? 0 : 1 };
    this.#save(file, raw.length < MAX_SYNC_BYTES ? deflateSync(raw, options) : await promisify(deflate)(raw, options));
    return hash;
  }

  async read(kind: ObjectKind, hash: string): Promise<Buffer> {
    const { raw } = await this.#load(hash);
    if (raw.toString('latin1', 0, 4) !== kind) throw new RefusedError(`The stored object ${hash} is not a ${kind}.`);
    return raw.subarray(raw.indexOf(0) + 1);
  }

  /** Fetches the objects that this machine lacks. */
  async fetch(hashes: Iterable<string>): Promise<void> {
    await this.#forEachInParallel(
      hashes,
      (hash) => statSync(this.#objectPath(hash), { throwIfNoEntry: false })?.size || this.#load(hash),
    );
  }

  async publish(hashes: Iterable<string>): Promise<void> {
    await this.#forEachInParallel(hashes, async (hash) => this.blobs.putBlob(hash, (await this.#load(hash)).packed));
  }

  async isPublished(hash: string): Promise<boolean> {
    return (await this.blobs.getBlob(hash)) !== undefined;
  }

  async sweep(before: number, keep: Kept): Promise<void> {
    const root = join(this.folder, 'objects');
    for (const prefix of await readdir(root).catch(() => [])) {
      for (const rest of await readdir(join(root, prefix))) {
        const file = join(root, prefix, rest);
        const stats = statSync(file, { throwIfNoEntry: false });
        if (stats && stats.mtimeMs < before && !keep.has(prefix + rest)) rmSync(file, { force: true });
        await yieldIfDue();
      }
    }
  }

  /** Runs git on this repository, with none of the user's settings. */
  git(args: string[]): Promise<GitExit> {
    this.prepare();
    return git(args, this.folder, { ...NO_USER_SETTINGS, GIT_DIR: this.folder });
  }

  /** Makes the repository, if this is its first use. */
  prepare(): void {
    if (this.#prepared) return;
    this.#prepared = true;
    mkdirSync(join(this.folder, 'objects'), { recursive: true, mode: 0o700 });
    for (const [name, content] of Object.entries(REPOSITORY_FILES))
      this.#save(join(this.folder, name), Buffer.from(content));
  }

  async #forEachInParallel(hashes: Iterable<string>, work: (hash: string) => unknown): Promise<void> {
    const queue = [...new Set(hashes)];
    const drain = async () => {
      try {
        for (let hash = queue.pop(); hash; hash = queue.pop()) {
          await work(hash);
          await yieldIfDue();
        }
      } finally {
        // One failure stops the others.
        queue.length = 0;
      }
    };
    const drains = Array.from({ length: Math.min(MAX_PARALLEL_TRANSFERS, queue.length) }, drain);
    await Promise.allSettled(drains);
    await Promise.all(drains);
  }

  #objectPath(hash: string): string {
    if (!/^[0-9a-f]{40}$/.test(hash)) throw new RefusedError(`"${clip(hash, 60)}" is not the id of a task's files.`);
    return `${this.folder}/objects/${hash.slice(0, 2)}/${hash.slice(2)}`;
  }

  /** From the disk, or from the bus if the disk's copy is missing or damaged. */
  async #load(hash: string): Promise<{ packed: Uint8Array; raw: Buffer }> {
    const file = this.#objectPath(hash);
    const local = unlessMissing(() => readFileSync(file));
    const known = local && (await inflateAndVerify(hash, local));
    if (known) return { packed: local, raw: known };
    if (local) rmSync(file, { force: true });
    const packed = await this.#transfers(() => this.blobs.getBlob(hash));
    if (!packed) {
      throw new RefusedError(
        `Part of the task's files (${hash}) is not on the bus. The task was pruned, or it ran on another bus.`,
      );
    }
    const raw = await inflateAndVerify(hash, packed);
    if (!raw) throw new RefusedError(`Part of the task's files (${hash}) is damaged on the bus: its hash differs.`);
    this.#save(file, packed);
    return { packed, raw };
  }

  /** Other processes see the whole file or none. It is not flushed, since the bus holds the durable copy. */
  #save(file: string, bytes: Uint8Array): void {
    this.prepare();
    writeWhole(file, bytes);
  }
}
