/** `init`: copies a template into the working folder, and overwrites nothing. */
import { constants, copyFileSync, lstatSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { RefusedError, UsageError } from '../../protocol/errors.ts';
import { messageOf } from '../../protocol/text.ts';
import { quote, suggest } from '../../runtime/common/spelling.ts';
import { action, Switch, Text } from '../action.ts';
import { exampleFolder, filesOf, LOOP_FILE, templates } from '../examples.ts';
import { table } from '../terminal/table.ts';

const DEFAULT_TEMPLATE = 'starter';
/** A project's own is kept, and the template's is left out. */
const OPTIONAL = 'README.md';

const entryAt = (path: string) => lstatSync(path, { throwIfNoEntry: false });

/** What stands where the file, or a folder above it, has to go. */
function whyModelIsUnusable(path: string): string | undefined {
  const steps = path.split('/').map((_, index, names) => names.slice(0, index + 1).join('/'));
  return steps.find((step) => (step === path ? entryAt(step) : entryAt(step)?.isDirectory() === false));
}

function copy(template: string): string[] {
  const files = filesOf(exampleFolder(template)).filter((path) => path !== OPTIONAL || !entryAt(path));
  const obstacles = new Set(files.flatMap((path) => whyModelIsUnusable(path) ?? []));
  if (obstacles.size > 0) {
    throw new UsageError(
      `This folder already has ${[...obstacles].join(', ')}. Nothing was written: use an empty folder.`,
    );
  }
  for (const path of files) {
    try {
      mkdirSync(dirname(path), { recursive: true });
      copyFileSync(join(exampleFolder(template), path), path, constants.COPYFILE_EXCL);
    } catch (error) {
      throw new RefusedError(`${path} could not be written: ${messageOf(error)}`);
    }
  }
  return files;
}

export const init = action({ template: Text, list: Switch }, async ({ template = DEFAULT_TEMPLATE, list }, session) => {
  const all = templates();
  if (list) {
    const columns = (['name', 'description'] as const).map((key) => ({
      title: key,
      cell: (row: (typeof all)[0]) => row[key],
    }));
    return session.print(all, () => table(columns, all));
  }
  const names = all.map(({ name }) => name);
  if (!names.includes(template)) {
    throw new UsageError(
      `There is no template ${quote(template)}. ${suggest(template, names)} \`loopwright init --list\` describes them.`,
    );
  }
  const files = copy(template);
  const needsPackages =
    files.includes('package.json') && 'dependencies' in JSON.parse(readFileSync('package.json', 'utf8'));
  await session.print({ template, files }, () => [
    `Started from the template ${template}:`,
    ...files.map((path) => `  ${path}`),
    '',
    'Set OPENAI_API_KEY and LOOP_MODEL, in your shell or in a .env file here. Then:',
    ...(needsPackages ? ['  npm install'] : []),
    `  ${session.suggest('check', LOOP_FILE)}`,
    `  ${session.suggest('run', LOOP_FILE)}`,
  ]);
});
