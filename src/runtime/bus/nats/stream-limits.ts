/**
 * Chooses the size limits of the log and the blobs. A full server fails every stream and drops bare publishes in
 * silence, so these two must fill up first. No API tells a client how much room the server has, but it refuses a limit
 * that it cannot reserve, so the room is found by trying limits.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { StoreFull } from '../limits.ts';
import type { JetStreamClient } from './client.ts';
import { CODES, hasApiCode } from './errors.ts';
import type { StreamApi, StreamConfig, StreamInfo } from './stream-api.ts';

const MiB = 1024 ** 2;
const GiB = 1024 ** 3;
/** A cluster places a stream by what its servers say they have reserved, and each says so at most once a second. */
const REPORTS_MS = 2000;
/** The log's description until its trial limit is halved, so that another process can finish after a crash. */
const PROBING = 'Loopwright is trying this limit';

/** The most that a mail stream gets, and the share of the account's storage that it gets at most. */
const MAIL = { bytes: 64 * MiB, share: 1 / 32 };

const Tier = z.object({
  limits: z.object({ max_storage: z.number(), storage_max_stream_bytes: z.number().default(0) }),
});
const Account = Tier.extend({ tiers: z.record(z.string(), Tier).optional() });

/** The limit of each mail stream, in an account where every stream must have one. */
export async function requiredMailLimit(js: JetStreamClient, replicas: number): Promise<number> {
  const account = await js.api('INFO', undefined, Account);
  const { max_storage, storage_max_stream_bytes } = (account.tiers?.[`R${replicas}`] ?? account).limits;
  const share = Math.floor((max_storage * MAIL.share) / replicas);
  return Math.min(...[MAIL.bytes, share, storage_max_stream_bytes].filter((bytes) => bytes > 0));
}

function halvings(most: number, least: number): number[] {
  return most < least ? [] : [most, ...halvings(Math.floor(most / 2), least)];
}

/** Makes the stream with the first of the limits that the server takes, or else with none. */
async function createWithin(streams: StreamApi, config: StreamConfig, limits: number[], description?: string) {
  for (const max_bytes of limits) {
    try {
      return await streams.create({ ...config, max_bytes, description });
    } catch (error) {
      if (!(error instanceof StoreFull) && !hasApiCode(error, CODES.limitTooHigh)) throw error;
    }
  }
  return streams.create(config);
}

async function createLog(streams: StreamApi, log: StreamConfig, isRequired: boolean): Promise<StreamInfo | undefined> {
  // The stream that holds the lock always exists, so only a second one shows that the server is shared.
  const isShared = (await streams.names()).length > 1;
  if (isShared && streams.isCluster) await sleep(REPORTS_MS);
  // Others' reservations say little about the disk, so no small limit is taken beside them.
  const least = isShared && !isRequired ? 8 * GiB : MiB;
  return createWithin(streams, log, halvings(4096 * GiB, least), PROBING);
}

/**
 * Gives the log half of the largest limit that the server takes, and the blobs half of that. Needs the lock.
 * `isRequired`: the account takes no stream without a limit.
 */
export async function createLimited(
  streams: StreamApi,
  log: StreamConfig,
  blobs: StreamConfig,
  isRequired: boolean,
): Promise<void> {
  let info = (await streams.find(log)) ?? (await createLog(streams, log, isRequired));
  if (info?.config.description === PROBING) {
    info = await streams.update({ ...log, max_bytes: info.config.max_bytes / 2 });
  }
  const max_bytes = Math.floor((info?.config.max_bytes ?? 0) / 2);
  // A cluster learns late that the log's limit was halved, and may then refuse one for the blobs.
  const limits = max_bytes > 0 ? halvings(max_bytes, isRequired ? Math.ceil(max_bytes / 16) : max_bytes) : [];
  await createWithin(streams, blobs, limits);
}
