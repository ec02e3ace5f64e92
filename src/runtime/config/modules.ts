/** Loads the JavaScript and TypeScript files that a loop file lists under `modules`. */
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import Module from 'node:module';
import { pathToFileURL } from 'node:url';
import { isObject } from '../../protocol/json.ts';
import { clip, messageOf } from '../../protocol/text.ts';
import { quote, suggest } from '../common/spelling.ts';
import { type Draft, resolveUserPath } from './draft.ts';
import { userCodeCollector } from './user-code.ts';

/** The compiled file, since Node runs it directly. The path is the same from `src` and from `dist`. */
const HOOKS_FILE = '../../../dist/runtime/config/module-hooks.js';
const MODULE_EXPORT_KEYS = ['tools', 'roles'];

type Importer = (file: string) => Promise<{ default?: unknown }>;

let importer: Promise<Importer> | undefined;

/** Hooks cannot be taken off again, so there is one set, and it touches only what is imported through it. */
async function openImporter(): Promise<Importer> {
  const namespace = `loopwright-${randomUUID()}`;
  const { register } = await import('tsx/esm/api');
  const hook = () => Module.register(new URL(HOOKS_FILE, import.meta.url), { data: namespace });
  // On both sides of tsx: it must be told a file's format, and must not see the packages that we provide.
  hook();
  const scoped = register({ namespace, tsconfig: false });
  hook();
  return (file) => scoped.import(pathToFileURL(file).href, `${import.meta.url}?${namespace}`);
}

/** The error, with the line of the module that threw it. */
function describeModuleError(error: unknown, file: string): string {
  const frames = error instanceof Error ? (error.stack ?? '').split('\n') : [];
  const frame = frames.find(
    (line) => /^\s+at /.test(line) && [file, pathToFileURL(file).href].some((name) => line.includes(name)),
  );
  const line = frame?.match(/:(\d+):\d+\)?$/)?.[1];
  return `${clip(messageOf(error), 1000).replace(/\s*\n\s*/g, ' ')}${line ? ` (its line ${line})` : ''}`;
}

export async function loadModules({ written, folder, code, problems }: Draft): Promise<void> {
  for (const [index, listed] of written.modules.entries()) {
    const collector = userCodeCollector(code, problems, ['modules', index], `module ${quote(listed)}: `);
    const file = resolveUserPath(folder, listed);
    if (!existsSync(file)) {
      collector.refuse(`there is no such file as ${file}.`);
      continue;
    }
    importer ??= openImporter();
    let exported: unknown;
    try {
      exported = (await (await importer)(file)).default;
    } catch (error) {
      collector.refuse(`it cannot be loaded: ${describeModuleError(error, file)}`);
      continue;
    }
    if (!isObject(exported) || typeof exported.run === 'function') {
      collector.refuse('its default export must be { tools: [...], roles: [...] }.');
      continue;
    }
    for (const key of Object.keys(exported).filter((each) => !MODULE_EXPORT_KEYS.includes(each))) {
      collector.refuse(`its default export has unknown key ${quote(key)}. ${suggest(key, MODULE_EXPORT_KEYS)}`);
    }
    collector.tools(exported.tools);
    collector.roles(exported.roles);
  }
}
