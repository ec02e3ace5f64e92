/** Resolves a path that a role gives, following links, and checks that the role may access it. */

import { readlinkSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { RefusedError } from '../../../../protocol/errors.ts';
import { clip } from '../../../../protocol/text.ts';
import { listFolder } from '../disk.ts';
import { childPath, lstatIfExists, pathInside, toFsPath, withParents } from '../paths.ts';
import type { SharedPath } from '../shared.ts';
import { spellingsIn } from '../spelling.ts';
import type { FileAccess, ResolvedPath } from '../workspace.ts';
import type { WorkingCopy } from './copy.ts';

const MAX_LINK_HOPS = 40;
const MAX_PATH_BYTES = 2048;
const MAX_NAME_BYTES = 255;

const pathRefused = (given: string, why: string) => new RefusedError(`${JSON.stringify(clip(given, 200))} ${why}`);

/** An accent can be stored apart from its letter, as macOS does. Either spelling means the file that is there. */
function storedName(root: string, folder: string, name: string): string {
  const isAmbiguous = name.normalize('NFC') !== name.normalize('NFD') && !lstatIfExists(root, childPath(folder, name));
  if (!isAmbiguous || !lstatIfExists(root, folder)?.isDirectory()) return name;
  const names = listFolder(root, folder).map((path) => path.slice(path.lastIndexOf('/') + 1));
  return names.find((other) => other.normalize() === name.normalize()) ?? name;
}

const isWithin = (path: string, shared: SharedPath) => `${path}/`.startsWith(`${shared.path}/`);

function sharedRootOf({ extras, index, source: { rules } }: WorkingCopy, path: string): string | undefined {
  const installed = extras.installed.find((each) => isWithin(path, each) && !index.folders.has(each.path));
  return installed?.root ?? (rules.shares(path) ? rules.root : undefined);
}

/** The path with no link left in it, but for the last name unless `follow`. Throws if it leaves the task's files. */
export function resolveInCopy(copy: WorkingCopy, given: string, follow: boolean): string {
  const { rules } = copy.source;
  const outside = () =>
    pathRefused(given, "leads outside the task's files. Give a path relative to the project's root.");
  const isTooLong = (text: string, limit: number) => Buffer.byteLength(text) > limit;
  if (given.includes('\0') || !given.isWellFormed()) throw pathRefused(given, 'has a character that no path can hold.');
  if (isTooLong(given, MAX_PATH_BYTES) || given.split('/').some((name) => isTooLong(name, MAX_NAME_BYTES))) {
    throw pathRefused(given, 'is too long for a path.');
  }
  let done: string[] = [];
  const pending: string[] = [];
  function pushSegments(path: string): void {
    // Commands print absolute paths, under whichever of these they saw the files at.
    const inside = isAbsolute(path)
      ? (pathInside(copy.folder, path) ?? pathInside(rules.root, path) ?? pathInside(rules.path, path))
      : path;
    if (inside === undefined) throw outside();
    if (isAbsolute(path)) done = [];
    pending.unshift(...inside.split('/').filter((name) => name !== '' && name !== '.'));
  }

  pushSegments(given);
  let links = 0;
  for (let name = pending.shift(); name !== undefined; name = pending.shift()) {
    if (name === '..') {
      if (done.pop() === undefined) throw outside();
      continue;
    }
    name = storedName(copy.folder, done.join('/'), name);
    const path = [...done, name].join('/');
    const root = sharedRootOf(copy, path) ?? copy.folder;
    // The user may keep a shared folder anywhere, behind a link.
    const isShareItself = root === rules.root && !rules.shares(done.join('/'));
    if (!isShareItself && (follow || pending.length > 0) && lstatIfExists(root, path)?.isSymbolicLink()) {
      if (++links > MAX_LINK_HOPS) throw pathRefused(given, 'leads through a circle of links.');
      pushSegments(readlinkSync(toFsPath(root, path), 'utf8'));
    } else done.push(name);
  }
  return done.join('/');
}

export async function locate(copy: WorkingCopy, given: string, access: FileAccess): Promise<ResolvedPath> {
  const { rules } = copy.source;
  const path = resolveInCopy(copy, given, access !== 'delete');
  if (path !== '' && withParents(path).some((part) => rules.excludes(part))) {
    throw pathRefused(
      given,
      "is kept out of a task's files, as are all of .env*, .git, hidden tests and the data folder.",
    );
  }
  // A path that only looks shared could pass through any link in the user's folder.
  const root = sharedRootOf(copy, path);
  const isShared = root !== undefined && (await copy.extras.shared()).some((each) => isWithin(path, each));
  const file = `${isShared ? root : copy.folder}/${path}`;
  // A file tool's result depends on the tree alone, so it sees no scratch.
  const isOwn =
    path === '' || isShared || copy.files.has(path) || copy.index.folders.has(path) || copy.touched.has(path);
  if (!isOwn && copy.extras.keepsScratch && lstatIfExists(copy.folder, path) && (await copy.ignores(path)))
    throw pathRefused(given, 'is ignored by git, so only commands can use it.');
  if (access === 'read') return { path, file, isShared };
  if (path === '') throw pathRefused(given, "is the project's root. Give the path of a file.");
  if (root !== undefined) throw pathRefused(given, 'is shared read-only, and cannot be changed.');
  if (rules.protects(path)) throw pathRefused(given, 'is protected: no role may change it.');
  if (access === 'write' && (await copy.ignores(path))) {
    throw pathRefused(given, 'is ignored by git, so it would not be kept. Use another path.');
  }
  // Writing `A.txt` and then deleting `a.txt` would otherwise leave neither, where case is ignored.
  const onDisk = spellingsIn(copy.folder)(path);
  if (onDisk !== path && lstatIfExists(copy.folder, path)) {
    throw pathRefused(
      given,
      `is ${JSON.stringify(onDisk)} here, where case is ignored. Use that name. To rename it, delete it first.`,
    );
  }
  copy.touched.add(path);
  return { path, file, isShared };
}
