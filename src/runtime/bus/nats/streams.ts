/** Makes the streams that are missing. A finished one is never changed: its settings are the operator's. */
import { setTimeout as sleep } from 'node:timers/promises';
import { nanos } from '@nats-io/transport-node';
import { z } from 'zod';
import { RefusedError } from '../../../protocol/errors.ts';
import { DEAD_LETTERS } from '../limits.ts';
import type { JetStreamClient } from './client.ts';
import { CODES, Forbidden, hasApiCode, NoResponders } from './errors.ts';
import { type Names, QUEUE_KINDS, type StreamKind } from './names.ts';
import { StreamApi, type StreamInfo } from './stream-api.ts';
import { createLimited, requiredMailLimit } from './stream-limits.ts';
import { withCreationLock } from './stream-lock.ts';
import { isAtLeast } from './version.ts';

const FIRST_SAFE_CLUSTER = '2.10.27';
/** A leaf node that has just started needs a moment to reach its hub. */
const DOMAIN_WAIT = { tries: 15, pauseMs: 200 };

function layout(names: Names, mailLimit: number | undefined) {
  function of(kind: StreamKind) {
    const { stream, subject } = names.streamSubject(kind);
    return { name: stream, subjects: [subject] };
  }
  return {
    log: of('log'),
    blobs: {
      name: names.blobStream,
      subjects: [`$O.${names.bucket}.C.>`, `$O.${names.bucket}.M.>`],
      allow_rollup_hdrs: true,
      allow_direct: true,
    },
    queues: QUEUE_KINDS.map((kind) => ({ ...of(kind), retention: 'workqueue', max_bytes: mailLimit })),
    dead: {
      ...of('dead'),
      max_bytes: mailLimit,
      discard: 'old',
      max_msgs: DEAD_LETTERS.count,
      max_age: nanos(DEAD_LETTERS.ageMs),
    },
  };
}

function checkReplicas(js: JetStreamClient, replicas: number): void {
  const { version } = js;
  if (replicas === 1 || isAtLeast(version, FIRST_SAFE_CLUSTER)) return;
  throw new RefusedError(
    `Replicated streams need nats-server ${FIRST_SAFE_CLUSTER} or later, and ${js.servers} runs ${version}. An older ` +
      'cluster lets several writers win one compare-and-set, so work could be done twice. Upgrade the servers, or ' +
      'use one server without LOOP_REPLICAS.',
  );
}

/** Without this, a wrong domain would look like an outage, and be waited for. */
async function checkJetStream(js: JetStreamClient): Promise<void> {
  const { domain, servers, connection, names } = js;
  if (!domain) {
    if (connection.info?.jetstream || connection.info?.cluster) return;
    throw new RefusedError(
      `NATS at ${servers} runs without JetStream. Start it with -js, or from nats.conf. On a leaf node, set NATS_JS_DOMAIN to the hub's domain.`,
    );
  }
  const subject = js.apiSubject(`STREAM.INFO.${names.streamSubject('log').stream}`);
  for (let tries = 0; tries < DOMAIN_WAIT.tries; tries++) {
    if (!((await js.request(subject, '', z.unknown()).catch((error) => error)) instanceof NoResponders)) return;
    await sleep(DOMAIN_WAIT.pauseMs);
  }
  throw new RefusedError(
    `NATS at ${servers} reaches no JetStream domain "${domain}". Check NATS_JS_DOMAIN, and the leaf node's connection.`,
  );
}

/** Resolves to the number of replicas that the log has. */
export async function ensureStreams(js: JetStreamClient, wanted: number): Promise<number> {
  await checkJetStream(js);
  checkReplicas(js, wanted);
  return ensureLayout(js, wanted).catch(async (error) => {
    // Only now is the account asked for its limits, since a user needs a permission for that.
    if (!hasApiCode(error, CODES.limitRequired)) throw error;
    return ensureLayout(js, wanted, await requiredMailLimit(js, wanted));
  });
}

async function ensureLayout(js: JetStreamClient, wanted: number, mailLimit?: number): Promise<number> {
  const { log, blobs, queues, dead } = layout(js.names, mailLimit);
  const asWanted = new StreamApi(js, wanted);

  async function findLog(): Promise<StreamInfo | undefined> {
    const found = await asWanted.find(log);
    if (found && !found.config.subjects.some((subject) => subject.startsWith(js.names.subject('')))) {
      throw new RefusedError(`Stream ${log.name} holds subjects of another prefix. Choose another LOOP_PREFIX.`);
    }
    return found;
  }

  /** The copies that the streams have already, or else those wanted. */
  async function replicasOf(foundLog: StreamInfo | undefined): Promise<number> {
    const replicas = (foundLog ?? (await asWanted.find(dead)))?.config.num_replicas ?? wanted;
    checkReplicas(js, replicas);
    return replicas;
  }

  const ensureAll = (streams: StreamApi) => Promise.all([log, blobs, ...queues].map((each) => streams.ensure(each)));

  /**
   * Only a new set gets limits, and the queues are made last. A 2.9 server leaves a stream closed when it restarts with
   * no room for its limit. Making it again brings its messages back, and a lower limit would delete the oldest.
   */
  async function make(streams: StreamApi, otherHolders: string[]): Promise<void> {
    const isNew = !(await Promise.all(queues.map((queue) => streams.find(queue)))).some(Boolean);
    if (isNew && otherHolders.length === 0) await createLimited(streams, log, blobs, mailLimit !== undefined);
    else if (isNew)
      js.log.warn({ rivals: otherHolders }, "another prefix has not finished its streams, so this one's get no limit");
    await ensureAll(streams);
  }

  try {
    const before = await findLog();
    const streams = new StreamApi(js, await replicasOf(before));
    await withCreationLock(streams, dead, (otherHolders) => make(streams, otherHolders));
    // The process that held the lock may have made the log, with another number of copies.
    const replicas = await replicasOf(before ?? (await findLog()));
    if (replicas < wanted) {
      js.log.warn({ replicas, wanted }, 'the streams have fewer replicas than LOOP_REPLICAS; edit them to add more');
    }
    await ensureAll(new StreamApi(js, replicas));
    return replicas;
  } catch (cause) {
    if (!(cause instanceof Forbidden) || cause.subject.includes('.API.STREAM.INFO.')) throw cause;
    throw new RefusedError(
      `The streams do not exist yet, and this user may not make them. Start the supervisor first.`,
      { cause },
    );
  }
}
