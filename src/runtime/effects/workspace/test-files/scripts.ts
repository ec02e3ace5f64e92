/** What a tree's commands lead to, and a task's changes to what an install runs. */
import { posix } from 'node:path';
import type { WorkspaceConfig } from '../../../config/loop.ts';
import type { Tree, TreeStore } from '../store/trees.ts';
import { readText, transplant } from './changes.ts';
import { INSTALL_SCRIPTS } from './manifests.ts';
import { commandsBehind, programsIn } from './paths.ts';

export async function commandsOf(trees: TreeStore, tree: Tree, command: string): Promise<string[]> {
  return commandsBehind(command, await readText(trees, await trees.file(tree, 'package.json')));
}

/** `tree` with the install scripts of `base`, and the files in which the task changed them. */
export async function withoutInstallChanges(trees: TreeStore, base: Tree, tree: Tree, { setup }: WorkspaceConfig) {
  const commands = setup ? await commandsOf(trees, base, `${setup.run}\nnpm install prepare`) : [];
  const programs = new Set(commands.flatMap(programsIn));
  return transplant(trees, tree, base, (path) => programs.has(path) || INSTALL_SCRIPTS.get(posix.basename(path)));
}
