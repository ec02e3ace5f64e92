/**
 * Times a warm round of one edit and one run of the tests, under `loopwright code` and by hand, in turns. The model is
 * scripted, and does the round by hand while the task waits for its reply. The method is in docs/benchmarks/projects.md.
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { callTool, finalAnswer } from '../../dist/testing/index.js';
import { env, exec, isKept, picked, prepare, root } from './prepare.js';
import { median, withModel } from './scripted.js';

const ROUNDS = Number(process.env.ROUNDS ?? 7);
const WARM_UP = 1;

/** In a session of its own, as a sandboxed command is: on a busy machine, Linux shares the CPU between sessions. */
async function runByHand(line, cwd) {
  const options = { cwd, env: { ...env, CI: 'true' }, detached: true, stdio: 'ignore' };
  const [code] = await once(spawn('sh', ['-c', line], options), 'exit');
  if (code !== 0) throw new Error(`${line} failed in ${cwd}`);
}

async function measure({ bug: [path] }, { cwd, original }) {
  // Each round moves every line, so that no cache can hold its result.
  const comment = `${path.endsWith('.py') ? '#' : '//'} Edit ${Date.now()}\n`;
  const edited = (round) => comment.repeat(round + 1) + original;
  const testCommand = () => parse(readFileSync(join(cwd, '.loopwright/loops/rounds.yaml'), 'utf8')).commands.test;
  const times = { own: [], byHand: [] };
  let began;
  async function reply(step, result) {
    if (step % 2 === 1) return callTool('run_test');
    if (step > 0) {
      times.own.push(performance.now() - began);
      if (!result.startsWith('status: success')) return finalAnswer(result);
      const line = testCommand();
      began = performance.now();
      writeFileSync(join(cwd, path), edited(step / 2 - 1));
      await runByHand(line, cwd);
      times.byHand.push(performance.now() - began);
    }
    if (step / 2 === WARM_UP + ROUNDS) return finalAnswer('Done');
    began = performance.now();
    return callTool('write_file', { path, content: edited(step / 2) });
  }
  rmSync(join(cwd, '.loopwright'), { recursive: true, force: true });
  await exec('git', ['update-ref', '-d', 'refs/heads/loopwright/rounds'], { cwd });
  await withModel(cwd, ['code', 'Edit and test', '--id', 'rounds'], reply).finally(() =>
    exec('git', ['checkout', path], { cwd }),
  );
  if (times.byHand.length !== WARM_UP + ROUNDS) throw new Error(`A round failed in ${cwd}`);
  return [times.byHand, times.own].map((each) => median(each.slice(WARM_UP)) / 1000);
}

console.log('| Project | By hand, seconds | Under `code`, seconds | Ratio |\n| - | - | - | - |');
for (const project of picked.filter(({ runsByHand }) => runsByHand)) {
  const [byHand, own] = await measure(project, await prepare(project));
  console.log(`| ${project.name} | ${[byHand, own, own / byHand].map((figure) => figure.toFixed(2)).join(' | ')} |`);
}
if (!isKept) rmSync(root, { recursive: true, force: true });
