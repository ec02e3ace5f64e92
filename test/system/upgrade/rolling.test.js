/** The rolling upgrade of docs/deployment.md, from real processes of the release to this build's, with tasks in flight. */
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import pLimit from 'p-limit';
import { describe, expect, it, onTestFinished } from 'vitest';
import { buses, makeProject } from '../../support/cli.js';
import { RELEASE } from '../../support/programs.js';
import { makeOrders, OUTPUT } from './orders.js';

/** Each half has every kind of work in each leg. */
const TASKS = 10;
const ERROR_LEVEL = 50;
const OLD = { main: join(RELEASE, 'dist/cli/main.js'), library: pathToFileURL(join(RELEASE, 'dist/index.js')).href };
const NEW = { library: new URL('../../../dist/index.js', import.meta.url).href };
const [SUPERVISOR, WORKERS] = ['supervisor', 'clerk,validator'];

/** An answer is decided in the process that gives it, so that process is of the other build than the supervisor's. */
const PLANS = [
  { title: 'the workers first, answered by this build', order: [WORKERS, SUPERVISOR], client: NEW },
  { title: 'the supervisor first, answered by the release', order: [SUPERVISOR, WORKERS], client: OLD },
];

/** From Node 26 on, the release cannot call a model at all, so nobody upgrades from it there. */
const RELEASE_RUNS = Number.parseInt(process.versions.node, 10) < 26;

describe.runIf(RELEASE_RUNS).each(buses())('a rolling upgrade on $name, with a scripted model', (bus) => {
  it.each(PLANS)('loses and repeats nothing: $title', async ({ order, client }) => {
    const orders = makeOrders(TASKS);
    const project = await makeProject({ ...orders.project, bus });
    const processes = [];
    async function serve(role, { main }) {
      const served = await project.serve(['--role', role], { main });
      processes.push(served);
      return served;
    }
    const { openRuntime } = await import(client.library);
    const data = join(project.folder, project.env.NATS_URL ? 'client' : '.loopwright');
    const old = await Promise.all(order.map((role) => serve(role, OLD)));
    const runtime = await openRuntime({ data, env: { ...project.env, LOG_LEVEL: 'silent' } });
    onTestFinished(() => runtime.close());

    // One at a time, since each wait polls its task's journal.
    const settled = () => pLimit(1).map(orders.ids, (id) => runtime.wait(id));
    const approve = (ids) => Promise.all(ids.map((id) => runtime.answer(id, { approve: true })));
    async function expectAllToAsk(leg) {
      const asking = { status: 'waiting', questions: [{ kind: 'approval', tool: 'charge', args: { leg } }] };
      expect(await settled()).toMatchObject(orders.ids.map(() => asking));
    }

    expect(await project.run(['submit', 'loop.yaml', '--batch', 'batch.jsonl'], OLD)).toMatchObject({ code: 0 });
    await expectAllToAsk(0);
    for (const [index, role] of order.entries()) {
      // Old and new share the mailbox for one leg.
      await serve(role, NEW);
      await approve(orders.ids);
      await expectAllToAsk(2 * index + 1);
      // The old one is stopped while half of the tasks are at work. The rest do their whole leg without it.
      await approve(orders.ids.slice(0, TASKS / 2));
      expect(await old[index].stop('SIGTERM')).toMatchObject({ code: 0 });
      await approve(orders.ids.slice(TASKS / 2));
      await expectAllToAsk(2 * index + 2);
    }
    await approve(orders.ids);

    expect(await settled()).toMatchObject(orders.ids.map(() => ({ status: 'succeeded', output: OUTPUT, rounds: 2 })));
    expect(orders.effects.sort()).toEqual(orders.wanted.effects);
    expect(orders.calls.sort()).toEqual(orders.wanted.calls);
    const triggers = [];
    for (const id of orders.ids)
      for await (const { payload } of runtime.tail(id, { type: 'reflection', follow: false }))
        triggers.push(payload.trigger);
    expect(triggers.sort()).toEqual(['model_error', 'tool_errors'].flatMap((trigger) => Array(TASKS).fill(trigger)));
    expect(await project.json(['dead'])).toEqual([]);
    expect(processes.flatMap(({ logs }) => logs).filter(({ level }) => level >= ERROR_LEVEL)).toEqual([]);
  });
});
