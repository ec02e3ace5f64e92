/**
 * `--mode quick` keeps the tests that need no other program, and runs them on the local bus only. `--mode agents` runs
 * those that need real coding agents, and no others.
 */
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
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
const changesGlobals = (file) => mentions(/\bvi\.(mock|spyOn|stub|useFakeTimers)|OTEL_|@opentelemetry/, file);

const needsOwnProcess = (file) => isEndToEnd(file) || startsPrograms(file) || changesGlobals(file);
const isQuick = (file) =>
  /^test\/(actors|runtime\/(bus|client|config|host|journal))\//.test(file) &&
  !isEndToEnd(file) &&
  !startsPrograms(file);

export default defineConfig(({ mode }) => {
  const chosen = { quick: files.filter(isQuick), agents: ['test/agents/real.js'] }[mode] ?? files;
  const project = (name, include, isolate) => ({
    test: {
      name,
      include,
      isolate,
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
      // Many tests wait for a lease or a server. test/support/nats.js has ports for four workers.
      maxWorkers: Math.min(availableParallelism() + 1, 4),
      // They run in the order of their names, so the long files come first. Files that share a process load `src` once.
      projects: [
        project('alone', chosen.filter(needsOwnProcess), true),
        project(
          'shared',
          chosen.filter((file) => !needsOwnProcess(file)),
          false,
        ),
      ],
    },
  };
});
