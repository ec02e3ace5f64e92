/**
 * A lock that lets one process at a time make a set of streams. A server checks a stream's limit first and reserves it
 * later, so two processes that choose limits at once can reserve more than it has. It then refuses every new stream.
 *
 * The lock is kept on the first stream of the set. Its description locks out processes with the same prefix, and a
 * subject that all prefixes share locks out the others.
 */
import { randomInt, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { StoreFull } from '../limits.ts';
import { CODES, ignoring, Unavailable } from './errors.ts';
import type { StreamApi, StreamConfig, StreamInfo } from './stream-api.ts';

const LOCKED = 'Loopwright is making its streams';
/** The description that a process leaves after an error, so that the next need not wait. */
const ABANDONED = `${LOCKED} (stopped by an error)`;
const SUBJECT = '_LOOPWRIGHT.making-streams';
/** How long a process waits for the lock before it takes the holder for dead. The holder may be waiting too. */
const WAIT_MS = { otherPrefix: 8000, samePrefix: 15_000 };
/** Of the processes that take over within this time of each other, the last holds the lock. */
const TAKEOVER_MS = 500;

/** Varies, so that competing processes fall out of step. */
const pause = () => sleep(randomInt(10, 50));
const isFinished = (info: StreamInfo | undefined) => info !== undefined && !info.config.description?.startsWith(LOCKED);

async function createLocked(streams: StreamApi, locked: StreamConfig): Promise<StreamInfo | undefined> {
  const deadline = Date.now() + WAIT_MS.otherPrefix;
  // Another process's trial limit may take all the room, and be gone when we look. So one refusal proves nothing.
  for (let unexplained = 0; unexplained < 3 && Date.now() < deadline; await pause()) {
    try {
      return await streams.create(locked);
    } catch (error) {
      if (!(error instanceof StoreFull)) throw error;
      unexplained = (await streams.names(SUBJECT)).length > 0 ? 0 : unexplained + 1;
    }
  }
  return streams.create(locked);
}

/** Resolves to true once this process holds the lock, or to false once the streams are finished. */
async function lockPrefix(streams: StreamApi, locked: StreamConfig): Promise<boolean> {
  let info = (await streams.find(locked)) ?? (await createLocked(streams, locked));
  let seen = { owner: info?.config.description, at: Date.now() };
  for (; !isFinished(info); info = await streams.find(locked)) {
    const owner = info?.config.description;
    if (owner === locked.description) return true;
    if (owner !== seen.owner) seen = { owner, at: Date.now() };
    if (owner === ABANDONED || Date.now() - seen.at > WAIT_MS.samePrefix) {
      await streams.update(locked);
      await sleep(TAKEOVER_MS);
    } else await pause();
  }
  return false;
}

/** Takes the shared subject. Resolves to the other streams that still hold it after the wait, if any. */
async function lockServer(streams: StreamApi, locked: StreamConfig): Promise<string[]> {
  const otherHolders = async () => (await streams.names(SUBJECT)).filter((name) => name !== locked.name);
  for (const deadline = Date.now() + WAIT_MS.otherPrefix; ; await pause()) {
    try {
      await streams.update({ ...locked, subjects: [...locked.subjects, SUBJECT] });
      if ((await otherHolders()).length === 0) return [];
      // A server can give a subject to two streams that ask at once.
      await streams.update(locked);
    } catch (error) {
      if (!(error instanceof StoreFull)) ignoring(CODES.subjectsOverlap)(error);
      if (Date.now() < deadline) continue;
      const holders = await otherHolders();
      if (holders.length > 0) return holders;
      throw error;
    }
  }
}

/**
 * Calls `make` under the lock, unless the set is finished first. Its argument names the streams of prefixes
 * that never released the lock: while there are any, it must set no limits.
 */
export async function withCreationLock(
  streams: StreamApi,
  first: StreamConfig,
  make: (otherHolders: string[]) => Promise<void>,
) {
  // The server confirms a second request with the same settings too, so each process asks for different ones.
  const locked = { ...first, description: `${LOCKED} (${randomUUID()})` };
  if (!(await lockPrefix(streams, locked))) return;
  try {
    await make(await lockServer(streams, locked));
  } catch (error) {
    // If this fails too, the lock stays until another process takes it over.
    if (!(error instanceof Unavailable)) await streams.update({ ...first, description: ABANDONED }).catch(() => {});
    throw error;
  }
  await streams.update(first);
}
