/**
 * Fetches published projects from their registries, plants a bug in each, and has `loopwright code` reach a branch with
 * no configuration. The model is scripted: it knows the mend. Arguments pick projects by a word of their name or stack.
 */
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { callTool, finalAnswer } from '../../dist/testing/index.js';
import { exec, isKept, picked, prepare, root } from './prepare.js';
import { withModel } from './scripted.js';

/** Throws unless the bug was seen, and the branch undoes it and nothing else. */
async function mend({ bug: [path] }, { cwd, original }) {
  const steps = [
    callTool('run_test'),
    callTool('write_file', { path, content: original }),
    callTool('run_test'),
    finalAnswer('Mended'),
  ];
  const results = [];
  rmSync(join(cwd, '.loopwright'), { recursive: true, force: true });
  const { stdout, stderr } = await withModel(cwd, ['code', 'Fix the failing test', '--json'], (step, result) => {
    results.push(result);
    return steps[step];
  });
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
  if (unmet.length > 0) throw new Error(`Not so: ${unmet.join('; ')}\n${stderr}\n${results.at(-1)}`);
  return [...stderr.matchAll(/^ {2}test: (.+)/gm)].map(([, line]) => `\`${line}\``).join(', ');
}

console.log('| Project | Stack | Test command that was found | Result | Seconds |\n| - | - | - | - | - |');
for (const project of picked) {
  const { name, stack } = project;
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
else if (!isKept) rmSync(root, { recursive: true, force: true });
