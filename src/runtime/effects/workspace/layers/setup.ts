/** Keeps what `workspace.setup` leaves as a dependency layer, and finds the layer that fits a copy's files. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { RefusedError } from '../../../../protocol/errors.ts';
import type { SetupConfig } from '../../../config/loop.ts';
import { WorkingCopy } from '../copy/copy.ts';
import { type FolderCache, keyOf } from '../folder-cache.ts';
import { pathMatcher } from '../path-rules.ts';
import { lstatIfExists } from '../paths.ts';
import type { SandboxOptions } from '../sandbox.ts';
import type { TreeStore } from '../store/trees.ts';
import type { Preparation, Tree } from '../workspace.ts';
import type { History } from './git-history.ts';
import { isManifest } from './manifests.ts';
import { Outputs, runSetup } from './run-setup.ts';

export type Layer = Outputs & { folder: string; files: string };

/** Setup failed on files that a role had changed, so the role can mend it. */
export class BrokenByEdits extends Error {}

export interface LayerRequest extends Preparation {
  copy: WorkingCopy;
  history: History;
  /** The user's own files, if they are known. */
  base: Tree | undefined;
  /** Names the task. */
  owner: string;
}

export class DependencyLayers {
  readonly #matchers = new WeakMap<string[], (path: string) => boolean>();

  constructor(
    private readonly cache: FolderCache,
    private readonly trees: TreeStore,
    private readonly options: SandboxOptions,
  ) {}

  /** Rejects with a `RefusedError` if setup fails on the user's own files. `asOriginal` passes over the task's edits. */
  async layerFor(request: LayerRequest, asOriginal = false): Promise<Layer | undefined> {
    const { copy, base, owner, purpose } = request;
    const { source, tree } = copy;
    const { setup } = source.config;
    if (!setup || !tree || (asOriginal && !base)) return undefined;
    const isInput = this.#matcherOf(setup);
    const edits = (await this.trees.compare(base ?? tree, tree)).changes.filter(({ path }) => isInput(path));
    const inputs = new Map(copy.index.select(isInput).map((path) => [path, copy.files.get(path)?.hash]));
    if (asOriginal) for (const { path, before } of edits) inputs.set(path, before?.hash);
    const { root } = source.rules;
    for (const path of (await source.uncopied()).included)
      if (isInput(path) && lstatIfExists(root, path)?.isFile())
        inputs.set(path, readFileSync(join(root, path), 'latin1'));

    const original = asOriginal || edits.length === 0 ? base : undefined;
    const allowed =
      original ?? (purpose === 'check' || purpose === 'hidden' ? tree : await this.#asAllowed(request, tree));
    const key = keyOf(
      [root, source.config.share, source.config.include, setup],
      [process.platform, process.arch, process.versions.modules, this.options.sandbox],
      [...inputs].filter(([, hash]) => hash !== undefined).sort(),
      original ? [] : [owner, purpose === 'hidden', allowed === tree],
    );
    const fill = async (folder: string) => {
      const own = new WorkingCopy(folder, source, this.trees);
      await own.switchTo(allowed);
      const made = await runSetup({ ...request, copy: own, setup, options: this.options });
      if (typeof made !== 'string') return writeFileSync(join(folder, 'layer.json'), JSON.stringify(made));
      if (original) throw new RefusedError(`workspace.setup failed on the workspace's own files. ${made}`);
      throw new BrokenByEdits(`workspace.setup failed with this task's changes to its inputs. ${made}`);
    };
    const folder = await this.cache.obtain(key, fill, request.signal);
    const contents = Outputs.parse(JSON.parse(readFileSync(join(folder, 'layer.json'), 'utf8')));
    return { ...contents, folder, files: join(folder, 'files') };
  }

  /** Under a guard, a worker's own install scripts run only for the validator, which asks first. */
  async #asAllowed({ copy: { source }, base }: LayerRequest, tree: Tree): Promise<Tree> {
    if (!source.config.setup?.isGuarded || !base) return tree;
    const { withoutInstallChanges } = await import('../test-files/scripts.ts');
    return (await withoutInstallChanges(this.trees, base, tree, source.config)).tree;
  }

  #matcherOf({ inputs }: SetupConfig): (path: string) => boolean {
    if (!inputs) return isManifest;
    const matcher = this.#matchers.get(inputs) ?? pathMatcher(inputs);
    this.#matchers.set(inputs, matcher);
    return matcher;
  }
}
