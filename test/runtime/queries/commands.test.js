import { expect, it } from 'vitest';
import { MAIN, makeProject } from '../../support/cli.js';
import { obey, PRICE } from './loops.js';

/** Says at exit how many of OpenTelemetry's modules were loaded. */
const PROBE = `process.on('exit', () => {
  const loaded = Object.keys(require.cache).filter((path) => path.includes('opentelemetry'));
  require('node:fs').writeFileSync('loaded', String(loaded.length));
});`;

it('gates on a regression with eval, and sums the runs up with stats (scripted model)', async () => {
  const cases = (answer) => [
    { id: 'greets', goal: `<call calculate> <say ${answer}>`, expect: { contains: 'hello' } },
    { id: 'known', goal: '<say no>', expect: { equals: 'yes' } },
  ];
  const project = await makeProject({
    model: obey,
    env: { NODE_OPTIONS: '--require ./probe.cjs' },
    files: { 'good.yaml': cases('hello'), 'bad.yaml': cases('bye\u001b[31m'), 'probe.cjs': PROBE },
    loop: {
      models: { small: { model: 'writer-1', price: PRICE } },
      roles: [{ name: 'writer', model: 'small', tools: ['calculate'] }],
      loop: { type: 'pipeline' },
    },
  });

  const first = await project.run(['eval', 'loop.yaml', 'good.yaml', '--save', 'base.json'], { main: MAIN });
  expect(first.stdout).toContain('1 of 2 passed (50%), 360 tokens, cost 0.4200.');
  expect(first.code).toBe(1);
  expect(project.read('loaded')).toBe('0');

  const [same, worse] = await Promise.all([
    project.run(['eval', 'loop.yaml', 'good.yaml', '--baseline', 'base.json', '--json']),
    project.run(['eval', 'loop.yaml', 'bad.yaml', '--baseline', 'base.json']),
  ]);
  expect(JSON.parse(same.stdout)).toMatchObject({ regressions: [], total: { pass_rate: 0.5 } });
  expect([same.code, worse.code]).toEqual([0, 1]);
  expect(worse.stdout).toMatch(/FAIL \(regressed\).*greets[\s\S]*pass rate +50% +0%[\s\S]*1 regression\./);
  expect(worse.stdout).toContain('contains: no "hello" in "bye\\u001b[31m"');

  // `stats` sends no span. The endpoint is set to show that the probe can see the packages. With an option
  // before it, the command does not run from the bundle, where the probe could not.
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: project.model.url };
  const { stdout } = await project.run(['--log-level', 'warn', 'stats', '--since', '7d'], { env, main: MAIN });
  expect(stdout).toMatch(/^6 tasks: 6 succeeded\./);
  expect(stdout).toMatch(/By definition\n.*\nproject +[0-9a-f]{12} .* 6 +100% +0\.0 +180 +0\.2100/);
  expect(stdout).toMatch(/Most failing tools\n.*\ncalculate +3 +3 +100%/);
  expect(project.read('loaded')).not.toBe('0');
});
