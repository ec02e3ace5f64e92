/** A check's runs on the untouched files. They are kept on this machine, so that later rounds and tasks need not repeat them. */
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { writeWhole } from '../../common/files.ts';
import { sha256 } from '../../common/hash.ts';
import { statSignature } from '../workspace/disk.ts';
import type { Tree } from '../workspace/workspace.ts';
import { type CheckRun, type CheckSetup, runOn } from './run.ts';

/** No key can name all that a run rests on, such as the compiler's version. */
const MAX_AGE_MS = 3_600_000;

/** The attempts of a task want the same baseline at the same time. */
const inFlight = new Map<string, Promise<unknown>>();

const isFresh = (file: string) => Date.now() - (statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0) < MAX_AGE_MS;

function keyOf(tree: Tree, { check: { run, reporters, hidden }, workspace, options }: CheckSetup): string {
  const hiddenFiles =
    hidden &&
    readdirSync(hidden, { recursive: true }).map((path) => [path, statSignature(statSync(join(hidden, String(path))))]);
  const { policy, env, variables } = options;
  const content = [
    tree,
    run,
    reporters,
    hiddenFiles,
    workspace,
    policy,
    policy.env.map((name) => env[name]),
    variables?.LOOP_INPUT,
  ];
  return sha256(JSON.stringify(content));
}

export class Baseline {
  readonly #file: string;
  /** The first counts. Others are made only to find out whether a test is flaky. */
  runs: CheckRun[] = [];

  /** Without `folder`, nothing is kept. */
  constructor(
    private readonly tree: Tree,
    private readonly setup: CheckSetup,
    private readonly folder: string | undefined,
  ) {
    this.#file = join(folder ?? '', `${keyOf(tree, setup)}.json`);
  }

  async first(): Promise<CheckRun> {
    while (inFlight.has(this.#file)) await inFlight.get(this.#file);
    if (this.folder && isFresh(this.#file)) this.runs = JSON.parse(readFileSync(this.#file, 'utf8'));
    if (this.runs[0]) return this.runs[0];
    const running = this.runAgain().finally(() => inFlight.delete(this.#file));
    inFlight.set(this.#file, Promise.allSettled([running]));
    return running;
  }

  /** There is no answer yet, and no file has changed. The output is given once, and not kept, since it may hold a secret. */
  async runAgain(): Promise<CheckRun> {
    const { options } = this.setup;
    const variables = { ...options.variables, LOOP_CHANGED_FILES: '', LOOP_FETCHED_URLS: '' };
    const run = await runOn(this.tree, { ...this.setup, options: { ...options, stdin: '', variables } });
    this.runs = [...this.runs, { ...run, output: '' }];
    if (this.folder) this.#save(this.folder);
    return run;
  }

  #save(folder: string): void {
    mkdirSync(folder, { recursive: true });
    for (const name of readdirSync(folder))
      if (!isFresh(join(folder, name))) rmSync(join(folder, name), { force: true });
    writeWhole(this.#file, JSON.stringify(this.runs));
  }
}
