/** What would let a role read the folder of a hidden check. */
import { spawnSync } from 'node:child_process';
import { existsSync, realpathSync, statSync } from 'node:fs';
import { relative } from 'node:path';
import type { Draft } from './draft.ts';
import type { WorkspaceConfig } from './loop.ts';

const resolved = (path: string) => (existsSync(path) ? realpathSync(path) : path);

/** With `workspace.git`, a command can read whatever was ever committed. */
export function committedHiddenProblem({ path, git, hidden = [] }: WorkspaceConfig): string | undefined {
  const isCommitted = (folder: string) => {
    const args = ['--literal-pathspecs', 'rev-list', '--full-history', '-1', 'HEAD', '--', resolved(folder)];
    return Boolean(spawnSync('git', args, { cwd: path, encoding: 'utf8' }).stdout);
  };
  const folder = git ? hidden.find(isCommitted) : undefined;
  return (
    folder &&
    `the hidden folder ${folder} is in the workspace's git history, where any role could read it. Use tests that were never committed, or turn workspace.git off.`
  );
}

export function checkHiddenFolders(workspace: WorkspaceConfig, { problems }: Draft): void {
  const committed = committedHiddenProblem(workspace);
  if (committed) problems.error(['roles'], committed);
  for (const folder of workspace.hidden ?? []) {
    const stats = statSync(folder, { throwIfNoEntry: false });
    if (!stats)
      problems.warn(['roles'], `the hidden folder ${folder} does not exist, so this machine cannot run its check.`);
    else if (!stats.isDirectory()) problems.error(['roles'], `hidden names a folder, and ${folder} is a file.`);
    else if (!/^\.\.(\/|$)/.test(relative(resolved(folder), resolved(workspace.path))))
      problems.error(
        ['roles'],
        `the hidden folder ${folder} holds the workspace. Give the hidden tests a folder of their own.`,
      );
  }
}
