/** Loads a loop from its file, with the `.env`, the modules and the child loops beside it. */
import { realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, parse, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse as parseDotenv } from 'dotenv';
import { UsageError } from '../../protocol/errors.ts';
import { buildLoop, draftLoop } from './build.ts';
import { childFilesOf } from './children.ts';
import { type Draft, noUserCode } from './draft.ts';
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

async function load(file: string, options: LoadOptions, chain?: string[]): Promise<Loop> {
  const draft = readDraft(file, options);
  await loadModules(draft);
  for (const child of childFilesOf(draft, chain ?? [realpathSync(file)]))
    await load(child.file, { ...options, env: draft.env }, child.chain).then(child.take, child.refuse);
  return build(draft);
}

/** @internal For `defineLoop`, which cannot wait for a module to load. */
export function loadChildrenNow(draft: Draft, chain: string[] = []): void {
  for (const child of childFilesOf(draft, chain)) {
    try {
      const own = readDraft(child.file, { env: draft.env });
      if (own.written.modules.length > 0)
        throw new UsageError('It has modules. Give the role "loop: await loadLoop(FILE)" in its place.');
      loadChildrenNow(own, child.chain);
      child.take(build(own));
    } catch (error) {
      child.refuse(error);
    }
  }
}

/** Rejects with one `UsageError` that names each problem with its file and line. */
export async function loadLoop(path: string | URL, options: LoadOptions = {}): Promise<Loop> {
  return load(path instanceof URL ? fileURLToPath(path) : path, options);
}
