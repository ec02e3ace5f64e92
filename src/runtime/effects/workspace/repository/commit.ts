/** Makes a commit in the user's repository out of a task's files. It moves no branch, and uses an index of its own. */

import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { RefusedError } from '../../../../protocol/errors.ts';
import { encodeFileName, parentsOf } from '../paths.ts';
import { type FileChange, GIT_MODE, type TreeEntry, type TreeStore } from '../store/trees.ts';
import type { CommitContent } from '../workspace.ts';
import { type Repository, rowsOf } from './repository.ts';

const PARALLEL_FILES = 4;
const SUBMODULE_MODE = '160000';
/** For a machine on which git knows no name. */
const OUR_IDENTITY = { NAME: 'Loopwright', EMAIL: 'loopwright@localhost' };

async function changesOf(trees: TreeStore, content: CommitContent): Promise<FileChange[]> {
  if ('from' in content) return (await trees.compare(content.from, content.to)).changes;
  const change = async (path: string) => ({ path, before: undefined, after: await trees.file(content.to, path) });
  return pLimit(PARALLEL_FILES).map(content.paths, change);
}

async function entriesOf(repository: Repository, commit: string | null): Promise<Map<string, TreeEntry>> {
  const rows = commit === null ? [] : rowsOf(await repository.bytes(['ls-tree', '-r', '-z', commit]));
  return new Map(
    rows.map((row) => {
      const tab = row.indexOf('\t');
      const [mode = '', , hash = ''] = row.slice(0, tab).split(' ');
      return [row.slice(tab + 1), { mode, hash }];
    }),
  );
}

/**
 * Stores a file as `git add` would. The filters are chosen and run in the user's folder, so that neither a task's
 * `.gitattributes` nor its version of a filter's script has any say.
 */
async function storeFile(
  repository: Repository,
  trees: TreeStore,
  { path, before }: FileChange,
  after: TreeEntry,
  committed: TreeEntry | undefined,
): Promise<string> {
  // Git leaves the line ends of a file alone if it was committed with CRLF.
  const keepsCrlf =
    before && before.hash === committed?.hash && (await trees.objects.read('blob', before.hash)).includes('\r\n');
  const filters = after.mode === GIT_MODE.link || keepsCrlf ? '--no-filters' : `--path=${path.toWellFormed()}`;
  return repository.run(['hash-object', '-w', filters, '--stdin'], {
    stdin: await trees.objects.read('blob', after.hash),
  });
}

/** The executable bit on disk counts only if the task changed it, or if git trusts this file system's. */
function modeOf(
  { before }: FileChange,
  after: TreeEntry,
  committed: TreeEntry | undefined,
  trustsDisk: boolean,
): string {
  const isFromDisk = !trustsDisk && after.mode !== GIT_MODE.link && (before ?? after).mode === after.mode;
  if (!isFromDisk) return after.mode;
  return committed?.mode ?? GIT_MODE.file;
}

async function writeTree(repository: Repository, parent: string | null, rows: string[]): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), 'loopwright-index-'));
  const env = { GIT_INDEX_FILE: join(folder, 'index') };
  try {
    await repository.run(['read-tree', parent ?? '--empty'], { env });
    const stdin = Buffer.concat(rows.map((row) => encodeFileName(`${row}\0`)));
    await repository.run(['update-index', '-z', '--replace', '--index-info'], { env, stdin });
    return await repository.run(['write-tree'], { env });
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

async function identityOf(repository: Repository): Promise<Record<string, string>> {
  const env: Record<string, string> = {};
  for (const who of ['AUTHOR', 'COMMITTER'])
    if (!(await repository.ask('var', `GIT_${who}_IDENT`)))
      for (const [part, value] of Object.entries(OUR_IDENTITY)) env[`GIT_${who}_${part}`] = value;
  return env;
}

/** Gives the new commit, or `parent` if git sees no difference from it. */
export async function commitFiles(
  repository: Repository,
  trees: TreeStore,
  parent: string | null,
  content: CommitContent,
  message: string,
): Promise<string | null> {
  const changes = (await changesOf(trees, content)).map((change) => ({
    ...change,
    path: repository.prefix + change.path,
  }));
  if (changes.length === 0) return parent;
  const entries = await entriesOf(repository, parent);
  const submodule = changes
    .flatMap(({ path }) => parentsOf(path))
    .find((folder) => entries.get(folder)?.mode === SUBMODULE_MODE);
  if (submodule !== undefined) {
    throw new RefusedError(
      `The task changed files in the submodule ${submodule}, which a commit of this repository cannot hold. Apply it to your folder, and commit there.`,
    );
  }
  const trustsDisk = (await repository.ask('config', '--bool', 'core.fileMode')) !== 'false';
  const rows = await pLimit(PARALLEL_FILES).map(changes, async (change) => {
    const { path, after } = change;
    const committed = entries.get(path);
    if (!after) return committed ? [`0 ${committed.hash}\t${path}`] : [];
    const hash = await storeFile(repository, trees, change, after, committed);
    return [`${modeOf(change, after, committed, trustsDisk)} ${hash}\t${path}`];
  });
  const tree = await writeTree(repository, parent, rows.flat());
  if (parent !== null && tree === (await repository.run(['rev-parse', `${parent}^{tree}`]))) return parent;
  const signs = (await repository.ask('config', '--bool', 'commit.gpgSign')) === 'true';
  const args = ['commit-tree', ...(signs ? ['-S'] : []), ...(parent === null ? [] : ['-p', parent]), tree];
  return repository.run(args, { stdin: message, env: await identityOf(repository) });
}
