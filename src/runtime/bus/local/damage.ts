/**
 * Looks for damage in an LMDB file before it is mapped. LMDB trusts its file: it takes an empty one for new, and a page
 * that is missing or wrong kills the process by a signal. The offsets are those of `mdb.c` on a 64-bit machine.
 */
import { closeSync, fstatSync, ftruncateSync, openSync, readSync } from 'node:fs';
import { endianness } from 'node:os';
import { unlessMissing } from '../../common/system-errors.ts';

/** All of a small store, and the top of each table of a large one, in a few milliseconds. */
const PAGES_TO_CHECK = 1000;

const MAGIC = 0xbeefc0de;
const NO_PAGE = 2 ** 64;
const PAGE_OFFSETS = { number: 0, flags: 18, indexBytes: 20, body: 24 };
const PAGE_FLAGS = { branch: 1, leaf: 2, overflow: 4 };
const META_OFFSETS = {
  magic: 24,
  pageBytes: 48,
  freeTable: 48,
  mainTable: 96,
  lastPage: 144,
  transaction: 152,
  end: 160,
};
const NODE = { flags: 4, keyBytes: 6, key: 8 };
const NODE_FLAGS = { overflow: 1, table: 2 };
const TABLE_ROOT = 40;
const OVERFLOW_PAGES = 16;

const CUT = 'is cut short';
const JUNK = 'has been overwritten';

/** A page of a tree, or a run of pages that holds one large value. */
interface Extent {
  first: number;
  overflowPages?: number;
}

const numberAt = (bytes: Buffer, offset: number) => Number(bytes.readBigUInt64LE(offset));

function read(file: number, position: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafe(length);
  return bytes.subarray(0, readSync(file, bytes, 0, length, position));
}

function rootAt(bytes: Buffer, table: number): Extent[] {
  const first = numberAt(bytes, table + TABLE_ROOT);
  return first === NO_PAGE ? [] : [{ first }];
}

/** Throws a `RangeError` if the page's offsets point outside it. */
function childrenOf(page: Buffer): Extent[] {
  const isBranch = page.readUInt16LE(PAGE_OFFSETS.flags) & PAGE_FLAGS.branch;
  const children: Extent[] = [];
  for (let index = 0; index < page.readUInt16LE(PAGE_OFFSETS.indexBytes); index += 2) {
    const node = PAGE_OFFSETS.body + page.readUInt16LE(PAGE_OFFSETS.body + index);
    const flags = page.readUInt16LE(node + NODE.flags);
    const keyBytes = page.readUInt16LE(node + NODE.keyBytes);
    const data = node + NODE.key + keyBytes;
    if (isBranch) children.push({ first: page.readUIntLE(node, 6) });
    else if (flags & NODE_FLAGS.table) children.push(...rootAt(page, data));
    else if (flags & NODE_FLAGS.overflow) {
      children.push({ first: numberAt(page, data), overflowPages: numberAt(page, data + OVERFLOW_PAGES) });
    } else if (data + page.readUInt32LE(node) > page.length) throw new RangeError('a value ends outside its page');
  }
  return children;
}

/** Checks up to `limit` of the pages in use, nearest to the roots first. */
function damageInPages(file: number, meta: Buffer, fileBytes: number, limit: number): string | undefined {
  const pageBytes = meta.readUInt32LE(META_OFFSETS.pageBytes);
  const extents = [...rootAt(meta, META_OFFSETS.freeTable), ...rootAt(meta, META_OFFSETS.mainTable)];
  const seen = new Set<number>();
  for (const { first, overflowPages } of extents) {
    if (seen.size === limit) break;
    if (seen.has(first) || first > numberAt(meta, META_OFFSETS.lastPage)) return JUNK;
    if ((first + (overflowPages ?? 1)) * pageBytes > fileBytes) return CUT;
    seen.add(first);
    const page = read(file, first * pageBytes, overflowPages ? PAGE_OFFSETS.body : pageBytes);
    const kinds = overflowPages ? PAGE_FLAGS.overflow : PAGE_FLAGS.branch | PAGE_FLAGS.leaf;
    if (numberAt(page, PAGE_OFFSETS.number) !== first || !(page.readUInt16LE(PAGE_OFFSETS.flags) & kinds)) return JUNK;
    if (!overflowPages) extents.push(...childrenOf(page));
  }
  return undefined;
}

function damageInFile(file: number): string | undefined {
  const { size } = fstatSync(file);
  if (size === 0) return 'is empty';
  if (!process.arch.includes('64') || endianness() !== 'LE') return undefined;
  const first = read(file, 0, META_OFFSETS.end);
  if (first.readUInt32LE(META_OFFSETS.magic) !== MAGIC) return JUNK;
  const pageBytes = first.readUInt32LE(META_OFFSETS.pageBytes);
  if (size < 2 * pageBytes) return CUT;
  const second = read(file, pageBytes, META_OFFSETS.end);
  if (pageBytes < META_OFFSETS.end || second.readUInt32LE(META_OFFSETS.magic) !== MAGIC) return JUNK;
  const meta = numberAt(second, META_OFFSETS.transaction) > numberAt(first, META_OFFSETS.transaction) ? second : first;

  // A sound file is short too if a commit freed its last pages and so never wrote them. Only a look at every page in
  // use tells the two apart. The sound one is then extended, to spare the next process that look.
  const fullBytes = (numberAt(meta, META_OFFSETS.lastPage) + 1) * pageBytes;
  const damage = damageInPages(file, meta, size, size < fullBytes ? Infinity : PAGES_TO_CHECK);
  if (!damage && size < fullBytes) ftruncateSync(file, fullBytes);
  return damage;
}

/** What is wrong with the file, as words to follow its name. No process may commit to it meanwhile. */
export function damageTo(path: string): string | undefined {
  const file = unlessMissing(() => openSync(path, 'r+'));
  if (file === undefined) return 'is missing';
  try {
    return damageInFile(file);
  } catch (error) {
    if (error instanceof RangeError) return JUNK;
    throw error;
  } finally {
    closeSync(file);
  }
}
