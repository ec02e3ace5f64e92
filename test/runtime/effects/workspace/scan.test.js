import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { LARGE_COPY_FILES } from '../../../../src/runtime/effects/workspace/copy/copy.ts';
import { project } from './harness.js';

const FILES = {
  '.gitignore': '*.o\n',
  'a/in/x': 'ax',
  'a/y': 'ay',
  'b/in/x': 'bx',
  'b/y': 'by',
  'c/.gitignore': 'z\n',
};
const BULK = Object.fromEntries(Array.from({ length: LARGE_COPY_FILES }, (_, n) => [`bulk/${n % 10}/${n}`, '']));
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

describe('the scan after a command', () => {
  it('finds in a large copy, where it looks only at what changed, what it finds in a small one', async () => {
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
