/** `init`: copies a template into the working folder, and overwrites nothing. */

import { readFileSync } from 'node:fs';
import { parse as parseYaml } from 'yaml';
import { z } from 'zod';
import { init, listTemplates, type Template } from '../../runtime/index.ts';
import { action, Switch, Text } from '../action.ts';
import type { Session } from '../session.ts';
import { table } from '../terminal/table.ts';

/** It is written for the repository, and not copied. */
const CODE: Template = { name: 'code', description: 'The loop that `loopwright code` runs in this repository' };

async function initCode(session: Session): Promise<{ template: string; files: string[] }> {
  await (await session.runtime()).codeLoop({ file: 'loop.yaml' });
  return { template: CODE.name, files: ['loop.yaml'] };
}

/** The keys of a template's loop file that decide how it is started. Loading it whole would run its modules. */
const Outline = z.object({ task: Text, roles: z.array(z.object({ model: Text, external: Switch })) });

function nextSteps(template: string, files: string[], session: Session): string[] {
  const { task, roles } = Outline.parse(parseYaml(readFileSync('loop.yaml', 'utf8')));
  const readme = files.includes('README.md') ? 'README.md' : `README.md, in the package's examples/${template},`;
  if (roles.some(({ external }) => external))
    return [`A program does this loop's work. The template's ${readme} says how to run it.`];
  const needsPackages =
    files.includes('package.json') && 'dependencies' in JSON.parse(readFileSync('package.json', 'utf8'));
  // A template without a goal of its own is given its tasks.
  const isService = template !== CODE.name && task === undefined;
  const run = ['run', 'loop.yaml', ...(template === CODE.name ? ['GOAL', '--branch', 'NAME'] : [])];
  return [
    roles.some(({ model }) => model)
      ? 'Set OPENAI_API_KEY and LOOP_MODEL, in your shell or in a .env file here. Then:'
      : `A program does this loop's work. The template's ${readme} says what it needs. Then:`,
    ...(needsPackages ? ['  npm install'] : []),
    `  ${session.suggest('check', 'loop.yaml')}`,
    `  ${session.suggest(...(isService ? ['serve', 'loop.yaml', '--http', '8080'] : run))}`,
  ];
}

export const initProject = action({ template: Text, list: Switch }, async (given, session) => {
  if (given.list) {
    const all = [CODE, ...(await listTemplates())];
    const columns = (['name', 'description'] as const).map((key) => ({
      title: key,
      cell: (row: Template) => row[key],
    }));
    return session.print(all, () => table(columns, all));
  }
  const { template, files } = await (given.template === CODE.name ? initCode(session) : init(given.template));
  await session.print({ template, files }, () => [
    `Started from the template ${template}:`,
    ...files.map((path) => `  ${path}`),
    '',
    ...nextSteps(template, files, session),
  ]);
});
