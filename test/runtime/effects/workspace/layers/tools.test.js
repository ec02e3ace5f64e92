import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { isOnPath } from '../../../../../src/runtime/client/code/project.ts';
import { tempFolder } from '../../../../support/runtime.js';
import { CLOSED, project, read, write } from '../harness.js';

const pom = (inner) => `<project><modelVersion>4.0.0</modelVersion>${inner}<packaging>pom</packaging></project>`;
const PARENT = '<groupId>own</groupId><artifactId>parent</artifactId><version>1</version>';

it('runs a program that is linked from the search path into a virtual environment, and shows nothing else there', async () => {
  const tools = write(tempFolder(), {
    'bin/own': { link: '../own/bin/own' },
    'own/bin/own': { executable: '#!/bin/sh\nls "$(dirname "$0")/../own"' },
    'own/pyvenv.cfg': '',
    'own/auth.toml': '',
  });
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv('PATH', `${tools}/bin:${process.env.PATH}`);
  expect(await (await project({ a: '' })).step('own')).toBe('bin\npyvenv.cfg');
});

describe('real build tools, where they are installed', () => {
  it.runIf(isOnPath('go'))("Go builds once for a task's workers, and once for its checks", async () => {
    const { step } = await project({ 'go.mod': 'module own\n', 'a.go': 'package own\n' });
    const built = [];
    for (const purpose of ['work', 'work', 'check', 'check']) built.push(await step('go build -v', { purpose }));
    expect(built).toEqual(['own', '', 'own', '']);
  });

  it.runIf(isOnPath('cargo'))('Cargo builds again only after an edit, with a lock file that git ignores', async () => {
    const files = {
      '.gitignore': 'target\nCargo.lock\n',
      'Cargo.toml': '[package]\nname = "own"\nversion = "1.0.0"\nedition = "2021"\n',
      'Cargo.lock': 'version = 3\n[[package]]\nname = "own"\nversion = "1.0.0"\n',
      'src/lib.rs': '',
    };
    const { step, path } = await project(files, { layers: { include: ['Cargo.lock'] } });
    const check = () => step('cargo check --locked', { purpose: 'check' });
    expect(await check()).toMatch(/^Checking own.*Finished/s);
    expect(await check()).toMatch(/^Finished/);
    await step('echo broken > src/lib.rs; touch -t 200101010000 src/lib.rs');
    expect(await check()).toContain('could not compile');
    expect(read(path)).toEqual(files);
  });

  it.runIf(isOnPath('mvn')).each([undefined, { run: 'mvn -q validate', policy: CLOSED }])(
    "Maven finds a parent that only the user's local repository has (setup: %j)",
    async (setup) => {
      const repository = { '.m2/repository/own/parent/1/parent-1.pom': pom(PARENT) };
      const home = write(tempFolder(), repository);
      onTestFinished(() => vi.unstubAllEnvs());
      vi.stubEnv('HOME', home);
      const files = {
        'pom.xml': pom(`<parent>${PARENT}</parent><artifactId>child</artifactId>`),
        // Maven ends before optimised code would repay its compiling.
        '.mvn/jvm.config': '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC',
      };
      const { step } = await project(files, { layers: { setup } });
      expect(await step('mvn -B validate')).toContain('BUILD SUCCESS');
      expect(read(home)).toEqual(repository);
    },
  );
});
