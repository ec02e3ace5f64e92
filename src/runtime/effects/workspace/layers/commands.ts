/** Runs commands in a working copy with all that lies beside the task's files: dependencies, caches, included files and git. */
import { randomUUID } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { RefusedError } from '../../../../protocol/errors.ts';
import type { CommandSession } from '../copy/checkout.ts';
import type { WorkingCopy } from '../copy/copy.ts';
import { removePath } from '../disk.ts';
import { FolderCache } from '../folder-cache.ts';
import { pathInside, realPath } from '../paths.ts';
import type { ExtraMount } from '../sandbox/confinement.ts';
import { execInCopy, type SandboxOptions, sandboxProblem } from '../sandbox.ts';
import type { TreeStore } from '../store/trees.ts';
import type { Command, CommandResult, Origin, Preparation } from '../workspace.ts';
import { BuildCaches } from './build-cache.ts';
import { withGit } from './git-folder.ts';
import { type History, historyFor } from './git-history.ts';
import { leftOutNote } from './left-out.ts';
import { cargoTargets } from './manifests.ts';
import { cachesToRead } from './package-caches.ts';
import { placeFiles, placeIncluded, placeOver } from './place-files.ts';
import { offlineSettings } from './registry-settings.ts';
import { BrokenByEdits, DependencyLayers, type Layer } from './setup.ts';
import { editableVariables, toolVariables } from './tool-variables.ts';

/** What setup built came from the user's files, so it has to look older than any of the task's. */
const LONG_AGO = new Date('2000-01-01');
const ABORTED: CommandResult = { code: null, stdout: '', stderr: '' };

interface Services {
  histories: FolderCache;
  layers: DependencyLayers;
  caches: BuildCaches;
  options: SandboxOptions;
  /** Names a place that goes when this process does. */
  newPath(): string;
}

class Session implements CommandSession {
  /** Names what is private to the task. */
  readonly #owner: string;
  readonly #gitFolder: string;
  #history: Promise<History> | undefined;
  #layer: Layer | undefined;
  /** So that a setup which failed is not run again on the same files. */
  #failure: { tree: string | undefined; error: unknown } | undefined;
  /** Whether it has run nothing but checks, on the user's own files, outside any task. */
  #isPristine: boolean;

  constructor(
    private readonly copy: WorkingCopy,
    private readonly origin: Origin,
    private readonly services: Services,
  ) {
    this.#owner = origin.task ?? randomUUID();
    this.#gitFolder = services.newPath();
    this.#isPristine = origin.task === undefined;
  }

  /** If the task's edits broke setup, `broken` says how, and the layer is that of the user's own files. */
  async prepare(command: Preparation): Promise<{ history: History; broken?: string }> {
    const { copy, origin } = this;
    const { histories, layers, options } = this.services;
    const problem = options.sandbox ? await sandboxProblem() : undefined;
    if (problem) throw new RefusedError(problem);
    await copy.source.uncopied(true);
    this.#history ??= historyFor(copy.source, origin, histories, options);
    const history = await this.#history;
    const request = { ...command, copy, history, base: origin.base, owner: this.#owner };
    try {
      if (this.#failure && this.#failure.tree === copy.tree) throw this.#failure.error;
      await this.#use(await layers.layerFor(request));
      return { history };
    } catch (error) {
      if (!command.signal.aborted) this.#failure = { tree: copy.tree, error };
      if (!(error instanceof BrokenByEdits)) throw error;
      await this.#use(await layers.layerFor(request, true).catch(() => undefined));
      return { history, broken: error.message };
    }
  }

  async exec(command: Command): Promise<CommandResult> {
    const { copy } = this;
    const { purpose = 'work', signal } = command;
    const prepared = await this.prepare(command).catch((error) => {
      if (!signal.aborted) throw error;
    });
    if (!prepared || signal.aborted) return ABORTED;
    const { history, broken } = prepared;
    // A worker's command still runs, since it may be the one that mends the setup.
    if (broken && purpose !== 'work') return { code: 1, stdout: '', stderr: broken };
    this.#isPristine &&=
      purpose === 'check' && copy.tree === this.origin.base && !copy.dirty && copy.touched.size === 0;

    if (purpose === 'work') copy.extras.keepsScratch = copy.source.config.scratch === true;
    else await copy.dropScratch();
    copy.dirty = true;
    try {
      if (this.#layer) await placeFiles(copy, this.#layer.files, this.#layer.copied, LONG_AGO);
      await placeIncluded(copy);
      if (command.overlay) await placeOver(copy, command.overlay);
      const result = await this.#run(command, history);
      const note = broken ?? (result.code ? await this.#explain(command, result, history) : undefined);
      return note ? { ...result, stderr: `${result.stderr}\n${note}` } : result;
    } finally {
      if (purpose === 'hidden') await copy.rollback();
    }
  }

  async close(): Promise<void> {
    await removePath(this.#gitFolder, '');
    await this.services.caches.release(this.copy, this.#isPristine);
  }

  /** Scratch that was built on other dependencies is of no use. */
  async #use(layer: Layer | undefined): Promise<void> {
    if (layer?.folder === this.#layer?.folder) return;
    const { extras } = this.copy;
    await this.copy.dropScratch();
    await extras.unlink();
    this.#layer = layer;
    extras.installed = layer?.mounted.map((path) => ({ path, root: layer.files })) ?? [];
    await extras.link();
  }

  async #run(command: Command, history: History): Promise<CommandResult> {
    const { copy } = this;
    const { caches, options, newPath } = this.services;
    const { purpose = 'work', policy } = command;
    const layer = this.#layer?.folder;
    const temporary = newPath();
    const undo: (() => unknown)[] = [() => removePath(temporary, '')];
    try {
      const git = await withGit(copy, history, options, purpose === 'work' ? this.#gitFolder : join(temporary, 'git'));
      undo.unshift(git.detach);
      const cache = await caches.attach(copy, { purpose, owner: this.#owner, base: this.origin.base, layer });
      undo.unshift(cache.detach);
      const isOffline = !policy.network && !policy.proxy;
      const packages = options.sandbox
        ? [...cachesToRead(copy, layer, isOffline), ...offlineSettings(copy, temporary, isOffline)]
        : [];
      const tools = toolVariables(copy, packages, options, isOffline);
      const variables = { ...tools.variables, ...(await editableVariables(copy, options)), ...cache.variables };

      // Cargo would take a task's build, left in the user's folder, for a build of the user's files.
      const targets = cargoTargets(copy).map((path) => join(copy.source.rules.root, path));
      const granted = policy.write.filter((path) =>
        targets.every((each) => pathInside(each, realPath(path)) === undefined),
      );
      const standIns = (purpose === 'hidden' ? granted : []).map((at, index): ExtraMount => {
        const from = join(temporary, `write-${index}`);
        mkdirSync(from, { recursive: true });
        return { at, from, isWritable: true };
      });
      const mounts = [...cache.mounts, ...packages, ...tools.mounts, ...git.mounts, ...standIns];
      const write = [...(purpose === 'hidden' ? [] : granted), ...(command.outbox ? [command.outbox] : [])];
      const confined = { ...command, policy: { ...policy, write } };
      return await execInCopy(copy, confined, options, { mounts, variables });
    } finally {
      for (const step of undo) await step();
    }
  }

  async #explain({ argv }: Command, { stdout, stderr }: CommandResult, history: History): Promise<string | undefined> {
    const output = stdout + stderr;
    if (!/not a git repository/i.test(output)) return leftOutNote(this.copy, argv.at(-1) ?? '', output);
    if (!history) return "Note: the task's copy has no .git, unless the loop file sets workspace.git to true.";
    return 'problem' in history ? `Note: git does not work in the task's copy, since ${history.problem}.` : undefined;
  }
}

export function openCommands(folder: string, trees: TreeStore, newPath: () => string, options: SandboxOptions) {
  const store = (name: string) => new FolderCache(join(folder, name));
  const [histories, dependencies, seeds] = [store('histories'), store('dependencies'), store('build-caches')];
  const layers = new DependencyLayers(dependencies, trees, options);
  const caches = new BuildCaches(seeds, trees, newPath, options);
  return {
    open: (copy: WorkingCopy, origin: Origin): CommandSession =>
      new Session(copy, origin, { histories, layers, caches, options, newPath }),
    /** Deletes what has long been unused. */
    async sweep(): Promise<void> {
      for (const each of [histories, dependencies, seeds]) await each.sweep();
    },
  };
}
