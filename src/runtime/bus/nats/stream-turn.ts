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
import { CODES, ignoring } from './faults.ts';
import type { StreamApi, StreamConfig, StreamInfo } from './stream-api.ts';

const MARK = 'Loopwright is making its streams';
const SUBJECT = '_LOOPWRIGHT.making-streams';
/** How long a process waits for another before taking it for dead. One with its own prefix may be waiting too. */
const PATIENCE_MS = { otherPrefix: 8000, samePrefix: 15_000 };

const isSettled = (info: StreamInfo | undefined) => info !== undefined && !info.config.description?.startsWith(MARK);

/** Resolves to whether `attempt` succeeded in time. The pauses vary, so that rivals fall out of step. */
async function within(ms: number, attempt: () => Promise<boolean>): Promise<boolean> {
  for (const deadline = Date.now() + ms; Date.now() < deadline; await sleep(randomInt(10, 50))) {
    if (await attempt()) return true;
  }
  return false;
}

/** Resolves to false if another process made the stream. */
async function createMarked(streams: StreamApi, marked: StreamConfig): Promise<boolean> {
  const create = async () => (await streams.create(marked)) !== undefined;
  const deadline = Date.now() + PATIENCE_MS.otherPrefix;
  // A limit on trial may take all of the room. Its turn may end just after the refusal, so one refusal proves nothing.
  for (let unexplained = 0; unexplained < 3 && Date.now() < deadline; await sleep(25)) {
    try {
      return await create();
    } catch (error) {
      if (!(error instanceof StoreFull)) throw error;
      unexplained = (await streams.count(SUBJECT)) > 0 ? 0 : unexplained + 1;
    }
  }
  return create();
}

/** Servers can give a subject to two streams that ask at once, so whoever then sees another holder lets go. */
async function holdSubject(streams: StreamApi, marked: StreamConfig): Promise<boolean> {
  try {
    await streams.update({ ...marked, subjects: [...marked.subjects, SUBJECT] });
    if ((await streams.count(SUBJECT)) === 1) return true;
    await streams.update(marked);
  } catch (error) {
    if (!(error instanceof StoreFull)) ignoring(CODES.subjectsOverlap)(error);
  }
  return false;
}

/**
 * `made`: the set is there. Otherwise making it falls to this process, which then updates `first` to its plain
 * settings. It may reserve room only if it is `alone`: when `contested`, another prefix never ended its turn.
 */
export async function takeTurn(streams: StreamApi, first: StreamConfig): Promise<'made' | 'alone' | 'contested'> {
  const found = await streams.find(first);
  if (isSettled(found)) return 'made';
  // The server confirms a second request with the same settings too, so each process asks for different ones.
  const marked = { ...first, description: `${MARK} (${randomUUID()})` };
  const isFirst = !found && (await createMarked(streams, marked));
  if (!isFirst && (await within(PATIENCE_MS.samePrefix, () => streams.find(first).then(isSettled)))) return 'made';
  return (await within(PATIENCE_MS.otherPrefix, () => holdSubject(streams, marked))) ? 'alone' : 'contested';
}
