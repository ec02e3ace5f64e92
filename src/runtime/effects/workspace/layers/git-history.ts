/** Packs the history of one commit of the user's repository, with its tags and nothing else, once for a machine. */

import { linkSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { RefusedError } from '../../../../protocol/errors.ts';
import { unlessMissing } from '../../../common/system-errors.ts';
import { type FolderCache, keyOf } from '../folder-cache.ts';
import { isExcludedName } from '../path-rules.ts';
import { encodeFileName } from '../paths.ts';
import { Repository, rowsOf } from '../repository/repository.ts';
import { mountsCopy, type SandboxOptions } from '../sandbox.ts';
import type { SourceFolder } from '../source.ts';
import { git } from '../store/git.ts';
import type { Origin } from '../workspace.ts';

/** Past this many files, a history is packed afresh and not added to. */
const MAX_PACK_FILES = 60;

/** A git folder without a work tree, or why there is none. Undefined if the loop asks for no git. */
export type History = { folder: string; prefix: string } | { problem: string } | undefined;

/** Each history adds one pack to those of the last, if that is part of it. */
async function packObjects(repository: Repository, folder: string, tips: string[], earlier: string | undefined) {
  const packs = join(folder, 'objects/pack');
  mkdirSync(packs, { recursive: true });
  const had = (earlier && unlessMissing(() => readFileSync(join(earlier, 'tips'), 'utf8').split('\n'))) || [];
  const files = earlier && had.length > 0 ? readdirSync(join(earlier, 'objects/pack')) : [];
  const [head = '', ...tags] = had;
  const isPart =
    earlier &&
    files.length > 0 &&
    files.length < MAX_PACK_FILES &&
    tags.every((tag) => tips.includes(tag)) &&
    (await repository.ask('merge-base', '--is-ancestor', head, tips[0] ?? '')) !== undefined;
  if (isPart) for (const name of files) linkSync(join(earlier, 'objects/pack', name), join(packs, name));
  const stdin = `${[...tips, ...(isPart ? had.map((tip) => `^${tip}`) : [])].join('\n')}\n`;
  // Git drafts a pack in its own object folder. So that is ours, and the user's is only read.
  const objects = resolve(repository.root, await repository.run(['rev-parse', '--git-path', 'objects']));
  const env = {
    GIT_OBJECT_DIRECTORY: join(folder, 'objects'),
    GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(objects),
  };
  const flags = ['--revs', '--quiet', '--window=0', '--delta-base-offset', '--missing=allow-promisor'];
  await repository.run(['pack-objects', ...flags, join(packs, 'pack')], { stdin, env });
  writeFileSync(join(folder, 'tips'), tips.join('\n'));
}

/** Files that the copy lacks, or holds in another form than git does, are marked so that they do not look changed. */
async function writeIndex(repository: Repository, folder: string, commit: string, source: SourceFolder) {
  const { prefix } = repository;
  const env = { GIT_DIR: folder, GIT_WORK_TREE: folder, GIT_CONFIG_NOSYSTEM: '1' };
  async function run(args: string[], stdin?: Uint8Array): Promise<Buffer> {
    const { code, stdout, stderr } = await git(args, folder, env, stdin);
    if (code !== 0) throw new RefusedError(`git ${args[0]} failed: ${stderr.trim()}`);
    return stdout;
  }
  const listOf = (paths: string[]) => encodeFileName(paths.map((path) => `${path}\0`).join(''));
  await run(['read-tree', commit]);
  const staged = rowsOf(await run(['ls-files', '-z', '--stage']));
  const pathIn = (row: string) => row.slice(row.indexOf('\t') + 1);
  const paths = staged.map(pathIn);
  const submodules = staged.filter((row) => row.startsWith('160000')).map(pathIn);
  const sparse = rowsOf(await repository.bytes(['ls-files', '-z', '-t'])).flatMap((row) =>
    row.startsWith('S') ? row.slice(2) : [],
  );
  const hasAttributes = paths.some((path) => path.endsWith('.gitattributes'));
  const rows = hasAttributes
    ? rowsOf(await run(['check-attr', '--cached', '--stdin', '-z', 'filter'], listOf(paths)))
    : [];
  const filtered = rows.filter((_, index) => index % 3 === 0 && !/^(unspecified|unset)$/.test(rows[index + 2] ?? ''));
  const different = new Set([...filtered, ...submodules, ...sparse]);
  const isAbsent = (path: string) => !path.startsWith(prefix) || path.split('/').some(isExcludedName);
  const shared = (await source.uncopied()).shared.map((path) => `${prefix}${path}/`);
  const skipped = paths.filter(
    (path) => different.has(path) || isAbsent(path) || shared.some((each) => path.startsWith(each)),
  );
  await run(['update-index', '--skip-worktree', '-z', '--stdin'], listOf(skipped));
}

export async function historyFor(
  source: SourceFolder,
  { head }: Origin,
  cache: FolderCache,
  options: SandboxOptions,
): Promise<History> {
  if (!source.config.git) return undefined;
  try {
    const repository = await Repository.open(source.rules.root);
    if (typeof repository === 'string')
      return { problem: `this machine has no repository at ${source.rules.path} (${repository})` };
    const { prefix } = repository;
    if (prefix && !mountsCopy(options))
      return { problem: "the workspace is not the repository's root, which only the Linux sandbox can make up for" };
    const [commit, ownBranch, shallowFile, autocrlf = 'false'] = await Promise.all([
      head?.commit === null ? undefined : repository.commitAt(head?.commit ?? 'HEAD'),
      repository.ask('symbolic-ref', '--quiet', '--short', 'HEAD'),
      repository.run(['rev-parse', '--git-path', 'shallow']),
      repository.ask('config', 'core.autocrlf'),
    ]);
    if (head?.commit && !commit)
      return { problem: `the repository at ${repository.root} lacks the task's commit ${head.commit}. Fetch it there` };
    const named = head ? head.branch : ownBranch;
    const isValid = named && (await repository.ask('check-ref-format', `refs/heads/${named}`)) !== undefined;
    const branch = isValid ? named : undefined;
    const shallow = unlessMissing(() => readFileSync(resolve(repository.root, shallowFile), 'utf8'));
    const listing = ['for-each-ref', `--merged=${commit}`, '--format=%(objectname) %(refname)', 'refs/tags'];
    const tags = commit ? (await repository.run(listing)).split('\n').filter(Boolean) : [];

    const family = keyOf(repository.root, shallow);
    const key = `${family}-${keyOf(prefix, source.config.share, commit, branch, tags, autocrlf)}`;
    const folder = await cache.obtain(key, async (made) => {
      const isLong = commit?.length === 64;
      const config = [
        `[core]\nrepositoryformatversion = ${Number(isLong)}\nbare = false\nautocrlf = ${autocrlf.replace(/\W/g, '')}`,
        ...(repository.prefix ? [`worktree = ../${repository.prefix.replace(/[^/]+/g, '..')}`] : []),
        ...(isLong ? ['[extensions]\nobjectformat = sha256'] : []),
        '[gc]\nauto = 0\n[user]\nname = Loopwright\nemail = loopwright@localhost\n',
      ];
      const refs = [...(commit && branch ? [`${commit} refs/heads/${branch}`] : []), ...tags];
      for (const name of ['refs', 'objects']) mkdirSync(join(made, name));
      writeFileSync(join(made, 'config'), config.join('\n'));
      writeFileSync(join(made, 'HEAD'), branch || !commit ? `ref: refs/heads/${branch ?? 'main'}\n` : `${commit}\n`);
      writeFileSync(join(made, 'packed-refs'), refs.map((line) => `${line}\n`).join(''));
      if (shallow) writeFileSync(join(made, 'shallow'), shallow);
      if (!commit) return;
      const tips = [commit, ...tags.map((line) => line.slice(0, commit.length))];
      await packObjects(repository, made, tips, cache.latest(family));
      await writeIndex(repository, made, commit, source);
    });
    return { folder, prefix };
  } catch (error) {
    if (error instanceof RefusedError) return { problem: error.message };
    throw error;
  }
}
