/** Pushes a branch, and opens its pull request with `gh`. Either can be repeated. */
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { RefusedError } from '../../../../protocol/errors.ts';
import { isObject } from '../../../../protocol/json.ts';
import { messageOf } from '../../../../protocol/text.ts';
import { hasCode } from '../../../common/system-errors.ts';
import type { Repository } from './repository.ts';

const GH_TIMEOUT_MS = 120_000;
const ADDRESS = /https?:\/\/[^\s"]+/;

async function gh({ root }: Repository, ...args: string[]): Promise<string> {
  const env = { ...process.env, GH_PROMPT_DISABLED: '1' };
  const running = promisify(execFile)('gh', args, { cwd: root, env, timeout: GH_TIMEOUT_MS });
  running.child.stdin?.end();
  try {
    return (await running).stdout;
  } catch (error) {
    if (hasCode(error, 'ENOENT')) throw new RefusedError("A pull request needs GitHub's gh, which is not on the PATH.");
    throw new RefusedError(`gh failed: ${(isObject(error) && String(error.stderr).trim()) || messageOf(error)}`);
  }
}

/** Where `git push` would send the branch `base`, or else `origin`, or else the only remote. */
async function remoteOf(repository: Repository, base: string | null): Promise<string> {
  const remotes = (await repository.run(['remote'])).split('\n').filter(Boolean);
  const keys = [`branch.${base}.pushRemote`, 'remote.pushDefault', `branch.${base}.remote`];
  const wanted = [...(await Promise.all(keys.map((key) => repository.ask('config', key)))), 'origin'];
  const remote = wanted.find((name) => name && remotes.includes(name)) ?? (remotes.length === 1 && remotes[0]);
  if (!remote) throw new RefusedError('A pull request needs a remote to push to. Add one: git remote add origin URL');
  return remote;
}

/** Rejects if a pull request could not be opened from here, as far as that can be known without the network. */
export async function requirePullRequests(repository: Repository, base: string | null): Promise<void> {
  await remoteOf(repository, base);
  await gh(repository, '--version').catch((error) =>
    /not on the PATH/.test(error.message) ? Promise.reject(error) : '',
  );
}

export async function pushBranch(repository: Repository, name: string, base: string | null): Promise<void> {
  const [remote, ref] = [await remoteOf(repository, base), `refs/heads/${name}`];
  // Git LFS uploads its files from a hook, and none runs.
  const usesLfs = await repository.ask('grep', '--quiet', 'filter=lfs', ref, '--', ':(glob)**/.gitattributes');
  if (usesLfs !== undefined && (await repository.ask('lfs', 'version')))
    await repository.run(['lfs', 'push', remote, name]);
  await repository.run([
    'push',
    '--quiet',
    '--no-follow-tags',
    '--recurse-submodules=no',
    '--',
    remote,
    `${ref}:${ref}`,
  ]);
}

/** Gives the address of the branch's open pull request, which it opens if there is none. */
export async function openPullRequest(
  repository: Repository,
  name: string,
  base: string | null,
  { title, body }: { title: string; body: string },
): Promise<string> {
  const listed = await gh(repository, 'pr', 'list', '--head', name, '--json', 'url').catch(() => '');
  const [known] = ADDRESS.exec(listed) ?? [];
  if (known) return known;
  const remote = await remoteOf(repository, base);
  const isBasePushed = base && (await repository.ask('ls-remote', '--', remote, `refs/heads/${base}`));
  const target = isBasePushed ? ['--base', base] : [];
  const create = ['pr', 'create', '--head', name, ...target, '--title', title, '--body', body];
  // GitHub refuses a second pull request for a branch, and names the first.
  const created = await gh(repository, ...create).catch((error) =>
    /already exists/.test(error.message) ? String(error.message) : Promise.reject(error),
  );
  return ADDRESS.exec(created)?.[0] ?? created.trim();
}
