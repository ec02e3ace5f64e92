/** Reading, comparing and editing git trees. Each costs what the difference does, not what the workspace does. */
import { LRUCache } from 'lru-cache';
import { BOUNDS } from '../../../../protocol/bounds.ts';
import { RefusedError } from '../../../../protocol/errors.ts';
import { yieldIfDue } from '../../../common/yield.ts';
import { isExcludedName } from '../path-rules.ts';
import { childPath, decodeFileName, encodeFileName } from '../paths.ts';
import type { ObjectStore } from './objects.ts';

/** A git tree's id. Whoever is handed one can fetch its content from the bus. */
export type Tree = string;

export const GIT_MODE = { file: '100644', executable: '100755', link: '120000', folder: '40000' } as const;
const GIT_MODES: readonly string[] = Object.values(GIT_MODE);

export interface TreeEntry {
  mode: string;
  hash: string;
}

/** By path. Undefined deletes the file. */
export type FileEdits = ReadonlyMap<string, TreeEntry | undefined>;

export interface FileChange {
  path: string;
  before: TreeEntry | undefined;
  after: TreeEntry | undefined;
}

/** `order` is the name as git sorts it, and `row` the entry as git stores it; both hold a byte per character. */
type EncodedEntry = TreeEntry & { order: string; row: string };
type Listing = ReadonlyMap<string, EncodedEntry>;

const HASH_BYTES = 20;
const MAX_CACHED_ENTRIES = 100_000;
/** A few small trees that name each other can describe billions of files. */
const MAX_DIFFERENCES = 4 * BOUNDS.workspaceFiles;

export const sameEntry = (a: TreeEntry | undefined, b: TreeEntry | undefined) =>
  a?.hash === b?.hash && a?.mode === b?.mode;
const asFile = (entry: TreeEntry | undefined) => (entry?.mode === GIT_MODE.folder ? undefined : entry);
const asTree = (entry: TreeEntry | undefined) => (entry?.mode === GIT_MODE.folder ? entry.hash : undefined);

function encodeEntry(name: string, { mode, hash }: TreeEntry): EncodedEntry {
  const bytes = encodeFileName(name).toString('latin1');
  const row = `${mode} ${bytes}\0${Buffer.from(hash, 'hex').toString('latin1')}`;
  return { mode, hash, row, order: mode === GIT_MODE.folder ? `${bytes}/` : bytes };
}

/** A tree may come from anyone who can write to the bus, so no name in it is trusted. */
function parseTree(tree: Tree, content: Buffer): Listing {
  const listing = new Map<string, EncodedEntry>();
  for (let start = 0; start < content.length; ) {
    const space = content.indexOf(' ', start);
    const zero = content.indexOf(0, start);
    const mode = content.toString('latin1', start, space);
    const name = decodeFileName(content.subarray(space + 1, zero));
    start = zero + 1 + HASH_BYTES;
    const sound = zero > space && start <= content.length && GIT_MODES.includes(mode) && !listing.has(name);
    if (!sound || /^\.{0,2}$|\//.test(name) || isExcludedName(name)) {
      throw new RefusedError(`The tree ${tree} has an entry that no workspace may hold: ${JSON.stringify(name)}.`);
    }
    listing.set(name, encodeEntry(name, { mode, hash: content.toString('hex', zero + 1, start) }));
  }
  return listing;
}

export class TreeStore {
  readonly #listings = new LRUCache<Tree, Listing>({
    maxSize: MAX_CACHED_ENTRIES,
    sizeCalculation: (listing) => listing.size + 1,
  });

  constructor(readonly objects: ObjectStore) {}

  /** What is at the path: a file, a link or a folder. */
  async entry(tree: Tree, path: string): Promise<TreeEntry | undefined> {
    let entry: TreeEntry | undefined = { mode: GIT_MODE.folder, hash: tree };
    for (const name of path.split('/')) entry = (await this.#list(asTree(entry))).get(name);
    return entry;
  }

  async file(tree: Tree, path: string): Promise<TreeEntry | undefined> {
    return asFile(await this.entry(tree, path));
  }

  /** The files that differ, sorted, and the objects of `to` that hold the difference. Without `from`: all of them. */
  async compare(from: Tree | undefined, to: Tree): Promise<{ changes: FileChange[]; objects: Set<string> }> {
    const changes: FileChange[] = [];
    const objects = new Set<string>();
    let differences = 0;
    const visit = async (folder: string, left: Tree | undefined, right: Tree | undefined): Promise<void> => {
      if (left === right) return;
      if (right) objects.add(right);
      const [old, now] = await Promise.all([this.#list(left), this.#list(right)]);
      await yieldIfDue();
      const below: Promise<void>[] = [];
      const differ = (name: string, was: TreeEntry | undefined, is: TreeEntry | undefined) => {
        const [path, before, after] = [childPath(folder, name), asFile(was), asFile(is)];
        differences++;
        if (before || after) changes.push({ path, before, after });
        if (after) objects.add(after.hash);
        if (asTree(was) !== asTree(is)) below.push(visit(path, asTree(was), asTree(is)));
      };
      if (differences > MAX_DIFFERENCES) throw new RefusedError(`The tree ${to} has more files than a workspace may.`);
      for (const [name, entry] of now) if (!sameEntry(old.get(name), entry)) differ(name, old.get(name), entry);
      for (const [name, entry] of old) if (!now.has(name)) differ(name, entry, undefined);
      await Promise.all(below);
    };
    await visit('', from, to);
    return { changes: changes.sort((a, b) => (a.path < b.path ? -1 : 1)), objects };
  }

  /** The tree with the edits made. Its new objects are on this machine only, until published. */
  async edit(tree: Tree | undefined, edits: FileEdits): Promise<Tree> {
    return (await this.#edit(tree, edits)) ?? this.objects.write('tree', Buffer.alloc(0));
  }

  /** Puts on the bus what `to` holds beyond `from`, which must be there already. */
  async publish(from: Tree | undefined, to: Tree): Promise<void> {
    const { objects } = await this.compare(from, to);
    if (!objects.delete(to)) return;
    // The root goes last, so that whoever finds it finds the rest.
    await this.objects.publish(objects);
    await this.objects.publish([to]);
  }

  /** Undefined for a folder that is left empty. */
  async #edit(tree: Tree | undefined, edits: FileEdits): Promise<Tree | undefined> {
    const listing = new Map(await this.#list(tree));
    const below = new Map<string, Map<string, TreeEntry | undefined>>();
    for (const [path, entry] of edits) {
      const slash = path.indexOf('/');
      const name = path.slice(0, slash);
      if (slash > 0) below.set(name, (below.get(name) ?? new Map()).set(path.slice(slash + 1), entry));
      else if (entry) listing.set(path, encodeEntry(path, entry));
      else if (asFile(listing.get(path))) listing.delete(path);
    }
    for (const [name, inner] of below) {
      const hash = await this.#edit(asTree(listing.get(name)), inner);
      if (hash) listing.set(name, encodeEntry(name, { mode: GIT_MODE.folder, hash }));
      else if (asTree(listing.get(name))) listing.delete(name);
    }
    if (listing.size === 0) return undefined;
    await yieldIfDue();
    const rows = [...listing.values()].sort((a, b) => (a.order < b.order ? -1 : 1)).map(({ row }) => row);
    const hash = await this.objects.write('tree', Buffer.from(rows.join(''), 'latin1'));
    this.#listings.set(hash, listing);
    return hash;
  }

  async #list(tree: Tree | undefined): Promise<Listing> {
    if (tree === undefined) return new Map();
    const known = this.#listings.get(tree);
    if (known) return known;
    const listing = parseTree(tree, await this.objects.read('tree', tree));
    this.#listings.set(tree, listing);
    return listing;
  }
}
