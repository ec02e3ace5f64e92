/** Reads where the user's repository stands, so that a task's change can later be committed on top of that. */
import type { RepositoryState } from '../../../../protocol/control.ts';
import { lstatIfExists } from '../paths.ts';
import { Repository, rowsOf } from './repository.ts';

const STATUS = ['status', '--porcelain', '-z', '--untracked-files=all', '--no-renames', '--ignore-submodules=all'];

/** Undefined outside a repository. `isCopied` says whether a file of the folder goes into a task's files. */
export async function readRepositoryState(
  folder: string,
  isCopied: (path: string) => boolean,
): Promise<RepositoryState | undefined> {
  const repository = await Repository.open(folder);
  if (typeof repository === 'string') return undefined;
  const { prefix } = repository;
  const [commit = null, ref, status] = await Promise.all([
    repository.commitAt('HEAD'),
    repository.ask('symbolic-ref', '--quiet', 'HEAD'),
    repository.bytes([...STATUS, '--', `:(literal)${prefix || '.'}`]),
  ]);
  // A row is two letters, a space and the path. One that ends in `/` is a repository of its own.
  const paths = new Set(rowsOf(status).map((row) => row.slice(3 + prefix.length)));
  const uncommitted = [...paths].filter(
    (path) => !path.endsWith('/') && (isCopied(path) || !lstatIfExists(folder, path)),
  );
  return { commit, branch: ref?.replace(/^refs\/heads\//, '') ?? null, prefix, uncommitted };
}
