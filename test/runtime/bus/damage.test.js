/** A store whose files are damaged, and a disk that is full. */
import { execFile, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import { defineLoop, openRuntime } from '../../../src/index.ts';
import { openStore } from '../../../src/runtime/bus/local/store.ts';
import { openVectorCache } from '../../../src/runtime/effects/memory/vector-cache.ts';
import { SHORT_LIVED } from '../../support/bundle.js';
import { startCli } from '../../support/cli.js';
import { tempFolder } from '../../support/runtime.js';
import { count, site } from './harness.js';

const loop = defineLoop({ roles: [{ name: 'worker', run: () => 'done' }], loop: { type: 'pipeline' } });
const overwrite = (file, from) => writeFileSync(file, readFileSync(file).fill(randomBytes(999), from));
const contentOf = (file) => existsSync(file) && readFileSync(file, 'hex');

const DAMAGES = [
  ['emptied', 'is empty', (file) => truncateSync(file, 0)],
  ['cut in its first pages', 'is cut short', (file) => truncateSync(file, 5000)],
  ['cut in half', 'is cut short', (file) => truncateSync(file, statSync(file).size / 2)],
  ['overwritten', 'has been overwritten', (file) => overwrite(file, 0)],
  ['overwritten from the middle', 'has been overwritten', (file) => overwrite(file, statSync(file).size / 2)],
  ['deleted', 'is missing', (file) => rmSync(file)],
];

async function listed(data) {
  const runtime = await openRuntime({ data, env: {} });
  return runtime
    .list()
    .then((tasks) => tasks.map(({ task_id }) => task_id))
    .finally(runtime.close);
}

/** A data folder that has a task, and the view that lists it. */
async function usedFolder() {
  const data = tempFolder();
  const runtime = await openRuntime({ data, env: {} });
  await runtime.run(loop, { id: 't1', goal: 'Do it' });
  await runtime.list();
  await runtime.close();
  return data;
}

describe.each(DAMAGES)('a file that is %s', (_, words, damage) => {
  it('is named with the way back and left alone, if it holds the tasks', async () => {
    const data = await usedFolder();
    const file = join(data, 'bus', 'store.mdb');
    const backup = readFileSync(file);
    damage(file);
    const damaged = contentOf(file);
    for (const _ of count(2)) await expect(listed(data)).rejects.toThrow(RegExp(`${file} ${words}.*from a backup`));
    expect(contentOf(file)).toBe(damaged);
    writeFileSync(file, backup);
    expect(await listed(data)).toEqual(['t1']);
  });

  it('is made again, if it is a view or a lock', async () => {
    const data = await usedFolder();
    for (const file of ['blackboard/local/store.mdb', 'bus/gate.mdb', 'bus/gate.mdb-lock', 'bus/store.mdb-lock']) {
      damage(join(data, file));
    }
    expect(await listed(data)).toEqual(['t1']);
  });

  it('is made again, if it caches vectors', async () => {
    const data = tempFolder();
    const [before, after] = [openVectorCache(data), openVectorCache(data)];
    await before.put('model', new Map([['old', Int8Array.of(1)]]));
    await before.close();
    damage(join(data, 'vectors', 'store.mdb'));
    await after.put('model', new Map([['new', Int8Array.of(2)]]));
    expect(['old', 'new'].map(await after.reader('model'))).toEqual([undefined, Int8Array.of(2)]);
    await after.close();
  });
});

describe('a store', () => {
  it('that is gone from beside its gate stops a command with exit 1', async () => {
    const data = await usedFolder();
    for (const file of ['store.mdb', 'store.mdb-lock']) rmSync(join(data, 'bus', file));
    utimesSync(join(data, 'bus', 'gate.mdb'), 0, 0);
    const stderr = expect.stringMatching(/^The store .*store\.mdb is missing.*move that folder away.*\n$/);
    expect(await startCli(['list', '--data', data]).exited).toMatchObject({ code: 1, stderr });
    rmSync(join(data, 'bus'), { recursive: true });
    expect(await listed(data)).toEqual([]);
  });

  it('whose last pages were freed before they were written is sound', async () => {
    const folder = tempFolder();
    const store = openStore(folder, { format: 1 });
    const table = store.table('table');
    const size = () => statSync(join(folder, 'store.mdb')).size;
    const isShort = () => size() < (table.getStats().lastPageNumber + 1) * table.getStats().pageSize;
    for (let round = 0; !isShort() && round < 20; round++) {
      store.commit(() => {
        table.putSync('kept', round);
        table.putSync('freed', 'x'.repeat(100_000 * (round + 1)));
        table.removeSync('freed');
      });
    }
    expect(isShort()).toBe(true);
    const kept = table.get('kept');
    await store.close();
    const again = openStore(folder, { format: 1 });
    expect(again.table('table').get('kept')).toBe(kept);
    await again.close();
  });

  it('whose maker was killed is finished by the next process', async () => {
    const data = tempFolder();
    mkdirSync(join(data, 'bus'));
    for (const file of ['unfinished', 'gate.mdb', 'store.mdb-lock', 'store.mdb'])
      writeFileSync(join(data, 'bus', file), '');
    expect([await listed(data), existsSync(join(data, 'bus', 'unfinished'))]).toEqual([[], false]);
  });

  it('is made once by processes that start together', async () => {
    const place = site();
    const peers = count(4).map(() => place.peer('found', 25));
    for (const { exited } of peers) expect(await exited).toEqual([0, null]);
    expect(peers.flatMap(({ said }) => said).sort()).toEqual(count(25).sort());
  });
});

describe.skipIf(spawnSync('unshare', ['-Urm', 'true']).status !== 0)('on a disk with little room', () => {
  const script = fileURLToPath(new URL('small-disk.js', import.meta.url));
  const mounted = `mount -t tmpfs -o size=2m tmpfs "$2" && exec "$0" ${SHORT_LIVED.join(' ')} "$@"`;

  it.each([
    ['submit', 'queued'],
    ['list', 'queued'],
    ['run', 'succeeded'],
  ])('a first %s fails clearly, and works once there is room', async (step, status) => {
    const args = ['-Urm', 'sh', '-c', mounted, process.execPath, script, tempFolder(), step];
    const results = JSON.parse((await promisify(execFile)('unshare', args)).stdout);
    const refused = { full: expect.stringMatching(/^RefusedError: .*disk is full.*free some space/), freed: status };
    expect(results.length).toBeGreaterThan(2);
    expect(results).toEqual([...results.slice(1).map(() => refused), { full: status, freed: status }]);
  });
});
