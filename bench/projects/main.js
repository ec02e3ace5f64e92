/**
 * Fetches published projects from their registries, plants a bug in each, and has `loopwright code` reach a branch with
 * no configuration. The model is scripted: it knows the mend. Arguments pick projects by a word of their name or stack.
 */
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { callTool, finalAnswer } from '../../dist/testing/index.js';
import { startModelServer } from '../../test/support/model-server.js';
import { PROJECTS } from './table.js';

const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const root = mkdtempSync(join(tmpdir(), 'loopwright-projects-'));
const TOOLS = join(root, 'tools');
const env = { ...process.env, TOOLS, PATH: `${TOOLS}/bin:${process.env.PATH}` };

const exec = (program, args, options) => promisify(execFile)(program, args, { env, maxBuffer: 2 ** 28, ...options });

/** Gives the folder, and the file's text before the bug. */
async function prepare({ tools = [], fetch, bug: [path, right, wrong] }) {
  const cwd = mkdtempSync(join(root, 'project-'));
  for (const line of [...tools, ...fetch]) await exec('sh', ['-c', line], { cwd });
  const original = readFileSync(join(cwd, path), 'utf8');
  if (!original.includes(right)) throw new Error(`${path} does not hold "${right}"`);
  writeFileSync(join(cwd, path), original.replace(right, wrong));
  await exec(
    'sh',
    ['-c', 'git init -q && git add -A && git -c user.name=Bench -c user.email=bench@localhost commit -qm First'],
    { cwd },
  );
  return { cwd, original };
}

/** Throws unless the bug was seen, and the branch undoes it and nothing else. */
async function mend({ bug: [path] }, { cwd, original }) {
  const steps = [
    callTool('run_test'),
    callTool('write_file', { path, content: original }),
    callTool('run_test'),
    finalAnswer('Mended'),
  ];
  const results = [];
  const model = await startModelServer(({ messages }) => {
    results.push(messages.at(-1).content);
    return steps[messages.filter(({ role }) => role === 'assistant').length];
  });
  const asUser = { ...env, OPENAI_BASE_URL: model.url, OPENAI_API_KEY: 'test', LOOP_MODEL: 'scripted' };
  const args = [MAIN, 'code', 'Fix the failing test', '--json'];
  const { stdout, stderr } = await exec(process.execPath, args, { cwd, env: asUser }).finally(model.close);
  const { branch, rounds } = JSON.parse(stdout);
  const git = async (...words) => (await exec('git', words, { cwd })).stdout;
  const expectations = {
    'the tests fail before any model call': / already fails:/.test(stderr),
    "the worker's tests fail, then pass": /^status: error/.test(results[1]) && /^status: success/.test(results[3]),
    'the first round passes': rounds === 1,
    'the branch changes one file': (await git('diff', '--name-only', 'HEAD', branch)) === `${path}\n`,
    'the branch has the mend': (await git('show', `${branch}:${path}`)) === original,
    "the user's folder is as it was": (await git('status', '--short')) === '',
  };
  const unmet = Object.keys(expectations).filter((name) => !expectations[name]);
  if (unmet.length > 0) throw new Error(`Not so: ${unmet.join('; ')}\n${stderr}`);
  return [...stderr.matchAll(/^ {2}test: (.+)/gm)].map(([, line]) => `\`${line}\``).join(', ');
}

mkdirSync(join(TOOLS, 'bin'), { recursive: true });
const words = process.argv.slice(2);
console.log('| Project | Stack | Test command that was found | Result | Seconds |\n| - | - | - | - | - |');
for (const project of PROJECTS) {
  const { name, stack } = project;
  if (words.length > 0 && !words.some((word) => `${name} ${stack}`.includes(word))) continue;
  try {
    const prepared = await prepare(project);
    const began = performance.now();
    const found = await mend(project, prepared);
    console.log(`| ${name} | ${stack} | ${found} | Branch | ${Math.round((performance.now() - began) / 1000)} |`);
  } catch (error) {
    console.log(`| ${name} | ${stack} | | Failed | |`);
    console.error(`${error.message.slice(-4000)}\n${error.stdout?.slice(-2000) ?? ''}`);
    process.exitCode = 1;
  }
}
if (process.exitCode) console.error(`The projects are kept in ${root}`);
else rmSync(root, { recursive: true, force: true });
