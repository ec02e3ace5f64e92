import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '@nats-io/transport-node';
import { describe, expect, it, onTestFinished } from 'vitest';
import { buses, jsonLines, makeProject } from '../support/cli.js';
import { libraryIn } from '../support/library.js';
import { freePort, startNats } from '../support/nats.js';
import { heldModel, textOf, WRITER, withTools } from './loops.js';

const [local, nats] = buses();

describe.each([local, nats])('serve and submit, on $name', (bus) => {
  it('run a batch, whose outcomes come in its order, and list, tail and prune see them', async () => {
    const model = (request) => (textOf(request).includes('Refuse') ? { status: 401, body: {} } : 'Done');
    const batch =
      '\ufeff{"goal": "One", "id": "a"}\r\n\r\n{"goal": "Refuse", "id": "b"}\r\n{"goal": "三", "input": 3}\r\n';
    const project = await makeProject({ bus, loop: WRITER, model, files: { 'tasks.jsonl': batch } });
    await (await libraryIn(project)).serve();
    const { code, stdout, stderr } = await project.run([
      'submit',
      'loop.yaml',
      '--batch',
      'tasks.jsonl',
      '--wait',
      '--json',
    ]);
    expect(code).toBe(1);
    expect(JSON.parse(stdout).map(({ goal, status }) => `${goal} ${status}`)).toEqual([
      'One succeeded',
      'Refuse failed',
      '三 succeeded',
    ]);
    expect(stderr).toMatch(/Done \[#+\] 3\/3\n2 succeeded, 1 failed/);

    expect(await project.json(['list', '--status', 'failed', '--since', '1d'])).toMatchObject([{ task_id: 'b' }]);
    const actions = await project.run(['tail', 'a', '--role', 'writer', '--type', 'action', '--json']);
    expect(jsonLines(actions.stdout)).toMatchObject([{ v: 1, from: 'writer', type: 'action' }]);
    expect((await project.json(['prune', '--older-than', '0s'])).pruned).toHaveLength(3);
  });

  it('drain at SIGTERM: the call in hand is finished', async () => {
    const { model, release } = heldModel();
    const project = await makeProject({ bus, loop: WRITER, model });
    await (await libraryIn(project)).serve({ roles: ['supervisor'] });
    const worker = await project.serve(['--role', 'writer']);
    const submitted = project.start(['submit', 'loop.yaml', '--wait']);
    await expect.poll(() => project.model.requests).toHaveLength(1);
    const stopped = worker.stop();
    await worker.printed(/Finishing the work in hand/);
    release('Hello');
    expect((await stopped).code).toBe(0);
    expect(await submitted.exited).toMatchObject({ code: 0, stdout: expect.stringContaining('Hello') });
  });

  it('name the role that nobody serves, and take feedback and a cancellation meanwhile', async () => {
    const project = await makeProject({ bus, loop: WRITER });
    const queued = await project.run(['submit', 'loop.yaml', '--id', 't']);
    expect(queued).toMatchObject({ code: 0, stdout: 't\n', stderr: expect.stringContaining('nobody serves') });
    const tail = await project.start(['tail', 't']).printed(/submit/);
    await (await libraryIn(project)).serve({ roles: ['supervisor'] });
    await tail.printed(/assignment/);
    expect((await project.run(['show', 't'])).stdout).toContain('waits for the role "writer", which nobody serves');
    await project.run(['feedback', 't', 'Be brief', '--by', 'ada']);
    expect((await project.json(['cancel', 't'])).status).toBe('cancelled');
    expect((await tail.exited).stdout).toMatch(/feedback by ada: Be brief.*outcome +cancelled/s);
  });
});

it('sends no line of a batch if one has the id of another task', async () => {
  const project = await makeProject({ loop: WRITER });
  const library = await libraryIn(project);
  await library.submit({ id: 'taken' });
  const stdin = '{"goal": "New"}\n{"goal": "Other", "id": "taken"}\n';
  const { code, stderr } = await project.run(['submit', 'loop.yaml', '--batch', '-'], { stdin });
  expect(code).toBe(2);
  expect(stderr).toContain('the id "taken" belongs to a task with another goal');
  expect(await library.list()).toHaveLength(1);
});

it('lists a message that cannot be read as a dead letter', async () => {
  const project = await makeProject({ bus: nats, loop: WRITER });
  const server = await project.serve();
  const client = await connect({ servers: project.env.NATS_URL });
  onTestFinished(() => client.close());
  client.publish(`${project.env.LOOP_PREFIX}.inbox.notes.writer`, 'not \x1b[2J JSON');
  await server.printed(/dead letter/);
  await expect
    .poll(async () => (await project.run(['dead'])).stdout)
    .toContain(String.raw`message: not \u001b[2J JSON`);
});

it('tails all tasks from now, in colour if asked, until Ctrl-C', async () => {
  const project = await makeProject({ bus: nats, loop: WRITER });
  const tail = project.start(['tail'], { env: { FORCE_COLOR: '1' } });
  // Nothing tells when it has begun to listen.
  await expect
    .poll(() => project.run(['submit', 'loop.yaml', 'A new goal']).then(() => tail.stdout))
    .toContain('A new goal');
  expect(tail.stdout).toContain('\x1b[36muser → supervisor');
  expect((await tail.stop('SIGINT')).code).toBe(0);
});

it('check says that the server does not answer', async () => {
  const server = await startNats();
  const project = await makeProject({ loop: WRITER, env: { NATS_URL: server.url } });
  onTestFinished(() => server.stop());
  expect((await project.json(['check', 'loop.yaml'])).needs.at(-1)).toMatchObject({ need: 'server', ok: true });
  await server.kill();
  expect((await project.json(['check', 'loop.yaml'])).needs.at(-1)).toMatchObject({ need: 'server', ok: false });
});

it('serve exits 1 when it can no longer serve', async () => {
  const users = (deny) =>
    `authorization { users: [{ user: w, password: p, permissions: { publish: { deny: "${deny}" } } }] }`;
  const server = await startNats({ config: users('nothing') });
  onTestFinished(() => server.stop());
  const project = await makeProject({ loop: WRITER, env: { NATS_URL: server.url.replace('//', '//w:p@') } });
  const worker = await project.serve(['--role', 'writer']);
  writeFileSync(join(server.folder, 'nats.conf'), `jetstream {}\n${users('>')}`);
  await server.restart();
  expect(await worker.exited).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('NATS does not let this user'),
  });
});

describe('up', () => {
  const pidsOf = (up, name) =>
    up.logs.flatMap(({ child, child_pid }) => (child_pid && child === (name ?? child) ? child_pid : []));

  function lives(pid) {
    try {
      return process.kill(pid, 0);
    } catch {
      return false;
    }
  }

  async function startUp(options) {
    const project = await makeProject({ loop: WRITER, model: () => 'Hello', ...options });
    const port = String(await freePort());
    return { project, url: `nats://127.0.0.1:${port}`, up: project.start(['up', 'loop.yaml', '--nats-port', port]) };
  }

  it('restarts a role and the server when they are killed, and leaves nothing behind at SIGTERM', async () => {
    const { project, url, up } = await startUp();
    await up.printed(/^ready: supervisor, writer/m);
    for (const name of ['writer', 'nats-server']) {
      process.kill(pidsOf(up, name)[0], 'SIGKILL');
      await expect.poll(() => pidsOf(up, name)).toHaveLength(2);
    }
    expect((await project.json(['submit', 'loop.yaml', '--wait', '--nats', url])).output).toBe('Hello');
    const [, page] = /the web page \((.+?)\)/.exec(up.stderr);
    await expect.poll(async () => (await fetch(`${page}api/tasks`)).text()).toMatch('succeeded');
    expect((await up.stop()).code).toBe(0);
    expect(pidsOf(up).filter(lives)).toEqual([]);
  });

  it('leaves nothing behind when it is killed itself', async () => {
    const { up } = await startUp();
    await up.printed(/^ready: /m);
    const pids = pidsOf(up);
    expect(pids.length).toBeGreaterThanOrEqual(3);
    await up.stop('SIGKILL');
    await expect.poll(() => pids.filter(lives)).toEqual([]);
  });

  it("stops with a role's reason if it cannot start", async () => {
    const files = {
      'tools.js': "if (process.argv.includes('--role=writer')) throw new Error('No licence'); export default {};",
    };
    const { up } = await startUp({ loop: withTools([], { modules: ['tools.js'] }), files });
    const { code, stderr } = await up.exited;
    expect(code).toBe(2);
    expect(stderr).toMatch(/writer did not start\..*No licence/s);
    expect(pidsOf(up).filter(lives)).toEqual([]);
  });
});
