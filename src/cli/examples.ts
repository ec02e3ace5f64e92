/** The examples that come with the package. Each folder with a `loop.yaml` is a template. */
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';

const EXAMPLES = fileURLToPath(new URL('../../examples', import.meta.url));

/** What running an example in place leaves in its folder. */
const LEFTOVERS = /(^|[/\\])(node_modules|\.loopwright|\.env)($|[/\\])/;

export const LOOP_FILE = 'loop.yaml';

export const exampleFolder = (name: string): string => join(EXAMPLES, name);

/** The loop file's first comment line describes each. */
export function templates(): { name: string; description: string }[] {
  return readdirSync(EXAMPLES)
    .filter((name) => existsSync(join(EXAMPLES, name, LOOP_FILE)))
    .map((name) => {
      const [, description = ''] =
        /^# (?!yaml-)(.*)/m.exec(readFileSync(join(EXAMPLES, name, LOOP_FILE), 'utf8')) ?? [];
      return { name, description };
    });
}

/** The files in a folder and below it, relative to it. */
export function filesOf(folder: string): string[] {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)))
    .filter((path) => !LEFTOVERS.test(path))
    .sort();
}
