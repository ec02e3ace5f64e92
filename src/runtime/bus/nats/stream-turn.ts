/**
 * One process at a time makes a set of streams. A server checks a limit first and reserves it later, so two that
 * size theirs at once can reserve more than it has, and it then refuses every new stream for good.
 *
 * The turn is a mark on the first stream of the set. Its description holds off processes with the same prefix, and a
 * subject that all prefixes share holds off the others.
 */
import { randomInt, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { StoreFull } from '../limits.ts';
import { CODES, ignoring, Unavailable } from './faults.ts';
import type { StreamApi, StreamConfig, StreamInfo } from './stream-api.ts';

const MARK = 'Loopwright is making its streams';
/** Left by a process that met an error, so that the next need not wait. */
const GIVEN_UP = `${MARK} (stopped by an error)`;
const SUBJECT = '_LOOPWRIGHT.making-streams';
/** How long a process waits for another before taking it for dead. One with its own prefix may be waiting too. */
const PATIENCE_MS = { otherPrefix: 8000, samePrefix: 15_000 };
/** Of the processes that take over within this time of each other, the last has the turn. */
const TAKEOVER_MS = 500;

/** Varies, so that rivals fall out of step. */
const pause = () => sleep(randomInt(10, 50));
const isSettled = (info: StreamInfo | undefined) => info !== undefined && !info.config.description?.startsWith(MARK);

async function createMarked(streams: StreamApi, marked: StreamConfig): Promise<StreamInfo | undefined> {
  const deadline = Date.now() + PATIENCE_MS.otherPrefix;
  // A limit on trial may take all of the room. Its turn may end just after the refusal, so one refusal proves nothing.
  for (let unexplained = 0; unexplained < 3 && Date.now() < deadline; await pause()) {
    try {
      return await streams.create(marked);
    } catch (error) {
      if (!(error instanceof StoreFull)) throw error;
      unexplained = (await streams.names(SUBJECT)).length > 0 ? 0 : unexplained + 1;
    }
  }
  return streams.create(marked);
}

/** Resolves to true once the stream bears this process's mark, or to false once it bears none. */
async function holdMark(streams: StreamApi, marked: StreamConfig): Promise<boolean> {
  let info = (await streams.find(marked)) ?? (await createMarked(streams, marked));
  let seen = { mark: info?.config.description, at: Date.now() };
  for (; !isSettled(info); info = await streams.find(marked)) {
    const mark = info?.config.description;
    if (mark === marked.description) return true;
    if (mark !== seen.mark) seen = { mark, at: Date.now() };
    if (mark === GIVEN_UP || Date.now() - seen.at > PATIENCE_MS.samePrefix) {
      await streams.update(marked);
      await sleep(TAKEOVER_MS);
    } else await pause();
  }
  return false;
}

/** Resolves to no stream once this one alone holds the subject, or to the streams that would not let go of it. */
async function holdSubject(streams: StreamApi, marked: StreamConfig): Promise<string[]> {
  const rivals = async () => (await streams.names(SUBJECT)).filter((name) => name !== marked.name);
  for (const deadline = Date.now() + PATIENCE_MS.otherPrefix; ; await pause()) {
    try {
      await streams.update({ ...marked, subjects: [...marked.subjects, SUBJECT] });
      if ((await rivals()).length === 0) return [];
      // A server can give a subject to two streams that ask at once.
      await streams.update(marked);
    } catch (error) {
      if (!(error instanceof StoreFull)) ignoring(CODES.subjectsOverlap)(error);
      if (Date.now() < deadline) continue;
      const holders = await rivals();
      if (holders.length > 0) return holders;
      throw error;
    }
  }
}

/**
 * Calls `make` in this process's turn, unless the set is finished first. Its argument names the streams of prefixes
 * that never ended their turn: while there are any, it may reserve no room.
 */
export async function inTurn(streams: StreamApi, first: StreamConfig, make: (rivals: string[]) => Promise<void>) {
  // The server confirms a second request with the same settings too, so each process asks for different ones.
  const marked = { ...first, description: `${MARK} (${randomUUID()})` };
  if (!(await holdMark(streams, marked))) return;
  try {
    await make(await holdSubject(streams, marked));
  } catch (error) {
    // If this fails too, the turn is left as a crash leaves it.
    if (!(error instanceof Unavailable)) await streams.update({ ...first, description: GIVEN_UP }).catch(() => {});
    throw error;
  }
  await streams.update(first);
}
