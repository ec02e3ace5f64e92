import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { tempFolder } from '../../support/runtime.js';
import { load, problemsOf, worker } from './harness.js';

const ref = (name) => `$\{${name}}`;

it("reads .env beneath the process's variables, and never into them", async () => {
  const files = {
    '.env': '\uFEFFexport LOOP_MODEL="from file" # why\r\n \r\nLOOP_MODEL_SMALL=file\r\nONLY_IN_FILE = 1\r\n',
  };
  const loop = await load({}, { files, env: { LOOP_MODEL_SMALL: 'process', LOOP_MODEL: '' } });
  expect(loop.env).toEqual({ LOOP_MODEL: 'from file', LOOP_MODEL_SMALL: 'process', ONLY_IN_FILE: '1' });
  expect(process.env.ONLY_IN_FILE).toBeUndefined();
});

it('passes over a folder named .env', async () => {
  expect((await load({}, { files: { '.env/pyvenv.cfg': '' } })).env).toEqual({});
});

it('fills variables into models and servers, and not into prompts or checks', async () => {
  const loop = await load(
    {
      models: { large: { model: `${ref('M')}-${ref('SIZE:-7b')}`, context_tokens: ref('WINDOW') } },
      mcp: { s: { command: ['serve', ref('M'), `$${ref('M')}`] } },
      roles: [worker('validator', { prompt: ref('M'), checks: [`test ${ref('M')}`] })],
    },
    { env: { M: 'glm', WINDOW: '8000' } },
  );
  expect(loop.models.get('large')).toMatchObject({ model: 'glm-7b', contextTokens: 8000 });
  expect(loop.mcp.get('s').command).toEqual(['serve', 'glm', ref('M')]);
  expect(loop.definition.roles[0].prompt).toBe(ref('M'));
  expect(loop.roles.get('validator').checks[0].run).toBe(`test ${ref('M')}`);
});

const unset = { models: { large: { model: ref('M'), base_url: ref('URL'), context_tokens: ref('N') } } };

it('refuses each unset variable once', async () => {
  expect(await problemsOf(unset)).toEqual(
    ['M', 'URL', 'N'].map((name, index) =>
      expect.stringContaining(`loop.yaml:${6 + index}: the variable "${name}" is not set`),
    ),
  );
});

it('only warns of them when lenient, and puts no other endpoint in the place of an unset one', async () => {
  const loop = await load({ ...unset, search: { provider: ref('P') } }, { lenient: true });
  expect(loop.warnings).toHaveLength(4);
  expect(loop.models.get('large')).toMatchObject({ model: undefined, baseUrl: ref('URL'), contextTokens: undefined });
});

it('collects the secrets, and nothing that would garble ordinary text', async () => {
  const seed = `SU${'A'.repeat(56)}`;
  const creds = join(tempFolder({ creds: `-----BEGIN USER NKEY SEED-----\n${seed}\n` }), 'creds');
  const env = {
    ...{ OPENAI_API_KEY: 'openai-key', GLM: 'glm-key', FIND: 'search-key', PLAIN: 'mcp-env', OTHER: 'mcp-header' },
    ...{ NATS_TOKEN: 'nats-token', NATS_URL: 'nats://me:nats-password@127.0.0.1:1', NATS_CREDS: creds },
    ...{ CLI_API_KEY: 'cli-key', LANG: 'en_GB.UTF-8', ROOT: tmpdir() },
  };
  const dotenv =
    'DB_PASSWORD=db-password\nDB=postgres://me:url-password@db/x\nLOOP_MODEL=Qwen2.5-Coder-32B-Instruct\nMAX_TOKENS=10000000';
  const loop = await load(
    {
      models: { large: { api_key_env: 'GLM' } },
      search: { provider: 'brave', api_key_env: 'FIND' },
      sandbox: { env: ['CLI_API_KEY', 'LANG'] },
      mcp: {
        local: { command: ['x'], env: { A: ref('PLAIN'), ROOT: ref('ROOT'), MODE: 'read-only' } },
        remote: {
          url: 'http://127.0.0.1:1',
          headers: { 'X-A': `v1 ${ref('OTHER')}`, Authorization: 'Bearer typed-token' },
        },
      },
    },
    { env, files: { '.env': dotenv } },
  );
  expect(new Set(loop.secrets)).toEqual(
    new Set([
      ...['openai-key', 'glm-key', 'search-key', 'mcp-env', 'mcp-header', 'typed-token', 'cli-key'],
      ...['nats-token', 'nats-password', seed, 'db-password', 'url-password'],
    ]),
  );
});

it('keeps keys out of its errors', async () => {
  const env = { MY_KEY: 'sk-marker-1234' };
  const models = { a: { api_key_env: ref('MY_KEY') }, b: { mode: ref('MY_KEY') }, c: { api_key: 'sk-marker-typed' } };
  const problems = await problemsOf({ models }, { env });
  expect(problems).toHaveLength(3);
  expect(problems.join()).not.toContain('marker');
});
