import { execFileSync, spawn } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openStore } from '../../../src/runtime/bus/local/store.ts';
import { openBus } from '../../../src/runtime/bus/open.ts';
import { tempFolder } from '../../support/runtime.js';
import { contract } from './contract.js';
import { count, log, mail, serve, site, texts } from './harness.js';

contract(site);

const counted = async (bus) => texts(await bus.read('counter.supervisor'));
const inOrder = (records) => records.every((record, index) => record.startsWith(`${index} `));

describe('the local store', () => {
  it('loses no commit while other processes open it in a loop', async () => {
    const place = site();
    const openers = count(2).map(() => place.peer('reopen'));
    await expect.poll(() => openers.every(({ said }) => said.length > 0)).toBe(true);
    const writers = count(2).map(() => place.peer('count', 600));
    for (const { exited } of writers) expect(await exited).toEqual([0, null]);
    const records = await counted(await place.open());
    expect(records.toSorted()).toEqual(writers.flatMap(({ said }) => said).sort());
    expect([records.length, inOrder(records)]).toEqual([1200, true]);
    for (const opener of openers) opener.signal('SIGKILL');
    for (const { exited } of openers) expect(await exited).toEqual([null, 'SIGKILL']);
  });

  it('can be opened while its last user closes it, and after one was killed while opening it', async () => {
    const place = site();
    mkdirSync(join(place.data, 'bus'));
    writeFileSync(join(place.data, 'bus', 'doorway'), '');
    const visitors = count(2).map(() => place.peer('visit', 200));
    for (const { exited } of visitors) expect(await exited).toEqual([0, null]);
    expect(await counted(await place.open())).toHaveLength(400);
  });

  it('keeps what it confirmed, and stays usable, when writers are killed as they commit', async () => {
    const place = site();
    const bus = await place.open();
    for (const _ of count(4)) {
      const writer = place.peer('count', 1e9);
      await expect.poll(() => writer.said.length).toBeGreaterThan(20);
      writer.signal('SIGKILL');
      await writer.exited;
      await bus.send([mail('still writable')]);
      const records = await counted(bus);
      expect([writer.said.filter((record) => !records.includes(record)), inOrder(records)]).toEqual([[], true]);
    }
  });

  it('takes over from a killed process without waiting for its lease, even before its parent has reaped it', async () => {
    const place = site();
    const bus = await place.open();
    await bus.send([mail('a')]);
    const holding = `
      import { openBus } from ${JSON.stringify(new URL('../../../dist/runtime/bus/open.js', import.meta.url))};
      const bus = await openBus({ data: process.argv[1], env: {} });
      const handle = () => process.kill(process.pid, 'SIGKILL');
      await bus.consume({ kind: 'inbox', loop: 'demo', role: 'writer' }, { slots: 1, leaseMs: 3_600_000, handle });`;
    const script = '"$0" --input-type=module -e "$1" "$2" & exec sleep 600 >&-';
    const parent = spawn('sh', ['-c', script, process.execPath, holding, place.data]);
    onTestFinished(() => parent.kill());
    await parent.stdout.toArray();
    const { got } = await serve(bus);
    await expect.poll(() => got).toMatchObject([{ data: 'a', count: 2 }]);
  });

  it('makes an append and its writes together or not at all, and spares the others in the commit', async () => {
    const bus = await site().open();
    const { got } = await serve(bus);
    const unstorable = { kind: 'log', journal: `${'x'.repeat(3000)}.a1`, data: '' };
    const results = await Promise.allSettled([
      bus.append('a.a1', 'a', 0, [mail('from a')]),
      bus.append('b.a1', 'b', 0, [mail('from b'), unstorable]),
      bus.append('c.a1', 'c', 0, [mail('from c')]),
    ]);
    expect(results.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled']);
    expect(await bus.read('b.a1')).toEqual([]);
    await expect.poll(() => texts(got)).toEqual(['from a', 'from c']);
  });

  it('compares with the true head after a commit that failed, and after the head was erased', async () => {
    const bus = await site().open();
    const first = await bus.append('a.a1', 'first', 0);
    const unstorable = { kind: 'log', journal: `${'x'.repeat(3000)}.a1`, data: '' };
    await expect(bus.append('a.a1', 'lost', first, [unstorable])).rejects.toThrow();
    const second = await bus.append('a.a1', 'second', first);
    await bus.erase('a.a1', [second]);
    expect(await bus.append('a.a1', 'stale', second)).toBe('conflict');
    await bus.append('a.a1', 'third', first);
    expect(texts(await bus.read('a.a1'))).toEqual(['first', 'third']);
  });

  it('refuses a write clearly when the disk is full, and loses nothing that it accepted', async () => {
    const place = site();
    await (await place.open()).close();
    const limited = { execPath: 'sh', execArgv: ['-c', 'ulimit -f 4000; exec "$0" "$@"', process.execPath] };
    const filler = place.peer('fill', undefined, { ...limited, silent: true });
    expect(await filler.exited).toEqual([0, null]);
    const [{ name, message, stored, readable }] = filler.said;
    expect([name, readable]).toEqual(['RefusedError', stored]);
    expect(message).toMatch(/disk is full/);
    const bus = await place.open();
    expect((await bus.read('big.supervisor')).map(({ data }) => data.trim())).toEqual(count(stored));
    expect(await bus.append('big.supervisor', 'more', await bus.head('big.supervisor'))).toBeGreaterThan(stored);
  });

  it('refuses a store of a later format', async () => {
    const place = site();
    await openStore(join(place.data, 'bus'), { format: 2 }).close();
    await expect(place.open()).rejects.toThrow(/has format 2.*Upgrade Loopwright/);
  });
});

describe('the data folder', () => {
  const open = async (data) => (await openBus({ data, env: {}, log })).close();

  it('ignores itself in git', async () => {
    const cwd = tempFolder();
    execFileSync('git', ['init', '-q'], { cwd });
    await open(join(cwd, 'any name.v1'));
    expect(execFileSync('git', ['status', '--porcelain'], { cwd, encoding: 'utf8' })).toBe('');
  });

  it("does not hide the user's own files from git", async () => {
    const folder = tempFolder();
    writeFileSync(join(folder, 'notes.md'), '');
    await open(folder);
    expect(existsSync(join(folder, '.gitignore'))).toBe(false);
  });

  it('cannot be a file', async () => {
    await expect(open(fileURLToPath(import.meta.url))).rejects.toThrow(/Cannot use .* as the data folder/);
  });
});
