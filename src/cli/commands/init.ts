/** `init`: copies a template into the working folder, and overwrites nothing. */
import { readFileSync } from 'node:fs';
import { init, listTemplates, type Template } from '../../runtime/index.ts';
import { action, Switch, Text } from '../action.ts';
import { table } from '../terminal/table.ts';

export const initProject = action({ template: Text, list: Switch }, async (given, session) => {
  if (given.list) {
    const all = await listTemplates();
    const columns = (['name', 'description'] as const).map((key) => ({
      title: key,
      cell: (row: Template) => row[key],
    }));
    return session.print(all, () => table(columns, all));
  }
  const { template, files } = await init(given.template);
  const needsPackages =
    files.includes('package.json') && 'dependencies' in JSON.parse(readFileSync('package.json', 'utf8'));
  await session.print({ template, files }, () => [
    `Started from the template ${template}:`,
    ...files.map((path) => `  ${path}`),
    '',
    'Set OPENAI_API_KEY and LOOP_MODEL, in your shell or in a .env file here. Then:',
    ...(needsPackages ? ['  npm install'] : []),
    `  ${session.suggest('check', 'loop.yaml')}`,
    `  ${session.suggest('run', 'loop.yaml')}`,
  ]);
});
