import { expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { demoModel } from '../../../dist/cli/demo/script.js';
import { callTool, finalAnswer } from '../../../dist/testing/index.js';
import { buses, makeProject } from '../../support/cli.js';
import { runIn } from '../../support/library.js';
import { copySqlExample } from '../../support/sql-example.js';
import { APIS, startVendor, VENDOR_KEY } from '../../support/vendors/server.js';

async function serveApi(api, handler) {
  const server = await startVendor(api, handler);
  onTestFinished(() => server.close());
  return server;
}

const repliesIn = ({ messages }) => messages.filter(({ role }) => role === 'assistant').length;
const holds = ({ tools }, name) => tools.some((tool) => tool.function.name === name);

async function killAndCarryOn(api, bus) {
  let first;
  let killedAt;
  const server = await serveApi(api, async (request) => {
    if (killedAt === undefined && holds(request, 'write_file') && repliesIn(request) === 3) {
      killedAt = server.requests.length - 1;
      await first.stop('SIGKILL');
    }
    return demoModel(request);
  });
  const project = await makeProject({ bus, env: { VENDOR_KEY } });
  copySqlExample(project.folder);
  const models = { large: { ...server.settings, stream: true }, medium: server.settings };
  // The same scripts, without the time that npm takes to start.
  const commands = JSON.parse(project.read('package.json')).scripts;
  project.write('loop.yaml', { ...parse(project.read('loop.yaml')), models, commands, limits: { lease: '1s' } });

  first = project.start(['run', 'loop.yaml', '--id', 'd']);
  expect((await first.exited).signal).toBe('SIGKILL');
  const outcome = await runIn(project, { id: 'd' });
  expect(outcome, api).toMatchObject({ status: 'succeeded', usage: { cached_tokens: expect.any(Number) } });
  expect(server.refusals, api).toEqual([]);
  expect(server.requests[killedAt + 1], api).toEqual(server.requests[killedAt]);
}

it.each(buses())("the demo's loop passes over each API on $name, with a kill in mid-assignment", async (bus) => {
  await Promise.all(APIS.map((api) => killAndCarryOn(api, bus)));
});

it('falls back to another API in mid-assignment, and shows, replays and forks those steps', async () => {
  const script = (request) =>
    repliesIn(request) < 3 ? callTool('calculate', { expression: `${repliesIn(request)} + 1` }) : finalAnswer('3');
  const gone = { status: 404, body: { error: { message: 'The model is retired.' } } };
  const first = await serveApi('responses', (request) => (repliesIn(request) < 1 ? script(request) : gone));
  const second = await serveApi('anthropic', script);
  const project = await makeProject({
    env: {
      VENDOR_KEY,
      LOOP_PROVIDER: 'anthropic',
      LOOP_MODEL: 'm',
      ANTHROPIC_BASE_URL: second.url,
      ANTHROPIC_API_KEY: VENDOR_KEY,
    },
    loop: {
      models: { main: { ...first.settings, fallback: 'large' } },
      roles: [{ name: 'clerk', model: 'main', tools: ['calculate'] }],
      loop: { type: 'pipeline' },
    },
  });
  expect(await project.json(['run', 'loop.yaml', 'Count.', '--id', 't'])).toMatchObject({ status: 'succeeded' });
  const { id } = (await project.messages('t')).findLast(({ type }) => type === 'observation');
  const last = second.requests.at(-1);
  expect((await project.json(['show', 't', '--at', id])).request).toEqual(second.requests.at(-2));

  project.write('t.json', (await project.run(['export', 't'])).stdout);
  const offline = { env: { LOOP_PROVIDER: '', ANTHROPIC_API_KEY: '' } };
  expect(await project.json(['replay', 'loop.yaml', '--from', 't.json'], offline)).toMatchObject({
    ok: true,
    requests: 4,
  });

  expect(await project.json(['fork', 'loop.yaml', 't', '--at', id])).toMatchObject({ status: 'succeeded' });
  expect(second.requests.slice(3)).toEqual([last]);
  expect([first.refusals, second.refusals]).toEqual([[], []]);
});
