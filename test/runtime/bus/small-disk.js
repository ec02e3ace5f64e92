/** Run on a small disk of its own. For each amount of room, it tries a step, frees the disk and tries again. */
import { rmSync, statfsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineLoop, openRuntime } from '../../../dist/index.js';

const [disk, step] = process.argv.slice(2);
const [data, filler] = [join(disk, 'data'), join(disk, 'filler')];
const roles = [{ name: 'worker', run: () => 'x'.repeat(20_000) }];
const loop = defineLoop({ roles, loop: { type: 'pipeline' }, limits: { lease: '1s' } });
const task = { id: 't1', goal: 'Do it' };

let runtime;
const open = async () => (runtime ??= await openRuntime({ data, env: { LOG_LEVEL: 'silent' } }));
const submit = async () => (await (await open()).submit(loop, task)).status;
const list = async () => (await runtime.list()).map(({ status }) => status).join();
const run = async () => (await runtime.run(loop, task)).status;
const [prepare, attempt] = { submit: [() => {}, submit], list: [submit, list], run: [submit, run] }[step];

const results = [];
for (let room = 0; results.at(-1)?.full.includes(' ') ?? true; room += step === 'run' ? 28 * 1024 : 12 * 1024) {
  await prepare();
  const { bavail, bsize } = statfsSync(disk);
  writeFileSync(filler, Buffer.alloc(bavail * bsize - room));
  const full = await attempt().catch(({ name, message }) => `${name}: ${message}`);
  rmSync(filler);
  results.push({ full, freed: await attempt() });
  await runtime.close();
  runtime = undefined;
  rmSync(data, { recursive: true });
}
console.log(JSON.stringify(results));
