/** Makes the streams that are missing. One that exists is never changed: its settings are the operator's. */
import { nanos } from '@nats-io/transport-node';
import { z } from 'zod';
import { RefusedError } from '../../../protocol/errors.ts';
import { DEAD_LETTERS, StoreFull } from '../limits.ts';
import { CODES, Forbidden, ignoring } from './faults.ts';
import type { Link } from './link.ts';
import type { Names, Place } from './names.ts';
import { isAtLeast } from './version.ts';

const MiB = 1024 ** 2;
const GiB = 1024 ** 3;
const UNLIMITED = -1;
const FIRST_SAFE_CLUSTER = '2.10.27';

export const StreamInfo = z.object({
  config: z.object({ subjects: z.array(z.string()).default([]), num_replicas: z.number(), max_bytes: z.number() }),
  state: z.object({ last_seq: z.number() }),
});

type Config = { name: string; subjects: string[]; max_bytes?: number };

function layout(names: Names) {
  const of = ({ stream, subject }: Place) => ({ name: stream, subjects: [subject] });
  const queue = (place: Place) => ({ ...of(place), retention: 'workqueue' });
  return {
    log: of(names.place('log', '*.*')),
    blobs: {
      name: names.blobStream,
      subjects: [`$O.${names.bucket}.C.>`, `$O.${names.bucket}.M.>`],
      allow_rollup_hdrs: true,
      allow_direct: true,
    },
    others: [
      queue(names.place('inbox', '*.*')),
      queue(names.place('submit', '*')),
      queue(names.place('control', '*')),
      queue(names.place('timer', '*.*')),
      { ...of(names.place('dead')), discard: 'old', max_msgs: DEAD_LETTERS.count, max_age: nanos(DEAD_LETTERS.ageMs) },
    ],
  };
}

function checkReplicas(link: Link, replicas: number): void {
  const { version } = link;
  if (replicas === 1 || isAtLeast(version, FIRST_SAFE_CLUSTER)) return;
  throw new RefusedError(
    `Replicated streams need nats-server ${FIRST_SAFE_CLUSTER} or later, and ${link.where} runs ${version}. An older ` +
      'cluster lets several writers win one compare-and-set, so work could be done twice. Upgrade the servers, or ' +
      'use one server without LOOP_REPLICAS.',
  );
}

/**
 * A full server fails every stream and drops bare publishes in silence, so the two streams that grow must fill up
 * first. No API tells a client how much room the server has, but it refuses a limit that it cannot reserve: these are
 * the limits to try. On a shared server, others' reservations say little about the disk, so no small one is taken.
 */
function limitsToTry(shared: boolean): number[] {
  const limits = [];
  for (let bytes = 4096 * GiB; bytes >= (shared ? 8 * GiB : MiB); bytes /= 2) limits.push(bytes);
  return limits;
}

/** Resolves to the number of replicas that the log has. */
export async function ensureStreams(link: Link, names: Names, wanted: number): Promise<number> {
  if (!link.client.info?.jetstream && !link.client.info?.cluster) {
    throw new RefusedError(`NATS at ${link.where} runs without JetStream. Start it with -js, or from nats.conf.`);
  }
  checkReplicas(link, wanted);
  const find = ({ name }: Config) =>
    link.api(`STREAM.INFO.${name}`, undefined, StreamInfo).catch(ignoring(CODES.streamNotFound));
  const { log, blobs, others } = layout(names);
  const existing = await find(log);
  const replicas = existing?.config.num_replicas ?? wanted;
  const write = (verb: 'CREATE' | 'UPDATE', config: Config) => {
    const request = { storage: 'file', discard: 'new', num_replicas: replicas, ...config };
    return link.api(`STREAM.${verb}.${config.name}`, request, StreamInfo).catch(async (error) => {
      // When two processes make one stream at once, the server may tell the loser that its subjects overlap.
      const isRace = verb === 'CREATE' && (await find(config)) !== undefined;
      return ignoring(CODES.streamExists, ...(isRace ? [CODES.subjectsOverlap] : []))(error);
    });
  };

  /** Gives the log half of the largest limit that the server takes, and resolves to what it got. */
  async function createLog(): Promise<number> {
    const { streams } = await link.api('INFO', undefined, z.object({ streams: z.number() }));
    for (const max_bytes of limitsToTry(streams > 0)) {
      try {
        if (!(await write('CREATE', { ...log, max_bytes }))) return UNLIMITED;
        await write('UPDATE', { ...log, max_bytes: max_bytes / 2 });
        return max_bytes / 2;
      } catch (error) {
        if (!(error instanceof StoreFull)) throw error;
      }
      // What is left may be too little only because another process has just made this very stream.
      if (await find(log)) return UNLIMITED;
    }
    await write('CREATE', log);
    return UNLIMITED;
  }

  const create = async (config: Config) => (await find(config)) ?? write('CREATE', config);

  /** A cluster learns late that the log gave half of its limit back, and may then refuse one for the blobs. */
  async function createBlobs(logBytes: number): Promise<void> {
    try {
      await create(logBytes === UNLIMITED ? blobs : { ...blobs, max_bytes: logBytes / 2 });
    } catch (error) {
      if (!(error instanceof StoreFull)) throw error;
      await create(blobs);
    }
  }

  if (existing && !existing.config.subjects.some((subject) => subject.startsWith(names.subject('')))) {
    throw new RefusedError(`Stream ${log.name} holds subjects of another prefix. Choose another LOOP_PREFIX.`);
  }
  checkReplicas(link, replicas);
  if (replicas < wanted) {
    link.log.warn({ replicas, wanted }, 'the streams have fewer replicas than LOOP_REPLICAS; edit them to add more');
  }
  try {
    const logBytes = existing ? UNLIMITED : await createLog();
    await Promise.all([createBlobs(logBytes), ...others.map(create)]);
  } catch (cause) {
    if (!(cause instanceof Forbidden) || cause.subject.startsWith('$JS.API.STREAM.INFO.')) throw cause;
    throw new RefusedError(
      `The streams do not exist yet, and this user may not make them. Start the supervisor first.`,
      { cause },
    );
  }
  return replicas;
}
