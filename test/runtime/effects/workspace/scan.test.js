import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { LARGE_FOLDER_FILES } from '../../../../src/runtime/effects/workspace/saved-state.ts';
import { machine, memoryBlobs, project } from './harness.js';

const FILES = {
  '.gitignore': '*.o\n',
  'a/in/x': 'ax',
  'a/y': 'ay',
  'b/in/x': 'bx',
  'b/y': 'by',
  'c/.gitignore': 'z\n',
};
const BULK = Object.fromEntries(Array.from({ length: LARGE_FOLDER_FILES }, (_, n) => [`bulk/${n % 10}/${n}`, '']));
const SHOW = 'find . -path ./bulk -prune -o -type f -exec cksum {} + -o -print | sort';
const STEPS = [
  'touch -r a/y stamp.o; printf AY > a/y; touch -r stamp.o a/y',
  'mv a t; mv b a; mv t b; touch a/new b/new',
  'mv a/in t; mv b/in a/in; mv t b/in',
  'echo z > c/z; echo o > a/in/x.o; mkdir -p empty/inner',
  'rm c/.gitignore',
  'chmod +x b/in/x; ln -s y b/link',
  'rm -r a; echo file > a',
  ': > .gitignore',
  'rm a; mv b/in a',
];

describe('a copy', () => {
  it('that is large, and so scanned only where it changed, ends up as a small one does', async () => {
    const layers = { scratch: true };
    const both = [await project(FILES, { layers }), await project({ ...FILES, ...BULK }, { layers })];
    async function take({ sh, step, checkout }, line) {
      // A file that is younger than a tick of the file system's clock is looked at in any case.
      await setTimeout(25);
      await step('true');
      await sh(line);
      await checkout.rollback();
      const undone = await step(SHOW);
      await setTimeout(25);
      await step('true');
      await step(line);
      const paths = checkout.paths().filter((path) => !path.startsWith('bulk/'));
      return { undone, done: await step(SHOW), paths };
    }
    for (const line of STEPS) {
      const [small, large] = await Promise.all(both.map((each) => take(each, line)));
      expect(large, line).toEqual(small);
    }
    const [small, large] = await Promise.all(
      both.map(async ({ workspaces, base, checkout }) =>
        String(await workspaces.diff(base, (await checkout.commit()).tree)),
      ),
    );
    expect([large, small]).toEqual([small, expect.stringContaining('+AY')]);
  });

  it('that is large is left to the next process with nothing of its task, and with what has changed since', async () => {
    const layers = { scratch: true };
    const { step, workspaces, blobs, data, config, path } = await project({ ...FILES, ...BULK }, { layers });
    const inode = await step('echo edited > a/y; echo scratch > a/in/x.o; ls -i bulk/1/1');
    await setTimeout(25);
    await workspaces.snapshot(config);
    await workspaces.close();
    execFileSync('sh', ['-c', 'cd workspaces/parked/*.*/files && echo damaged > b/y && rm a/in/x'], { cwd: data });
    execFileSync('sh', ['-c', 'printf BX > b/in/x; rm -r bulk/2; echo > bulk/2; echo 3 >> .gitignore'], { cwd: path });

    const next = machine(blobs, { data });
    const puts = blobs.puts;
    const tree = await next.snapshot(config);
    expect(blobs.puts - puts).toBeLessThan(10);
    expect(tree).toBe(await machine(memoryBlobs()).snapshot(config));
    const on = await next.checkout(tree, config);
    expect(await step('cat a/y a/in/* b/y b/in/x; ls -i bulk/1/1', { on })).toBe(`ayaxbyBX${inode}`);
  });

  it.each(['deep', 'ignored.o'])('survives a path longer than the system allows, in %s', async (top) => {
    const { sh, step, checkout, workspaces, data } = await project(FILES);
    const dig = `for (const name of ['${top}', ...Array(30).fill('d'.repeat(200))]) { fs.mkdirSync(name); process.chdir(name) } fs.writeFileSync('f', '')`;
    expect(await sh(`node -e "${dig}"`)).toMatchObject({ code: 0 });
    if (top === 'deep') await expect(checkout.commit()).rejects.toThrow('A path is longer than the system allows');
    await checkout.rollback();
    expect(await step('ls; cat a/y')).toBe('a\nb\nc\nay');
    await sh(`node -e "${dig}"`);
    await workspaces.close();
    expect(readdirSync(join(data, 'workspaces/copies'))).toEqual([]);
  });
});
