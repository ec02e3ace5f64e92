/** Makes the streams that are missing. A finished one is never changed: its settings are the operator's. */
import { nanos } from '@nats-io/transport-node';
import { RefusedError } from '../../../protocol/errors.ts';
import { DEAD_LETTERS } from '../limits.ts';
import { Forbidden } from './faults.ts';
import type { Link } from './link.ts';
import type { Names, Place } from './names.ts';
import { StreamApi, type StreamInfo } from './stream-api.ts';
import { createLimited } from './stream-limits.ts';
import { inTurn } from './stream-turn.ts';
import { isAtLeast } from './version.ts';

const FIRST_SAFE_CLUSTER = '2.10.27';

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
    queues: [
      queue(names.place('inbox', '*.*')),
      queue(names.place('submit', '*')),
      queue(names.place('control', '*')),
      queue(names.place('timer', '*.*')),
    ],
    dead: {
      ...of(names.place('dead')),
      discard: 'old',
      max_msgs: DEAD_LETTERS.count,
      max_age: nanos(DEAD_LETTERS.ageMs),
    },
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

/** Resolves to the number of replicas that the log has. */
export async function ensureStreams(link: Link, names: Names, wanted: number): Promise<number> {
  if (!link.client.info?.jetstream && !link.client.info?.cluster) {
    throw new RefusedError(`NATS at ${link.where} runs without JetStream. Start it with -js, or from nats.conf.`);
  }
  checkReplicas(link, wanted);
  const { log, blobs, queues, dead } = layout(names);
  const asWanted = new StreamApi(link, wanted);

  async function findLog(): Promise<StreamInfo | undefined> {
    const found = await asWanted.find(log);
    if (found && !found.config.subjects.some((subject) => subject.startsWith(names.subject('')))) {
      throw new RefusedError(`Stream ${log.name} holds subjects of another prefix. Choose another LOOP_PREFIX.`);
    }
    return found;
  }

  /** The copies that the streams have already, or else those wanted. */
  async function replicasOf(foundLog: StreamInfo | undefined): Promise<number> {
    const replicas = (foundLog ?? (await asWanted.find(dead)))?.config.num_replicas ?? wanted;
    checkReplicas(link, replicas);
    return replicas;
  }

  const ensureAll = (streams: StreamApi) => Promise.all([log, blobs, ...queues].map((each) => streams.ensure(each)));

  /**
   * Only a new set gets limits, and the queues are made last. A 2.9 server leaves a stream closed when it restarts with
   * no room for its limit. Making it again brings its messages back, and a lower limit would delete the oldest.
   */
  async function make(streams: StreamApi, rivals: string[]): Promise<void> {
    const isNew = !(await Promise.all(queues.map((queue) => streams.find(queue)))).some(Boolean);
    if (isNew && rivals.length === 0) await createLimited(streams, log, blobs);
    else if (isNew)
      link.log.warn({ rivals }, "another prefix has not finished its streams, so this one's get no limit");
    await ensureAll(streams);
  }

  try {
    const before = await findLog();
    const streams = new StreamApi(link, await replicasOf(before));
    await inTurn(streams, dead, (rivals) => make(streams, rivals));
    // The process that had the turn may have made the log, with another number of copies.
    const replicas = await replicasOf(before ?? (await findLog()));
    if (replicas < wanted) {
      link.log.warn({ replicas, wanted }, 'the streams have fewer replicas than LOOP_REPLICAS; edit them to add more');
    }
    await ensureAll(new StreamApi(link, replicas));
    return replicas;
  } catch (cause) {
    if (!(cause instanceof Forbidden) || cause.subject.startsWith('$JS.API.STREAM.INFO.')) throw cause;
    throw new RefusedError(
      `The streams do not exist yet, and this user may not make them. Start the supervisor first.`,
      { cause },
    );
  }
}
