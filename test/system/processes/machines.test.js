/** Roles on what are as good as separate machines. The models are scripted; the tools and checks are real. */
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join, resolve } from 'node:path';
import { pipeline } from 'node:stream';
import { expect, it, onTestFinished } from 'vitest';
import { demoModel } from '../../../src/cli/demo/script.ts';
import { BUNDLED_MAIN } from '../../support/bundle.js';
import { buses, makeProject } from '../../support/cli.js';
import { startCluster } from '../../support/nats.js';
import { tempFolder } from '../../support/runtime.js';
import { copySqlExample } from '../../support/sql-example.js';
import { CALLS, makeShop } from './shop.js';

const [, nats] = buses();
const UNSHARE = ['--user', '--map-current-user', '--keep-caps', '--net', '--pid', '--mount-proc', '--kill-child'];

/** Serves roles in their own network namespace. `sent()` is all that they have sent out of it. */
async function machine(roles, cwd, env) {
  const [sockets, chunks] = [tempFolder(), []];
  const ports = [env.NATS_URL, env.OPENAI_BASE_URL].map((url) => new URL(url).port);
  for (const port of ports) {
    const server = createServer((near) => {
      pipeline(near, connect({ port: Number(port), host: '127.0.0.1', noDelay: true }), near, () => {});
      near.on('data', (chunk) => chunks.push(chunk));
    });
    await once(server.listen(join(sockets, port)), 'listening');
    onTestFinished(() => void server.close());
  }
  const relay = [process.execPath, resolve('test/system/processes/relay.js'), sockets, ports.join()];
  const serve = [process.execPath, BUNDLED_MAIN, 'serve', 'loop.yaml', '--role', roles];
  const child = spawn('unshare', [...UNSHARE, ...relay, ...serve], { cwd, env: { PATH: process.env.PATH, ...env } });
  onTestFinished(() => child.kill('SIGKILL') && once(child, 'close'));
  let said = '';
  child.stderr.on('data', (chunk) => (said += chunk));
  await expect.poll(() => said).toMatch(/^ready/m);
  return { sent: () => String(Buffer.concat(chunks)) };
}

it('the SQL example runs with no shared network or folder, and each role fetches a file once', async ({ skip }) => {
  const probe = spawnSync('unshare', [...UNSHARE, 'true'], { encoding: 'utf8' });
  skip(probe.status !== 0, `namespaces cannot be made here: ${probe.error ?? probe.stderr}`);
  const project = await makeProject({ bus: nats, model: demoModel });
  copySqlExample(project.folder);
  const installed = 'node_modules/node-sqlite3-wasm';
  const [, ...workers] = await Promise.all(
    ['supervisor,orchestrator,analyzer', 'refactorer', 'validator'].map((roles, index) => {
      // The loop is named after its folder.
      const bare = () => join(tempFolder({ 'project/loop.yaml': project.read('loop.yaml') }), 'project');
      const folder = index === 0 ? project.folder : bare();
      cpSync(installed, join(folder, installed), { recursive: true });
      return machine(roles, folder, project.env);
    }),
  );

  const outcome = await project.json(['submit', 'loop.yaml', '--wait', '--data', tempFolder()]);
  const changed_files = ['src/books.js', 'src/customers.js', 'src/orders.js'];
  expect(outcome).toMatchObject({ status: 'succeeded', rounds: 2, changed_files });
  expect(outcome.verdicts[1].checks).toMatchObject([{ pass: true }, { pass: true }]);
  for (const { sent } of workers) {
    const fetched = sent().match(/(?<="last_by_subj":"\$O\.\w+\.C\.)[0-9a-f]+/g);
    expect(fetched).toEqual([...new Set(fetched)]);
  }
  expect((await project.run(['apply', outcome.task_id, '--data', tempFolder()])).code).toBe(0);
  expect(project.read('src/orders.js')).not.toBe(readFileSync('examples/sql-refactor/src/orders.js', 'utf8'));
}, 180_000);

it("the cluster example runs a task with an approval, which a role's user can neither give nor cancel", async () => {
  const cwd = tempFolder();
  cpSync('examples/cluster', cwd, { recursive: true });
  execFileSync('./make-secrets.sh', ['shop', '127.0.0.1,localhost', 'cashier', 'validator'], { cwd, stdio: 'pipe' });
  const cluster = await startCluster({
    each({ name, routePort, routePorts }) {
      const ROUTES = JSON.stringify(routePorts.map((port) => `nats://127.0.0.1:${port}`));
      return { file: 'server.conf', cwd, env: { NAME: name, ROUTE_LISTEN: `127.0.0.1:${routePort}`, ROUTES } };
    },
  });
  onTestFinished(cluster.stop);
  const hosts = cluster.url.replaceAll('nats://', '');
  const password = (user) => readFileSync(join(cwd, 'secrets', `${user}.password`), 'utf8').trim();
  const as = (user) => ({ env: { NATS_URL: `tls://${user}:${password(user)}@${hosts}`, LOOP_DATA: tempFolder() } });
  const shop = await makeShop({
    env: { NATS_CA: join(cwd, 'secrets', 'ca.pem'), LOOP_REPLICAS: '3' },
    keys: { approvals: {}, limits: {} },
  });
  const serve = (role) => shop.serve(['--role', role], as(role));
  await serve('supervisor');
  await Promise.all(['cashier', 'validator'].map(serve));
  const operator = await shop.user(as('operator').env);
  await operator.order('t1');
  await operator.sees('t1', 'waiting');

  const [stranger, ...refused] = await Promise.all([
    shop.run(['show', 't1', '--nats', `tls://${hosts}`]),
    shop.run(['answer', 't1', '--approve'], as('cashier')),
    shop.run(['cancel', 't1'], as('cashier')),
  ]);
  expect(stranger).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('did not accept') });
  for (const { code, stderr } of refused)
    expect([code, stderr]).toEqual([1, expect.stringMatching(/loop\.control\.shop/)]);
  expect([(await operator.show('t1')).status, shop.calls()]).toEqual(['waiting', CALLS.slice(0, 3)]);

  await operator.answer('t1', { approve: true });
  await operator.sees('t1', 'succeeded');
  expect(shop.calls()).toEqual(CALLS);
  const violations = cluster.nodes.flatMap(({ log }) => log.match(/Violation.*/g) ?? []);
  expect(violations.filter((line) => !line.includes('loop.control.shop'))).toEqual([]);
}, 180_000);
