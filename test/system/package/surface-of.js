/** Lists what a built package promises, one fact a line, by using it from outside. It works on any release. */
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import pLimit from 'p-limit';
import { startNats } from '../../support/nats.js';

const ENV = { PATH: process.env.PATH, LOG_LEVEL: 'silent' };
const POLL_MS = 20;
const PATIENCE_MS = 45_000;

function packageAt(root, folder, { start, isWanted = () => true }) {
  const read = (path) => readFileSync(join(root, path), 'utf8');
  const manifest = JSON.parse(read('package.json'));
  const main = start ?? [join(root, manifest.bin.loopwright)];
  const options = { cwd: folder, env: ENV };
  const limit = pLimit(2);
  const run = (args, done) =>
    execFile(process.execPath, [...main, ...args], options, (error, stdout) =>
      done({ code: error?.code ?? 0, stdout }),
    );
  return {
    folder,
    manifest,
    isWanted,
    read,
    load: (entry) => import(pathToFileURL(join(root, manifest.exports[entry])).href),
    start: (...args) => spawn(process.execPath, [...main, ...args], options),
    run: (...args) => limit(() => new Promise((resolve) => run(args, resolve))),
  };
}

async function libraryFacts({ folder, manifest, read, load }) {
  const facts = Object.keys(manifest.exports).map((entry) => `entry ${entry}`);
  for (const entry of ['.', './testing']) {
    const values = await load(entry);
    const declared = read(manifest.exports[entry].replace(/\.js$/, '.d.ts'));
    const names = [...declared.matchAll(/^export (?:(?:type )?\{([^}]*)|(?:type|interface) (\w+))/gm)].flatMap(
      ([, list, name]) => name ?? list.split(',').flatMap((item) => item.match(/\w+/g)?.at(-1) ?? []),
    );
    facts.push(...Object.entries(values).map(([name, value]) => `export ${entry} ${typeof value} ${name}`));
    facts.push(...names.filter((name) => !(name in values)).map((name) => `export ${entry} type ${name}`));
  }
  const runtime = await (await load('.')).openRuntime({ data: join(folder, 'methods'), env: ENV });
  const methodsOf = (object, owner) =>
    Object.keys(object).flatMap((key) => (typeof object[key] === 'function' ? `method ${owner}.${key}` : []));
  facts.push(...methodsOf(runtime, 'runtime'), ...methodsOf(runtime.memory, 'runtime.memory'));
  await runtime.close();
  return facts;
}

/** From `--help`. An argument that may be left out can be added later, and one that is needed cannot. */
async function commandFacts(built, path = []) {
  const name = ['command loopwright', ...path].join(' ');
  if (!built.isWanted(name)) return [];
  const { stdout } = await built.run(...path, '--help');
  const operands = stdout.split('\n')[0].match(/<\S+>|\[(?!options\]|command\])\S+\]/g) ?? [];
  const flags = [...stdout.matchAll(/^ {2}((?:-\w, )?--[\w-]+(?: <\S+>)?)/gm)].map(([, flag]) => flag);
  const children = [...stdout.matchAll(/^ {2}(?!help )([a-z][\w-]*)/gm)].map(([, child]) => [...path, child]);
  return [
    `${name} needs ${operands.filter((operand) => operand.startsWith('<')).length} arguments`,
    ...operands.map((operand, index) => `${name} argument ${index + 1} ${operand}`),
    ...flags.map((flag) => `${name} ${flag}`),
    ...(await Promise.all(children.map((child) => commandFacts(built, child)))).flat(),
  ];
}

/** Each key with its types, its default, the values that it lists, and the keys that it cannot do without. */
function keyFacts(schema, path = 'loop.yaml') {
  const { type, properties, required = [], items, additionalProperties, anyOf = [] } = schema;
  const isSchema = (inner) => typeof inner === 'object';
  const hasDefault = schema.default !== undefined && properties === undefined;
  return [
    `key ${path}`,
    ...[type ?? []].flat().map((name) => `key ${path} takes ${name}`),
    ...(schema.enum ?? []).map((value) => `key ${path} may be ${value}`),
    ...(hasDefault ? [`key ${path} defaults to ${JSON.stringify(schema.default)}`] : []),
    ...(properties ? [`key ${path} requires ${required.toSorted().join(', ') || 'nothing'}`] : []),
    ...Object.entries(properties ?? {}).flatMap(([key, inner]) => keyFacts(inner, `${path}/${key}`)),
    ...[items, additionalProperties].filter(isSchema).flatMap((inner) => keyFacts(inner, `${path}/*`)),
    ...anyOf.flatMap((inner) => keyFacts(inner, path)),
  ];
}

/** Listens while a task waits for an answer and is cancelled, and while a bad message is turned down. */
async function wireFacts({ folder, load }) {
  const server = await startNats();
  const client = await connect({ servers: server.url });
  const [{ defineLoop, openRuntime }, { callTool }] = [await load('.'), await load('./testing')];
  const runtime = await openRuntime({ data: join(folder, 'wire'), nats: server.url, env: ENV });
  try {
    const subjects = new Set();
    client.subscribe('loop.>', { callback: (_, { subject }) => subjects.add(subject) });
    await client.flush();
    const loop = defineLoop({
      name: 'shop',
      models: { main: () => callTool('ask_human', { question: 'Which?' }) },
      roles: [{ name: 'größe', model: 'main', tools: ['ask_human'] }],
      approvals: { timeout: '1h' },
    });
    await runtime.serve(loop);
    await runtime.submit(loop, { id: 't.1', goal: 'Ask', wait: true });
    await runtime.cancel('t.1');
    client.publish('loop.inbox.shop.supervisor', 'not an envelope');
    const signal = AbortSignal.timeout(PATIENCE_MS);
    while (!subjects.has('loop.dead') || !subjects.has('loop.revoke.shop')) await sleep(POLL_MS, undefined, { signal });

    const facts = [...subjects].map((subject) => `subject ${subject}`);
    const manager = await jetstreamManager(client);
    for await (const { config } of manager.streams.list()) {
      facts.push(...config.subjects.map((subject) => `stream ${config.name} (${config.retention}) holds ${subject}`));
      for await (const { config: consumer } of manager.consumers.list(config.name))
        if (consumer.durable_name)
          facts.push(`consumer ${consumer.durable_name} of ${config.name} takes ${consumer.filter_subject}`);
    }
    return facts;
  } finally {
    await runtime.close();
    await client.close();
    await server.stop();
  }
}

/** The addresses that people send each other. Those under /api are the page's own, and no promise. */
async function pageFacts({ start }) {
  const ui = start('ui', '--port', '0');
  const exited = once(ui, 'exit');
  try {
    const [printed] = await Promise.race([once(ui.stdout, 'data'), exited]);
    const factOf = async (path) => {
      const { status, headers } = await fetch(new URL(path, String(printed).trim()));
      return `page ${path} gives ${status} ${headers.get('content-type')}`;
    };
    return await Promise.all(['/', '/inbox', '/tasks/t1', '/tasks/t1?at=a1'].map(factOf));
  } finally {
    ui.kill();
    await exited;
  }
}

const WORKER = { name: 'worker', command: ['echo', 'done'] };
const LOOPS = {
  succeeded: { roles: [WORKER] },
  failed: { roles: [{ ...WORKER, command: ['false'] }], limits: { max_retries: 0 } },
  incomplete: { roles: [WORKER, { name: 'validator', checks: ['false'] }], loop: { type: 'review', max_rounds: 1 } },
  waiting: {
    roles: [WORKER],
    loop: {
      type: 'machine',
      initial: 'gate',
      states: { gate: { ask: 'Go?', next: { pass: 'work', fail: 'failed' } }, work: { role: 'worker', next: 'done' } },
    },
  },
  misspelt: { rolse: [WORKER] },
};

async function exitFacts({ folder, run }) {
  const factOf = async ([name, keys]) => {
    writeFileSync(join(folder, `${name}.yaml`), JSON.stringify({ task: 'Work', workspace: 'files', ...keys }));
    return `exit ${(await run('run', `${name}.yaml`, '--no-sandbox')).code} from a run that is ${name}`;
  };
  return [
    ...(await Promise.all(Object.entries(LOOPS).map(factOf))),
    `exit ${(await run('show', 'nothing')).code} from showing no task`,
    `exit ${(await run('list', '--nonsense')).code} from an unknown flag`,
  ];
}

/**
 * `root` is the package's folder. `start` has Node's arguments for another way to start its command, and `isWanted` is
 * asked of each command, such as `command loopwright memory add`, before it is listed.
 */
export async function surfaceOf(root, options = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'loopwright-surface-'));
  mkdirSync(join(folder, 'files'));
  try {
    const built = packageAt(root, folder, options);
    const facts = keyFacts(JSON.parse(built.read(built.manifest.exports['./loop.schema.json'])));
    for (const gather of [libraryFacts, commandFacts, wireFacts, pageFacts, exitFacts])
      facts.push(...(await gather(built)));
    return [...new Set(facts)].sort();
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
