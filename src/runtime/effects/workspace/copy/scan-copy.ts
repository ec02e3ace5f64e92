/** Sorts what is in a working copy into the task's files, scratch, and what no copy may keep. */
import { chmodSync, type Stats } from 'node:fs';
import { RefusedError } from '../../../../protocol/errors.ts';
import { clip } from '../../../../protocol/text.ts';
import { yieldIfDue } from '../../../common/yield.ts';
import { isStorable, listFolder } from '../disk.ts';
import type { IgnoreRules } from '../ignores.ts';
import type { PathRules } from '../path-rules.ts';
import { childPath, lstatIfExists, parentsOf, toFsPath } from '../paths.ts';
import type { Changes } from './changes.ts';
import type { FileIndex } from './file-index.ts';

/** The system's limit on a whole path, less room for the copy to be moved. */
const MAX_PATH_BYTES = (process.platform === 'darwin' ? 1024 : 4096) - 16;

/** What is on disk now, by path. Undefined: no file is. */
export type DiskState = Map<string, Stats | undefined>;

export interface ScanRequest {
  root: string;
  rules: PathRules;
  ignores: IgnoreRules;
  index: FileIndex;
  /** Put there for commands to read, so never among the task's files, whatever the ignore rules now say. */
  placed: ReadonlySet<string>;
  /** Without it, everything is looked at. */
  changes: Changes | undefined;
}

export interface CopyScan {
  /** The files that may differ from the tree. */
  files: DiskState;
  /** The outermost paths that are ignored, shared or placed. */
  scratch: string[];
  /** Those, and all else that has no place in a tree, with the folders that hold nothing else. */
  dropped: string[];
}

/** A tree knows no other permissions, and a command may have taken the owner's away. */
function restorePermissions(root: string, path: string, stats: Stats): void {
  const needed = stats.isDirectory() ? 0o700 : 0o600;
  if (!stats.isSymbolicLink() && (stats.mode & needed) !== needed) chmodSync(toFsPath(root, path), stats.mode | needed);
}

/** Reads no content, and follows no link. */
export async function scanCopy({ root, rules, index, placed, changes, ...request }: ScanRequest): Promise<CopyScan> {
  const found: CopyScan = { files: new Map(), scratch: [], dropped: [] };
  const unchanged = new Set<string>();
  const maxBytes = MAX_PATH_BYTES - Buffer.byteLength(root);

  /** Says whether the folder holds any of the task's files. In a folder that `isSame`, only `changes` can differ. */
  async function visit(folder: string, stats: Stats | undefined, above: IgnoreRules, isInSame: boolean) {
    const ignores = above.inside(root, folder);
    const rulesFile = childPath(folder, '.gitignore');
    const hasNewRules =
      changes?.paths.has(rulesFile) || (index.files.has(rulesFile) && !lstatIfExists(root, rulesFile));
    const isSame = isInSame && !hasNewRules && changes?.inodes.get(folder) === stats?.ino;
    let holdsFiles = false;
    for (const path of listFolder(root, folder)) {
      if (isSame && !changes?.paths.has(path) && (index.files.has(path) || index.folders.has(path))) {
        unchanged.add(path);
        holdsFiles = true;
      } else if (await sort(path, ignores, isSame)) holdsFiles = true;
      else found.dropped.push(path);
    }
    return holdsFiles;
  }

  async function sort(path: string, ignores: IgnoreRules, isInSame: boolean): Promise<boolean> {
    await yieldIfDue();
    if (Buffer.byteLength(path) > maxBytes)
      throw new RefusedError(`A path is longer than the system allows: ${JSON.stringify(clip(path, 100))}`);
    const stats = lstatIfExists(root, path);
    if (!stats || !(stats.isDirectory() || isStorable(stats))) return false;
    restorePermissions(root, path, stats);
    const isFolder = stats.isDirectory();
    const isKnown = isFolder ? index.folders.has(path) : index.files.has(path);
    const isOut = () =>
      placed.has(path) || rules.excludes(path) || rules.matchesShare(path) || ignores.has(path, isFolder);
    if (!isKnown && isOut()) {
      const isInTheWay = index.files.has(path) || index.folders.has(path);
      if (!isInTheWay && !rules.isInternal(path)) found.scratch.push(path);
      return false;
    }
    if (isFolder) return visit(path, stats, ignores, isInSame);
    found.files.set(path, stats);
    return true;
  }

  await visit('', lstatIfExists(root, ''), request.ignores, changes !== undefined);
  const isUnchanged = new Map<string, boolean>();
  for (const path of index.files.keys()) {
    const folder = path.slice(0, path.lastIndexOf('/') + 1);
    const isInUnchanged = isUnchanged.get(folder) ?? parentsOf(path).some((parent) => unchanged.has(parent));
    isUnchanged.set(folder, isInUnchanged);
    if (!isInUnchanged && !unchanged.has(path) && !found.files.has(path)) found.files.set(path, undefined);
  }
  return found;
}
