import { readdirSync } from 'node:fs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { initRepository } from '../../../../support/git.js';
import { tempFolder } from '../../../../support/runtime.js';
import { project, read, write } from '../harness.js';

const FILES = { '.gitignore': 'out/\n*.log\n', 'src/a.js': 'a' };
const BUILD = 'mkdir -p out && echo built > out/a && echo log > src/a.log';
const LIST = 'find . -type f ! -name .gitignore | sort | xargs';

describe('scratch', () => {
  it("lasts for an assignment's later commands, and reaches no tree, check or next assignment", async () => {
    const { step, sh, checkout, base, open } = await project(FILES, { layers: { scratch: true } });
    await step(BUILD);
    await sh('echo changed > src/a.js');
    await checkout.rollback();
    expect(await step('cat out/a src/a.log src/a.js')).toBe('built\nlog\na');
    expect((await checkout.commit()).tree).toBe(base);
    await expect(checkout.locate('out/a', 'read')).rejects.toThrow('only commands can use it');

    await sh('echo late > late.log');
    expect(await step(LIST, { purpose: 'check' })).toBe('./src/a.js');
    await step(BUILD);
    await checkout.release();
    expect(await step(LIST, { on: await open() })).toBe('./src/a.js');
  });

  it("holds Python's bytecode though no rule ignores it, unless git tracks the file", async () => {
    const before = (path) => write(initRepository(path), { '__pycache__/mine.pyc': '' });
    const layers = { scratch: true, git: true };
    const { step, checkout } = await project({ 'data/__pycache__/kept.pyc': '' }, { before, layers });
    expect(await step('mkdir __pycache__ && touch __pycache__/m.pyc && git status --short')).toBe('');
    expect(checkout.paths()).toEqual(['data/__pycache__/kept.pyc']);
  });

  it('is not kept unless the loop asks for it', async () => {
    const { step } = await project(FILES);
    await step(BUILD);
    expect(await step(LIST)).toBe('./src/a.js');
  });

  it('becomes a file of the task once it is no longer ignored', async () => {
    const { step, checkout } = await project(FILES, { layers: { scratch: true } });
    await step(BUILD);
    await step('echo out/ > .gitignore');
    expect(await step(LIST, { purpose: 'check' })).toBe('./src/a.js ./src/a.log');
    expect(checkout.paths()).toContain('src/a.log');
  });
});

describe('include', () => {
  const ignored = {
    '.gitignore': 'gen/\n_version.py\n',
    'gen/deep/x.pb': 'pb',
    'gen/other': 'no',
    'p/_version.py': 'v1',
  };
  const files = { ...ignored, 'p/a.py': '', '.env.local': 'local', '.env': 'KEY=1' };

  it.each([true, false])(
    'shows ignored files to commands, and keeps them out of every tree (sandbox: %s)',
    async (sandbox) => {
      const layers = { include: ['.env.local', '**/_version.py', '**/*.pb'], scratch: true };
      const { step, checkout, path } = await project(files, { layers, sandbox });
      expect(await step(LIST)).toBe('./.env.local ./gen/deep/x.pb ./p/_version.py ./p/a.py');
      await step(': > .gitignore; echo v2 > p/_version.py');
      expect(checkout.paths()).toEqual(['.gitignore', 'p/a.py']);
      expect(await step('cat p/_version.py', { purpose: 'check' })).toBe('v1');
      expect(read(path)).toEqual(files);
    },
  );

  it('sees a file that the user makes later', async () => {
    const { step, path } = await project({ a: '' }, { layers: { include: ['.env.*'] } });
    await step('true');
    write(path, { '.env.test': 'new' });
    expect(await step('cat .env.test')).toBe('new');
  });

  it.each([
    [{ '.env.test': '' }, 'test -n "$FROM_DOTENV"', /\.env\.test.*workspace\.include/],
    [ignored, `echo "No module named 'p._version'"; false`, /p\/_version\.py.*workspace\.include/],
    [{ '.gitignore': 'venv', 'venv/pyvenv.cfg': '' }, 'venv/bin/python', /venv.*workspace\.share/],
    [
      { '.gitignore': '*.lock', 'Cargo.lock': '' },
      'echo Could not resolve host; false',
      /Cargo\.lock.*workspace\.include/,
    ],
    [{ '.gitignore': 'dist', 'b/dist/i.js': '' }, 'echo Failed to resolve entry; false', /b\/dist.*workspace\.include/],
    [{}, 'git describe', /workspace\.git/],
    [ignored, 'echo 1 is not 2; false', /^1 is not 2$/],
  ])('is named by a failure that a missing file may explain: %j', async (own, line, said) => {
    const { step } = await project({ a: '', ...own });
    expect(await step(line)).toMatch(said);
  });
});

describe('build caches', () => {
  const CRATE = { 'Cargo.toml': '', '.gitignore': 'target', 'lib.rs': 'one' };
  const add = (word) =>
    `mkdir -p target; for f in ~/.cache/seen target/seen; do echo ${word} >> $f; xargs < $f; done | uniq`;

  it("last for a task, apart for its workers and its checks, and are no other task's", async () => {
    const { step, checkout, open, base } = await project(CRATE);
    await step(add('w1'));
    expect(await step(add('c1'), { purpose: 'check' })).toBe('c1');
    await checkout.release();
    const [on, other] = [await open(), await open(base, 'second')];
    expect(await step(add('w2'), { on })).toBe('w1 w2');
    expect(await step(add('c2'), { on, purpose: 'check' })).toBe('c1 c2');
    expect(await step(add('x'), { on: other, purpose: 'check' })).toBe('x');
  });

  it("start from that of checks on the user's own files, and of no others", async () => {
    const { step, workspaces, config, base, open, variant } = await project(CRATE);
    for (const [tree, word] of [
      [base, 'seed'],
      [await variant('echo two > lib.rs'), 'edited'],
    ]) {
      const on = await workspaces.checkout(tree, config, { base });
      await step(add(word), { on, purpose: 'check' });
      await on.release();
    }
    expect(await step(add('w'))).toBe('seed w');
    expect(await step(add('c'), { on: await open(base, 'second'), purpose: 'check' })).toBe('seed c');
  });

  it('see an edit whose time was set back', async () => {
    const { step } = await project(CRATE);
    await step('mkdir target; touch -t 200101010000 target/built', { purpose: 'check' });
    await step('echo two > lib.rs; touch -t 199901010000 lib.rs');
    expect(await step('find lib.rs -newer target/built', { purpose: 'check' })).toBe('lib.rs');
  });

  it("stay out of the user's folder, though sandbox.write names target", async () => {
    const { step, path } = await project(CRATE);
    const policy = { write: [`${path}/target`] };
    await step(add('one'), { policy });
    expect(await step(add('two'), { policy })).toBe('one two');
    expect(read(path)).toEqual(CRATE);
  });

  it('keep nothing of a hidden run, and neither does anything else', async () => {
    const before = (path) => initRepository(path);
    const { step, sh, data } = await project(CRATE, { before, layers: { scratch: true, git: true } });
    const policy = { write: [tempFolder()] };
    await step(add('c1'), { purpose: 'check' });
    const leak = `echo HUSH | tee new .env.x lib.rs ${policy.write}/x .git/x; git add -A; git commit -qm HUSH`;
    const { stdout } = await sh(`${add('HUSH')}; ${leak}`, { purpose: 'hidden', policy });
    expect(stdout).toBe('c1 HUSH\nHUSH\n');
    expect(Object.values(read(data)).filter((content) => String(content).includes('HUSH'))).toEqual([]);
    expect(readdirSync(policy.write[0])).toEqual([]);
    expect(await step(`${add('c2')}; git log --format=%s`, { purpose: 'check' })).toBe('c1 c2\nFirst');
  });
});

describe("the user's package caches", () => {
  it('are read-only, and shown without credentials to a project that uses them', async () => {
    const home = write(tempFolder(), {
      '.m2/repository/a.jar': 'jar',
      '.m2/settings.xml':
        '<settings><servers><server><password>HUSH</password></server></servers><mirrors>m</mirrors></settings>',
      '.cargo/registry/b.crate': 'crate',
      '.cargo/config.toml': '[registries.own]\nindex = "https://me:HUSH@example.com"\ntoken = "HUSH"\n',
      'go/pkg/mod/c.go': 'go',
    });
    const before = read(home);
    onTestFinished(() => vi.unstubAllEnvs());
    for (const name of ['CARGO_HOME', 'GOPATH', 'GOMODCACHE']) vi.stubEnv(name, '');
    vi.stubEnv('HOME', home);
    const { step } = await project({ 'pom.xml': '', 'Cargo.toml': '', 'go.mod': '' });
    const packages = '~/.m2/repository/a.jar ~/.cargo/registry/b.crate $GOMODCACHE/c.go';
    expect(await step(`cat ${packages}; rm -f ${packages} 2>/dev/null`)).toBe('jarcratego');
    const settings = await step('cat ~/.m2/settings.xml ~/.cargo/config.toml');
    expect(settings).toMatch(/<offline>true<.*<mirrors>m<.*https:\/\/example\.com/s);
    expect([settings.includes('HUSH'), read(home)]).toEqual([false, before]);
    expect(await (await project({ a: '' })).step('test -e ~/.m2 || echo none')).toBe('none');
  });
});
