/**
 * `--mode quick` keeps the tests that need no other program, and runs them on the local bus only. `--mode agents` runs
 * those that need real coding agents, and no others.
 */
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const files = readdirSync(new URL('test', import.meta.url), { recursive: true })
  .filter((path) => /\.test\.[jt]s$/.test(path))
  .map((path) => `test/${path}`);

/** Whether the test file, or a helper that it imports from its own folder, has the pattern. */
function mentions(pattern, file) {
  const url = new URL(file, import.meta.url);
  const text = readFileSync(url, 'utf8');
  const helpers = [...text.matchAll(/^(?:import .*|\}) from '(\.\/.+)';$/gm)].map(([, path]) => new URL(path, url));
  return (
    pattern.test(text) || helpers.some((helper) => existsSync(helper) && pattern.test(readFileSync(helper, 'utf8')))
  );
}

const isEndToEnd = (file) => /^test\/(cli|simulation|system|web|runtime\/journal\/formats)\//.test(file);
const startsPrograms = (file) => mentions(/support\/(cli|programs)\.js|startNats|startCluster/, file);
/** Tracing cannot be switched off again. */
const traces = (file) => mentions(/OTEL_/, file);
const mocksModules = (file) => mentions(/\bvi\.(mock|resetModules)\b/, file);
const sharesProcess = (file) => !traces(file) && !mocksModules(file);
const isLong = (file) => isEndToEnd(file) || startsPrograms(file);

const isQuick = (file) =>
  /^test\/(actors|runtime\/(bus|client|config|host|journal))\//.test(file) &&
  !isEndToEnd(file) &&
  !startsPrograms(file);

const [SRC, DIST] = ['src', 'dist'].map((name) => fileURLToPath(new URL(name, import.meta.url)));

/** Gives a test the built module in place of the source that it names. Node loads and runs it faster than Vite can. */
const fromDist = {
  name: 'from-dist',
  enforce: 'pre',
  resolveId(id, importer) {
    const path = importer && id.startsWith('.') ? relative(SRC, resolve(dirname(importer), id)) : '..';
    return path.startsWith('..') ? undefined : resolve(DIST, path.replace(/\.ts$/, '.js'));
  },
};

export default defineConfig(({ mode }) => {
  const chosen = { quick: files.filter(isQuick), agents: ['test/agents/real.js'] }[mode] ?? files;
  const project = (name, belongs, { isolate = false, plugins = [fromDist] } = {}) => ({
    plugins,
    test: {
      name,
      include: chosen.filter(belongs),
      isolate,
      setupFiles: ['test/support/setup.js'],
      server: { deps: { external: [/\/dist\//] } },
      // A test ends before optimised code would repay its compiling.
      execArgv: ['--no-opt', '--min-semi-space-size=32'],
      env: { TEST_QUICK: mode === 'quick' ? '1' : '' },
      testTimeout: mode === 'agents' ? 300_000 : 90_000,
      hookTimeout: 90_000,
      expect: { poll: { timeout: mode === 'agents' ? 120_000 : 45_000, interval: 25 }, requireAssertions: true },
    },
  });
  return {
    test: {
      globalSetup: ['test/support/build.js'],
      // Many tests wait for a lease or a server. test/support/nats.js has ports for eight workers.
      maxWorkers: Math.min(availableParallelism() + 3, 8),
      // They run in the order of their names, so the long files come first. Files that share a process load the code once.
      projects: [
        project('end-to-end', (file) => isLong(file) && sharesProcess(file)),
        project('tracing', (file) => traces(file) && !mocksModules(file), { isolate: true }),
        project('mocks', mocksModules, { isolate: true, plugins: [] }),
        project('units', (file) => !isLong(file) && sharesProcess(file)),
      ],
    },
  };
});
