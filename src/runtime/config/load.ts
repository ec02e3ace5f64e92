/** Loads a loop from its file, with the `.env`, the modules and the child loops beside it. */
import { existsSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, parse, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse as parseDotenv } from 'dotenv';
import { UsageError } from '../../protocol/errors.ts';
import { quote } from '../common/spelling.ts';
import { buildLoop, draftLoop } from './build.ts';
import { type Draft, noUserCode, resolveUserPath } from './draft.ts';
import type { Loop } from './loop.ts';
import { loadModules } from './modules.ts';
import { Problems } from './problems.ts';
import { readText } from './text-file.ts';
import { parseYaml } from './yaml.ts';

export interface LoadOptions {
  /** In place of the process's variables. */
  env?: Readonly<Record<string, string | undefined>>;
  /** An unset `${VAR}` is a warning, for callers that only look at the loop. */
  lenient?: boolean;
}

/** These choose the store, which must be the same for the commands that take no loop file. */
const PROCESS_ONLY_VARIABLE = /^(NATS_(URL|CREDS|TOKEN|CA|CERT|KEY|JS_DOMAIN)|LOOP_(DATA|PREFIX|REPLICAS))$/;

/** Python projects often have a folder of this name. */
function readDotenv(folder: string): Record<string, string> {
  const file = join(folder, '.env');
  return statSync(file, { throwIfNoEntry: false })?.isFile() ? parseDotenv(readText(file)) : {};
}

function readDraft(given: string, options: LoadOptions): Draft {
  const { value, warnings, locationOf, sourceText } = parseYaml(readText(given), given);
  const file = resolve(given);
  const folder = dirname(file);
  const dotenv = readDotenv(folder);
  const set = Object.entries(options.env ?? process.env).filter(([name, text]) => text || !(name in dotenv));
  const env = { ...dotenv, ...Object.fromEntries(set) };

  const problems = new Problems(locationOf);
  problems.warnings.push(...warnings);
  for (const name of Object.keys(dotenv)) {
    if (PROCESS_ONLY_VARIABLE.test(name) && !set.some(([other]) => other === name))
      problems.warnings.push(`${join(dirname(given), '.env')}: ${name} has no effect here. Set it in the environment.`);
  }
  return draftLoop(value, {
    file,
    folder,
    env,
    dotenv,
    sourceText,
    problems,
    code: noUserCode(),
    lenient: options.lenient,
  });
}

function build(draft: Draft): Loop {
  const stem = parse(draft.file ?? '').name;
  return buildLoop(draft, ((stem === 'loop' && basename(draft.folder)) || stem).normalize());
}

/** The loop file that one role names. */
interface ChildFile {
  /** The real paths of the files that lead to it, and its own. */
  chain: string[];
  read(): Draft;
  /** Builds its loop, and gives that to the role. */
  adopt(draft: Draft): void;
  /** Reports a `UsageError` at the role, and throws any other. */
  report(error: unknown): void;
}

/** `above` holds the real paths of the files that lead here. A role that names one of those is reported, and left out. */
function* childFilesOf(parent: Draft, above: string[], lenient?: boolean): Generator<ChildFile> {
  const { written, folder, env, code, problems } = parent;
  for (const [index, { name, loop_file }] of written.roles.entries()) {
    if (loop_file === undefined) continue;
    const refuse = (cause: string) => problems.error(['roles', index, 'loop_file'], `role ${quote(name)}: ${cause}`);
    const file = resolveUserPath(folder, loop_file);
    const real = existsSync(file) ? realpathSync(file) : file;
    const chain = [...above, real];
    if (above.includes(real)) {
      refuse(`a loop cannot run itself: ${chain.map((each) => basename(each)).join(' runs ')}.`);
      continue;
    }
    yield {
      chain,
      read: () => readDraft(file, { env, lenient }),
      adopt(draft) {
        const loop = build(draft);
        code.loops.set(name, loop);
        problems.warnings.push(...loop.warnings.filter((warning) => !problems.warnings.includes(warning)));
      },
      report(error) {
        if (!(error instanceof UsageError)) throw error;
        refuse(`its loop_file cannot be used. ${error.message}`);
      },
    };
  }
}

async function loadChildren(parent: Draft, above: string[], lenient?: boolean): Promise<void> {
  for (const child of childFilesOf(parent, above, lenient)) {
    try {
      const draft = child.read();
      await loadModules(draft);
      await loadChildren(draft, child.chain, lenient);
      child.adopt(draft);
    } catch (error) {
      child.report(error);
    }
  }
}

/** @internal For `defineLoop`, which cannot wait for a module to load. */
export function loadChildrenNow(parent: Draft, above: string[] = []): void {
  for (const child of childFilesOf(parent, above)) {
    try {
      const draft = child.read();
      if (draft.written.modules.length > 0)
        throw new UsageError('It has modules. Give the role "loop: await loadLoop(FILE)" in its place.');
      loadChildrenNow(draft, child.chain);
      child.adopt(draft);
    } catch (error) {
      child.report(error);
    }
  }
}

/** Rejects with one `UsageError` that names each problem with its file and line. */
export async function loadLoop(path: string | URL, options: LoadOptions = {}): Promise<Loop> {
  const file = path instanceof URL ? fileURLToPath(path) : path;
  const draft = readDraft(file, options);
  await loadModules(draft);
  await loadChildren(draft, [realpathSync(file)], options.lenient);
  return build(draft);
}
