/** Real git repositories for tests. */
import { execFileSync } from 'node:child_process';
import { tempFolder } from './runtime.js';

export const git = (folder, ...args) =>
  execFileSync('git', args, { cwd: folder, encoding: 'utf8', stdio: 'pipe' }).trimEnd();

export function commitAll(folder, message = 'First') {
  git(folder, 'add', '--all');
  git(folder, 'commit', '--quiet', '--allow-empty', '--message', message);
}

/** Makes the folder a repository with one commit on `main`. */
export function initRepository(folder, settings = {}) {
  git(folder, 'init', '--quiet', '--initial-branch', 'main');
  const all = { 'user.name': 'Test', 'user.email': 'test@example.com', 'commit.gpgSign': 'false', ...settings };
  for (const [key, value] of Object.entries(all)) git(folder, 'config', key, value);
  commitAll(folder);
  return folder;
}

export const repositoryOf = (files, settings) => initRepository(tempFolder(files), settings);
