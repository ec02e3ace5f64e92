import { describe, expect, it } from 'vitest';
import { CLOSED, machine, project, read } from '../harness.js';

const FILES = { '.gitignore': 'node_modules\ndist\ndeps/\n', 'package.json': 'one', 'src/a.js': 'a' };
/** Each run leaves another mark. */
const INSTALL = 'grep -v broken package.json && mkdir node_modules && od -N8 -tx8 -An /dev/urandom > node_modules/mark';
const MARK = 'cat node_modules/mark';
const withSetup = (run, inputs) => ({ setup: { run, policy: CLOSED, inputs } });

describe.each([true, false])('setup (sandbox: %s)', (sandbox) => {
  it('runs once for all tasks and processes, until an input changes', async () => {
    const { step, open, base, blobs, data, config, path, checkout } = await project(FILES, {
      sandbox,
      layers: withSetup(INSTALL),
    });
    const mark = await step(MARK);
    expect(mark).toMatch(/^\w{16}$/);
    await step('echo b > src/a.js');
    const elsewhere = await machine(blobs, { data, sandbox }).checkout(base, config, { task: 'second', base });
    expect([await step(MARK), await step(MARK, { on: elsewhere, purpose: 'check' })]).toEqual([mark, mark]);
    expect((await checkout.locate('node_modules/mark', 'read')).isShared).toBe(true);

    await step('echo two > package.json');
    const { tree } = await checkout.commit();
    const marks = [await step(MARK), await step(MARK, { on: await open(tree), purpose: 'check' })];
    expect(marks[1]).toBe(marks[0]);
    expect(new Set([mark, marks[0], await step(MARK, { on: await open(tree, 'second') })]).size).toBe(3);
    expect(read(path)).toEqual(FILES);
  });

  it("links a monorepo's packages to the copy", async () => {
    const layers = withSetup('mkdir node_modules && ln -s ../src node_modules/own');
    const { step } = await project(FILES, { sandbox, layers });
    await step('echo edited > src/a.js');
    expect(await step('cat node_modules/own/a.js', { purpose: 'check' })).toBe('edited');
  });

  it('leads an editable install to the copy', async () => {
    const pth = `$(venv/bin/python -c 'import site; print(site.getsitepackages()[0])')/own.pth`;
    const layers = withSetup(`python3 -m venv --without-pip venv && echo "$PWD/src" > "${pth}"`);
    const { step } = await project({ 'src/own.py': 'print("original")' }, { sandbox, layers });
    await step(`echo 'print("edited")' > src/own.py`);
    expect(await step('venv/bin/python -B -c "import own"', { purpose: 'check' })).toBe('edited');
  });
});

describe('setup', () => {
  it("shares only what it made from the user's own files", async () => {
    const layers = withSetup('mkdir deps && cp src/a.js deps', ['package.json']);
    const { step, open, variant } = await project(FILES, { layers });
    expect(await step('cat deps/a.js', { on: await open(await variant('echo edited > src/a.js')) })).toBe('a');
  });

  it('gives a check what it made, whatever a worker did to that', async () => {
    const layers = { ...withSetup('mkdir deps dist && echo made | tee deps/x > dist/x'), scratch: true };
    const { step, checkout } = await project(FILES, { layers });
    expect(await step('echo faked > dist/x; echo faked > deps/x; : > .gitignore')).toContain('Read-only');
    expect(await step('cat deps/x dist/x')).toBe('made\nfaked');
    expect(await step('cat deps/x dist/x', { purpose: 'check' })).toBe('made\nmade');
    expect(checkout.paths()).toEqual(Object.keys(FILES));
  });

  it('fails the check when an edit breaks it, and lets the worker mend that', async () => {
    const { step, sh } = await project(FILES, { layers: withSetup(INSTALL) });
    const mark = await step(MARK);
    await step('echo broken > package.json');
    expect(await sh('true', { purpose: 'check' })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("this task's changes"),
    });
    expect(await step(`${MARK}; printf one > package.json`)).toMatch(new RegExp(`^${mark}.*setup failed`, 's'));
    expect(await step(MARK, { purpose: 'check' })).toBe(mark);
  });

  it("refuses to run commands when it fails on the user's own files", async () => {
    const { sh } = await project(FILES, { layers: withSetup('echo no registry; exit 7') });
    await expect(sh('true')).rejects.toThrow(/own files.*exited with code 7:\nno registry/s);
  });

  it("can build with the user's own dependencies, and never writes to them", async () => {
    const files = { ...FILES, 'node_modules/tool': 'tool' };
    const { step, path } = await project(files, {
      layers: withSetup('cp node_modules/tool dist && ! rm node_modules/tool'),
    });
    expect(await step('cat dist node_modules/tool')).toBe('tooltool');
    expect(read(path)).toEqual(files);
  });
});
