/**
 * Chooses the size limits of the log and the blobs. A full server fails every stream and drops bare publishes in
 * silence, so these two must fill up first. No API tells a client how much room the server has, but it refuses a limit
 * that it cannot reserve, so the room is found by trying limits.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { StoreFull } from '../limits.ts';
import type { StreamApi, StreamConfig, StreamInfo } from './stream-api.ts';

const MiB = 1024 ** 2;
const GiB = 1024 ** 3;
/** A cluster places a stream by what its servers say they have reserved, and each says so at most once a second. */
const REPORTS_MS = 2000;
/** The log's description until its trial limit is halved, so that another process can finish after a crash. */
const PROBING = 'Loopwright is trying this limit';

/** Makes the stream with the first of the limits that the server takes, or else with none. */
async function createWithin(streams: StreamApi, config: StreamConfig, limits: Partial<StreamConfig>[]) {
  for (const limit of limits) {
    try {
      return await streams.create({ ...config, ...limit });
    } catch (error) {
      if (!(error instanceof StoreFull)) throw error;
    }
  }
  return streams.create(config);
}

async function createLog(streams: StreamApi, log: StreamConfig): Promise<StreamInfo | undefined> {
  // The stream that holds the lock always exists, so only a second one shows that the server is shared.
  const isShared = (await streams.names()).length > 1;
  if (isShared && streams.isCluster) await sleep(REPORTS_MS);
  // Others' reservations say little about the disk, so no small limit is taken beside them.
  const least = isShared ? 8 * GiB : MiB;
  const limits = [];
  for (let bytes = 4096 * GiB; bytes >= least; bytes /= 2) limits.push({ max_bytes: bytes, description: PROBING });
  return createWithin(streams, log, limits);
}

/** Gives the log half of the largest limit that the server takes, and the blobs half of that. Needs the lock. */
export async function createLimited(streams: StreamApi, log: StreamConfig, blobs: StreamConfig): Promise<void> {
  let info = (await streams.find(log)) ?? (await createLog(streams, log));
  if (info?.config.description === PROBING) {
    info = await streams.update({ ...log, max_bytes: info.config.max_bytes / 2 });
  }
  const max_bytes = Math.floor((info?.config.max_bytes ?? 0) / 2);
  // A cluster learns late that the log's limit was halved, and may then refuse one for the blobs.
  await createWithin(streams, blobs, max_bytes > 0 ? [{ max_bytes }] : []);
}
