/**
 * Times the start of a task and its steps in a generated repository, through the command line and with a scripted model.
 * Usage: node bench/projects/large.js [FILES]. The method is in docs/benchmarks/projects.md.
 */
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { callTool, finalAnswer } from '../../dist/testing/index.js';
import { COMMIT, exec, isKept, root } from './prepare.js';
import { median, withModel } from './scripted.js';

const FILES = Number(process.argv[2] ?? 50_000);
const PER_FOLDER = 25;
const [STEPS, TASKS] = [7, 3];
const IGNORED = 'node_modules dist/ build/ coverage *.log *.tmp .cache .DS_Store __pycache__ *.pyc';
const KINDS = {
  'An edit by a file tool': (turn) => callTool('write_file', { path: 'src/0/0/0.js', content: `${turn}` }),
  'A command that changes a file': (turn) => callTool('run_command', { command: `echo ${turn} >> src/0/0/1.js` }),
};

async function generate(files) {
  const cwd = join(root, `generated-${files}`);
  rmSync(cwd, { recursive: true, force: true });
  for (let n = 0; n < files; n++) {
    const folder = Math.floor(n / PER_FOLDER);
    const parent = join(cwd, `src/${Math.floor(folder / 50)}/${folder % 50}`);
    mkdirSync(parent, { recursive: true });
    writeFileSync(join(parent, `${n}.js`), `export const value = ${n};\n`.repeat(40));
  }
  writeFileSync(join(cwd, '.gitignore'), IGNORED.replaceAll(' ', '\n'));
  await exec('sh', ['-c', COMMIT], { cwd });
  return cwd;
}

/** Of the process and the children that it has waited for. Only Linux says, in ticks of 10 ms. */
function cpuMs(pid) {
  if (process.platform !== 'linux') return Number.NaN;
  const fields = readFileSync(`/proc/${pid}/stat`, 'latin1').replace(/.*\) /s, '').split(' ');
  return fields.slice(11, 15).reduce((sum, ticks) => sum + 10 * ticks, 0);
}

/** When each request reached the model: the clock's and the CPU's milliseconds from the start of the process. */
async function task(cwd, args, steps) {
  const began = performance.now();
  const times = [];
  await withModel(cwd, args, (step, result, pid) => {
    times.push([performance.now() - began, cpuMs(pid)]);
    if (step > 0 && !result.startsWith('status: success')) throw new Error(result);
    return steps[step] ?? finalAnswer('Done');
  });
  return times;
}

const folders = [await generate(100), await generate(FILES)];
const samples = new Map();
function note(name, column, until, since = [0, 0]) {
  if (!samples.has(name)) samples.set(name, [[], [], [], []]);
  for (const kind of [0, 1]) samples.get(name)[2 * kind + column].push(until[kind] - since[kind]);
}
const CODE = ['code', 'Edit', '--check', 'true'];
const LOOP = {
  workspace: { git: true, scratch: true },
  roles: [{ name: 'coder', model: 'large', tools: ['run_command'] }],
  loop: { type: 'pipeline' },
};
const first = [callTool('run_command', { command: 'true' })];
for (const [column, cwd] of folders.entries())
  note(
    'The first `code`, to its first model call',
    column,
    (await task(cwd, CODE, [KINDS['An edit by a file tool'](0)]))[0],
  );
for (let turn = 0; turn < TASKS; turn++) {
  for (const [column, cwd] of folders.entries()) {
    const steps = Object.values(KINDS).flatMap((kind) => Array.from({ length: STEPS }, (_, n) => kind(n)));
    const times = await task(cwd, CODE, steps);
    note('A later `code`, to its first model call', column, times[0]);
    for (const index of steps.keys())
      note(Object.keys(KINDS)[Math.floor(index / STEPS)], column, times[index + 1], times[index]);
  }
}
for (const cwd of folders) writeFileSync(join(cwd, 'loop.yaml'), JSON.stringify(LOOP));
for (let turn = 0; turn <= TASKS; turn++) {
  for (const [column, cwd] of folders.entries()) {
    const [called, ran] = await task(cwd, ['run', 'loop.yaml', 'Edit'], first);
    if (turn === 0) continue;
    note('A later `run`, to its first model call', column, called);
    note('A later `run`, to the end of its first command', column, ran);
  }
}
const many = FILES.toLocaleString('en');
console.log(`| Milliseconds | Clock, 100 files | ${many} | CPU, 100 files | ${many} |\n| - | - | - | - | - |`);
for (const [name, columns] of samples)
  console.log(`| ${name} | ${columns.map((each) => Math.round(median(each))).join(' | ')} |`);
if (!isKept) rmSync(root, { recursive: true, force: true });
