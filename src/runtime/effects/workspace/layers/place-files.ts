/** Puts private copies of ignored files in a working copy. A command may change them, and the originals stay as they are. */
import { constants, copyFileSync, mkdirSync, readlinkSync, statSync, symlinkSync, utimesSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { yieldIfDue } from '../../../common/yield.ts';
import type { WorkingCopy } from '../copy/copy.ts';
import { listFolder, removePath } from '../disk.ts';
import { lstatIfExists, nonFolderAncestor, realPath, toFsPath } from '../paths.ts';

/** Whatever the copy has at a path stays. Without `modified`, each file keeps its time. */
export async function placeFiles(copy: WorkingCopy, root: string, paths: string[], modified?: Date): Promise<void> {
  async function place(path: string, isInPlaced: boolean): Promise<void> {
    const [stats, existing] = [lstatIfExists(root, path), lstatIfExists(copy.folder, path)];
    if (copy.files.has(path) || (copy.index.folders.has(path) && !existing)) return;
    if (!stats || (existing && !(existing.isDirectory() && stats.isDirectory() && !copy.extras.placed.has(path))))
      return;
    if (!existing && !isInPlaced) copy.extras.placed.add(path);
    const [from, to] = [toFsPath(root, path), toFsPath(copy.folder, path)];
    if (stats.isSymbolicLink()) symlinkSync(readlinkSync(from, 'buffer'), to);
    else if (stats.isFile()) {
      copyFileSync(from, to, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
      utimesSync(to, stats.atime, modified ?? stats.mtime);
    } else if (stats.isDirectory()) {
      if (!existing) mkdirSync(to);
      for (const inner of listFolder(root, path)) if (!inner.endsWith('/.git')) await place(inner, !existing);
    }
    await yieldIfDue();
  }
  for (const path of paths) {
    if (nonFolderAncestor(copy.folder, path)) continue;
    mkdirSync(dirname(join(copy.folder, path)), { recursive: true });
    await place(path, false);
  }
}

/** The files that `workspace.include` names. One that the user keeps elsewhere, behind a link, is copied from there. */
export async function placeIncluded(copy: WorkingCopy): Promise<void> {
  const { root } = copy.source.rules;
  for (const path of (await copy.source.uncopied()).included) {
    const isLink = lstatIfExists(root, path)?.isSymbolicLink();
    const target = isLink ? realPath(join(root, path)) : undefined;
    if (copy.files.has(path) || copy.extras.installed.some((each) => path.startsWith(`${each.path}/`))) continue;
    const isFree = !nonFolderAncestor(copy.folder, path) && !lstatIfExists(copy.folder, path);
    if (target && isFree && lstatIfExists(target, '')?.isFile()) {
      mkdirSync(dirname(join(copy.folder, path)), { recursive: true });
      copyFileSync(target, join(copy.folder, path), constants.COPYFILE_EXCL);
      copy.extras.placed.add(path);
    } else await placeFiles(copy, root, [path]);
  }
}

/** Whatever is in the way goes, links too, since a role chose where those lead. */
export async function placeOver(copy: WorkingCopy, root: string, folder = ''): Promise<void> {
  for (const path of listFolder(root, folder)) {
    const [from, to] = [toFsPath(root, path), toFsPath(copy.folder, path)];
    const isFolder = statSync(from).isDirectory();
    if (!isFolder || !lstatIfExists(copy.folder, path)?.isDirectory()) await removePath(copy.folder, path);
    if (!isFolder) copyFileSync(from, to, constants.COPYFILE_EXCL);
    else {
      mkdirSync(to, { recursive: true });
      await placeOver(copy, root, path);
    }
  }
}
