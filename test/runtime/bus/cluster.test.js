/** The cluster of examples/cluster, on the current release. */
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { jetstreamManager } from '@nats-io/jetstream';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { hints, journals } from '../../../src/protocol/subjects.ts';
import { startCluster, startNats } from '../../support/nats.js';
import { journalContract, mailboxContract, sideContract } from './contract.js';
import { client, count, follow, inbox, mail, serve, site, texts, timer } from './harness.js';

const example = fileURLToPath(new URL('../../../examples/cluster', import.meta.url));
const cwd = mkdtempSync(join(tmpdir(), 'loopwright-cluster-'));
const secret = (name) => join(cwd, 'secrets', name);
const password = (user) => readFileSync(secret(`${user}.password`), 'utf8').trim();
let cluster;

beforeAll(async () => {
  execFileSync('cp', ['-R', `${example}/.`, cwd]);
  execFileSync('sh', ['make-secrets.sh', 'demo', '127.0.0.1,localhost', 'writer', 'validator'], { cwd, stdio: 'pipe' });
  cluster = await startCluster({
    each: ({ name, routePort, routePorts }) => ({
      file: 'server.conf',
      cwd,
      env: {
        NAME: name,
        ROUTE_LISTEN: `127.0.0.1:${routePort}`,
        ROUTES: JSON.stringify(routePorts.map((port) => `nats://127.0.0.1:${port}`)),
      },
    }),
  });
});

afterAll(async () => {
  await cluster?.stop();
  rmSync(cwd, { recursive: true, force: true });
});

const urlOf = (user) => cluster.url.replaceAll('nats://', `tls://${user}:${password(user)}@`);
const as = (user, env = { LOOP_PREFIX: 'loop' }) =>
  site(urlOf(user), { NATS_CA: secret('ca.pem'), LOOP_REPLICAS: '3', ...env });

/** On a prefix of its own. Its log is made here, since choosing a limit takes two seconds on a cluster. */
function ownSite() {
  const place = as('operator', {});
  const log = { name: place.stream('log'), subjects: [`${place.prefix}.log.*.*`], discard: 'new', num_replicas: 3 };
  const made = manager().then(({ streams }) => streams.add(log));
  return { ...place, open: () => made.then(place.open) };
}

async function manager() {
  const options = { user: 'operator', pass: password('operator'), tls: { caFile: secret('ca.pem') } };
  return jetstreamManager(await client(cluster.url, options), { timeout: 30_000 });
}

journalContract(ownSite);
if (process.env.TEST_NATS === 'current') {
  mailboxContract(() => as('operator', {}));
  sideContract(() => as('operator', {}));
}

describe('permissions', () => {
  it('give no access without credentials, and no connection to a server that is not trusted', async () => {
    await expect(site(cluster.url, { NATS_CA: secret('ca.pem') }).open()).rejects.toThrow(/did not accept/);
    await expect(site(urlOf('operator')).open()).rejects.toThrow(/Cannot connect.*certificate.*NATS_CA/);
  });

  it('keep a role from making the streams, and say who can', async () => {
    await expect(as('writer', {}).open()).rejects.toThrow(/do not exist yet.*supervisor/);
  });

  it('let a role do its work', async () => {
    const supervisor = await as('supervisor').open();
    const role = await as('writer').open();
    const [big, revoked] = ['x'.repeat(5_000_000), []];
    expect(role.defaultLeaseMs).toBe(30_000);
    await role.listen(hints.revoke('demo'), (data) => revoked.push(data));
    const [assignments, results] = [await serve(role), await serve(supervisor, { mailbox: inbox('supervisor') })];

    const memories = count(20).map((data) => ({ kind: 'log', journal: journals.memory('shared'), data }));
    await supervisor.append('t.supervisor', 'start', 0, [...memories, mail(big)]);
    await expect.poll(() => texts(assignments.got).map(({ length }) => length)).toEqual([big.length]);
    expect(texts(await role.read('t.supervisor'))).toEqual(['start']);
    expect(texts(await role.read(journals.memory('shared')))).toEqual(count(20));

    for (const _ of count(2)) await role.putBlob('aa', Buffer.from('file'));
    await role.append('t.a1', big, 0, [mail('result', inbox('supervisor')), { kind: 'dead', data: 'junk' }]);
    await expect.poll(() => texts(results.got)).toEqual(['result']);
    expect([String(await supervisor.getBlob('aa')), await supervisor.deadLetters()]).toEqual(['file', ['junk']]);
    await expect.poll(() => supervisor.hint(hints.revoke('demo'), 't') ?? revoked).toContain('t');
    await assignments.stop();
    expect(cluster.nodes.flatMap(({ log }) => log.match(/Violation.*LOOP_.*/g) ?? [])).toEqual([]);
  });

  it("keep a role from approving, cancelling, submitting, and from what is the supervisor's or another role's", async () => {
    await as('supervisor').open();
    const role = await as('writer').open();
    const forbidden = [
      mail('approve', { kind: 'control', loop: 'demo' }),
      mail('a task', { kind: 'submit', loop: 'demo' }),
      mail('work', inbox('validator')),
      mail('work', inbox('writer')),
      timer('due', 0),
      ...['u.supervisor', journals.index, journals.memory('shared'), journals.thread('demo', 'k')].map((journal) => ({
        kind: 'log',
        journal,
        data: 'forged',
      })),
    ];
    const attempts = [
      ...forbidden.map((write) => () => role.send([write])),
      () => serve(role, { mailbox: inbox('validator') }),
      () => serve(role, { mailbox: { kind: 'control', loop: 'demo' } }),
      () => role.listen(hints.anyOutcome, () => {}),
      async () => role.erase('u.a1', [await role.append('u.a1', 'mine', 0)]),
    ];
    for (const attempt of attempts) await expect(attempt()).rejects.toThrow(/NATS does not let this user/);
  });

  it('can also ask for a certificate, from NATS_CERT and NATS_KEY', async () => {
    const files = 'cert_file: "secrets/server.pem", key_file: "secrets/server.key", ca_file: "secrets/ca.pem"';
    const server = await startNats({ cwd, config: `tls { ${files}, verify: true }` });
    onTestFinished(server.stop);
    const env = { NATS_CA: secret('ca.pem'), NATS_CERT: secret('server.pem'), NATS_KEY: secret('server.key') };
    expect(await (await site(server.url, env).open()).head('t.a1')).toBe(0);
    await expect(site(server.url, { NATS_CA: env.NATS_CA }).open()).rejects.toThrow(/Cannot connect.*NATS_CERT/);
  });

  it('knows a server by a certificate that has only its address, and not by one for another', async () => {
    async function openWithCertificateOf(host) {
      const folder = mkdtempSync(join(cwd, 'other-'));
      execFileSync('sh', ['../make-secrets.sh', 'demo', host, 'writer'], { cwd: folder, stdio: 'pipe' });
      const config = 'tls { cert_file: "secrets/server.pem", key_file: "secrets/server.key" }';
      const server = await startNats({ cwd: folder, config });
      onTestFinished(server.stop);
      return site(server.url, { NATS_CA: join(folder, 'secrets/ca.pem') }).open();
    }
    expect(await (await openWithCertificateOf('127.0.0.1')).head('t.a1')).toBe(0);
    await expect(openWithCertificateOf('127.0.0.2')).rejects.toThrow(/Cannot connect.*does not match/);
  });
});

it("loses and repeats no record, and no mail is lost, when the log's leader is killed", async () => {
  const place = as('operator', {});
  const bus = await place.open();
  const { config, cluster: group } = await (await manager()).streams.info(place.stream('log'));
  expect(config.num_replicas).toBe(3);
  const [worker, follower] = [await serve(bus, { leaseMs: 2000 }), await follow(bus, 't')];

  const writing = count(4).map(async (writer) => {
    let head = 0;
    for (const step of count(30)) head = await bus.append(`t.a${writer}`, step, head, [mail(`${writer} ${step}`)]);
  });
  await expect.poll(() => worker.got.length, { interval: 1 }).toBeGreaterThan(10);
  await cluster.nodes[Number(group.leader.slice(1)) - 1].kill();
  await Promise.all(writing);

  for (const writer of count(4)) expect(texts(await bus.read(`t.a${writer}`))).toEqual(count(30));
  await expect.poll(() => [new Set(texts(worker.got)).size, follower.got.length]).toEqual([120, 120]);
});
