/**
 * What a build does with a store: fill it, read its past, and finish its tasks. Each phase gives plain JSON, and keeps
 * to the scenarios in `names` if that is given.
 */
import { readFileSync } from 'node:fs';
import pLimit from 'p-limit';
import { hashOf } from './ledger.js';
import { messagesOf, Player } from './player.js';
import { PRUNED, SCENARIOS } from './scenarios.js';

/** Keywords alone, so that no embedding model is needed. */
export const ENV = { LOOP_EMBEDDING_MODEL: 'none', LOG_LEVEL: 'silent' };

/** A summary is written by this model. No step's request is its, and how often it is called may change. */
export const SUMMARISER = 'small';

const scenarioOf = (loop) => SCENARIOS.find(({ name }) => name === loop);
const isNamed = (names, { loop }) => names?.includes(loop) ?? true;
const tasksOf = async ({ runtime }, names) => (await runtime.list()).filter((task) => isNamed(names, task));
const failure = (error) => ({ error: error.message });

/** These stops are not where `wait` returns. */
const STOPS = {
  queued: () => {},
  steered: () => {},
  async timer(player) {
    await player.untilMessage('timer');
    await player.stopServing();
  },
  'kill in tool': (player) => player.untilEffect(),
  'kill in model': (player) => Promise.race([player.until(() => player.isHanging), player.advanceTo('kill in model')]),
};

async function play(site, scenario) {
  const { name, stop, options, steer } = scenario;
  const player = new Player(site, scenario, { isMaking: true });
  if (stop !== 'queued') await player.serve();
  await site.runtime.submit(player.loop(), { id: name, ...options });
  await steer?.(player);
  await (STOPS[stop] ? STOPS[stop](player) : player.advanceTo(stop));
  if (!stop.startsWith('kill')) await player.stopServing('30s');
}

/** Leaves each task at its stop, and gives the errors of those that did not reach it. The process must then be killed. */
export async function fill(site, names) {
  await play(site, PRUNED);
  await site.runtime.prune({ olderThan: '0s' });
  const errors = await pLimit(4).map(names, (name) =>
    play(site, scenarioOf(name)).catch((error) => `${name}: ${error.message}`),
  );
  return errors.filter(Boolean);
}

const isModelCall = ({ type, payload }) =>
  (type === 'action' && payload.raw !== undefined) || (type === 'failure' && payload.usage !== undefined);

/** Replays an export under its scenario's loop. A queued task has nothing to replay. */
function replayOf(site, exported) {
  if (exported.outcome.status === 'queued') return null;
  const scenario = scenarioOf(exported.outcome.loop);
  const loop = new Player(site, scenario, { isTight: scenario.stop === 'limit' }).loop();
  return site.library.replay(loop, { from: exported });
}

async function readTask(site, listed) {
  const { runtime } = site;
  const id = listed.task_id;
  const [shown, messages, exported] = await Promise.all([
    runtime.show(id),
    messagesOf(runtime, id),
    runtime.export(id),
  ]);
  const requests = {};
  for (const { id: at } of messages.filter(isModelCall)) requests[at] = (await runtime.show(id, { at })).request;
  return {
    listed,
    // Why a task is idle depends on who serves it at the moment.
    shown: ['queued', 'running'].includes(shown.status) ? { ...shown, reason: null } : shown,
    messages,
    requests,
    exported,
    replay: await replayOf(site, exported),
  };
}

/** By task, all that the library shows of it. */
export async function read(site, names) {
  const tasks = await tasksOf(site, names);
  const entries = tasks.map(async (task) => [task.task_id, await readTask(site, task).catch(failure)]);
  return JSON.parse(JSON.stringify(Object.fromEntries(await Promise.all(entries))));
}

/** By task, the replay of the export that the store's maker wrote. */
export async function replayStored(site, names) {
  const { read: tasks } = JSON.parse(readFileSync(site.expected, 'utf8'));
  const replayed = async (exported) => ({ replay: await replayOf(site, exported) });
  const named = Object.entries(tasks).filter(([, { listed }]) => isNamed(names, listed));
  const entries = named.map(async ([id, { exported }]) => [id, await replayed(exported).catch(failure)]);
  return Object.fromEntries(await Promise.all(entries));
}

export const showPruned = ({ runtime }) => runtime.show(PRUNED.name).catch(failure);

async function finishScenario(site, scenario, ids) {
  const players = ids.map((id) => new Player(site, scenario, { id, isTight: scenario.stop === 'limit' }));
  const [first] = players;
  const before = first.ledger.entries().length;
  const tasks = {};
  await first.serve();
  for (const player of players) {
    const { status, output, changed_files } = await player.advanceTo('end');
    tasks[player.id] = { status, output, changed_files, questions: player.answered };
  }
  await first.stopServing('30s');
  const entries = first.ledger.entries().slice(before);
  return {
    tasks,
    effects: entries.flatMap(({ effect }) => effect ?? []),
    calls: entries.filter(({ model }) => model && model !== SUMMARISER).length,
  };
}

/** By scenario: how its tasks ended, and the effects and the number of model calls that it took to end them. */
export async function finish(site, names) {
  const tasks = await tasksOf(site, names);
  const loops = [...new Set(tasks.map(({ loop }) => loop))];
  const entries = await pLimit(16).map(loops, async (loop) => {
    const ids = tasks.filter((task) => task.loop === loop).map(({ task_id }) => task_id);
    return [loop, await finishScenario(site, scenarioOf(loop), ids.sort()).catch(failure)];
  });
  return Object.fromEntries(entries);
}

/** By task, the hashes of its messages. */
export async function messageHashes(site, names) {
  const hashesOf = async ({ task_id }) => [task_id, (await messagesOf(site.runtime, task_id)).map(hashOf)];
  return Object.fromEntries(await Promise.all((await tasksOf(site, names)).map(hashesOf)));
}
