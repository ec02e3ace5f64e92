/**
 * The connection to NATS, with JetStream requests that are retried through an outage.
 *
 * `@nats-io/jetstream` and the connection's own `request` are not used. They build an error and a timer for each
 * request, which doubles the CPU time of a publish, and leave requests waiting when the connection drops.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import {
  connect,
  createInbox,
  errors,
  type Msg,
  type MsgHdrs,
  type NatsConnection,
  type Payload,
  type Subscription,
} from '@nats-io/transport-node';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { z } from 'zod';
import { RefusedError } from '../../../protocol/errors.ts';
import { checkName } from '../limits.ts';
import { classifyError, Forbidden, NoResponders, TransientError, Unavailable } from './errors.ts';
import { Names } from './names.ts';
import type { Settings } from './settings.ts';

/** Room for headers, which count toward the payload limit. */
const HEADER_BYTES = 256;
const CONNECT_MS = 4000;
const FLUSH_MS = 2000;
const SWEEP_MS = 500;
/** Counted in sweeps and not by the clock, so that a process that was busy or frozen reads its replies first. */
const TIMEOUT_SWEEPS = 8;
/** Well over a cluster's failover and a server's restart. */
const RETRY_FOR_MS = 90_000;
/**
 * Further requests are queued. Otherwise a busy process has so many replies to read that it misses its pings and
 * leases, and the retries that follow keep it busy for good.
 */
const OPEN_REQUESTS = 256;

const ApiErrorBody = z.object({ err_code: z.number().default(0), description: z.string().default('') });
const Reply = z.looseObject({ error: ApiErrorBody.optional() });

interface Pending {
  subject: string;
  sweeps: number;
  resolve(reply: Msg): void;
  reject(error: Error): void;
}

export const textOf = (bytes: Uint8Array) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();

const credentialsRefused = (servers: string) =>
  new RefusedError(
    `NATS at ${servers} did not accept the credentials. Check the URL's user and password, NATS_TOKEN or NATS_CREDS.`,
  );

export async function connectJetStream(settings: Settings, log: Logger): Promise<JetStreamClient> {
  const { options, servers } = settings;
  const connection = await connect({
    ...options,
    name: 'loopwright',
    timeout: CONNECT_MS,
    maxReconnectAttempts: -1,
    reconnectTimeWait: 200,
    pingInterval: 3000,
    maxPingOut: 3,
  }).catch((error: unknown) => {
    if (error instanceof errors.AuthorizationError) throw credentialsRefused(servers);
    throw new RefusedError(
      `Cannot connect to NATS at ${servers} (${(error instanceof Error && error.message) || 'no answer'}). Check ` +
        'that the server runs, the URL and, for TLS, NATS_CA, NATS_CERT and NATS_KEY.',
    );
  });
  return new JetStreamClient(connection, settings, log);
}

export class JetStreamClient {
  readonly connection: NatsConnection;
  readonly names: Names;
  readonly servers: string;
  readonly domain: string | undefined;
  readonly log: Logger;
  readonly maxPayload: number;
  /** The most that one message can hold beside its headers. */
  readonly maxDataBytes: number;
  /** Of the server that was reached first. */
  readonly version: string;
  readonly #inboxPrefix: string | undefined;
  readonly #replies: string;
  readonly #pending = new Map<string, Pending>();
  readonly #limit = pLimit(OPEN_REQUESTS);
  readonly #errorListeners = new Set<(error: Error, subject?: string) => void>();
  readonly #sweeper = setInterval(() => this.#sweep(), SWEEP_MS);
  /** Set once no request can succeed any more. */
  #fatalError: Error | undefined;
  #count = 0;
  #connected = true;
  #retries = true;

  constructor(connection: NatsConnection, { servers, prefix, domain, options }: Settings, log: Logger) {
    this.connection = connection;
    this.names = new Names(prefix);
    this.#inboxPrefix = options.inboxPrefix;
    this.domain = domain;
    this.servers = servers;
    this.log = log;
    this.maxPayload = connection.info?.max_payload ?? 1024 * 1024;
    this.maxDataBytes = this.maxPayload - HEADER_BYTES;
    this.version = connection.info?.version ?? '0';
    this.#replies = this.inbox();
    connection.subscribe(`${this.#replies}.*`, {
      callback: (error, reply) => {
        if (error) return this.#failForGood(new Forbidden('subscription', `${this.#replies}.*`));
        this.#pending.get(reply.subject)?.resolve(reply);
        this.#pending.delete(reply.subject);
      },
    });
    void this.#watchStatus();
  }

  get connected(): boolean {
    return this.#connected;
  }

  inbox(): string {
    if (this.#fatalError) throw this.#fatalError;
    return createInbox(this.#inboxPrefix);
  }

  /** Reports a dropped or refused connection, and a forbidden subject. Returns the function that stops it. */
  onError(listener: (error: Error, subject?: string) => void): () => void {
    this.#errorListeners.add(listener);
    return () => this.#errorListeners.delete(listener);
  }

  /** Sends with no confirmation, if it can. */
  publish(subject: string, data: Payload, reply?: string): void {
    if (this.#connected) this.connection.publish(subject, data, { reply });
  }

  /** One try at a request that JetStream answers. */
  async request<T>(subject: string, data: Payload, answer: z.ZodType<T>, headers?: MsgHdrs): Promise<T> {
    const message = await this.#limit(() => this.#send(subject, data, headers));
    if (message.data.length === 0) throw new NoResponders(`nothing answers on ${subject}`);
    const body = Reply.parse(JSON.parse(textOf(message.data)));
    if (body.error) throw classifyError(subject, body.error);
    return answer.parse(body);
  }

  apiSubject(operation: string): string {
    return this.domain ? `$JS.${this.domain}.API.${operation}` : `$JS.API.${operation}`;
  }

  /** Calls JetStream's API until it answers. */
  api<T>(operation: string, request: object | undefined, answer: z.ZodType<T>): Promise<T> {
    return this.withRetries(() =>
      this.request(this.apiSubject(operation), request ? JSON.stringify(request) : '', answer),
    );
  }

  /** Repeats the action after transient errors. `again` says that an earlier try may have had an effect. */
  async withRetries<T>(action: (again: boolean) => Promise<T>): Promise<T> {
    let deadline: number | undefined;
    for (let pauseMs = 5; ; pauseMs = Math.min(pauseMs * 2, 250)) {
      try {
        return await action(deadline !== undefined);
      } catch (error) {
        if (!(error instanceof TransientError)) throw error;
        deadline ??= Date.now() + RETRY_FOR_MS;
        if (!this.#retries || Date.now() > deadline) throw new Unavailable(this.servers, error);
      }
      await sleep(pauseMs);
    }
  }

  /** Resolves when the server has read what was sent so far, or cannot. */
  flush(): Promise<void> {
    return this.#withTimeout(() => this.connection.flush());
  }

  /** Unsubscribes, after the messages that are already on their way. */
  async drain(subscription: Subscription): Promise<void> {
    await this.#withTimeout(() => subscription.drain());
    subscription.unsubscribe();
  }

  /** From here on, a transient error is not retried. */
  stopRetrying(): void {
    this.#retries = false;
  }

  async close(): Promise<void> {
    this.stopRetrying();
    await this.flush();
    this.#connected = false;
    clearInterval(this.#sweeper);
    this.#fail(new TransientError('the bus is closed'));
    await this.connection.close();
  }

  #send(subject: string, data: Payload, headers?: MsgHdrs): Promise<Msg> {
    if (this.#fatalError) throw this.#fatalError;
    if (!this.#connected) throw new TransientError('not connected');
    const reply = `${this.#replies}.${this.#count++}`;
    this.connection.publish(checkName(subject), data, { reply, headers });
    return new Promise((resolve, reject) => {
      this.#pending.set(reply, { subject, sweeps: 0, resolve, reject });
    });
  }

  async #withTimeout(action: () => Promise<void>): Promise<void> {
    if (this.#connected) await Promise.race([action().catch(() => {}), sleep(FLUSH_MS, undefined, { ref: false })]);
  }

  #failForGood(error: Error): void {
    this.#fatalError = error;
    this.#fail(error);
  }

  #fail(error: Error, subject?: string): void {
    this.#reject(error, (pending) => subject === undefined || pending.subject === subject);
    for (const listener of this.#errorListeners) listener(error, subject);
  }

  #reject(error: Error, isAffected: (pending: Pending) => boolean): void {
    for (const [reply, pending] of this.#pending) {
      if (isAffected(pending) && this.#pending.delete(reply)) pending.reject(error);
    }
  }

  #sweep(): void {
    if (this.#pending.size > 0)
      this.#reject(new TransientError('no answer'), (pending) => ++pending.sweeps > TIMEOUT_SWEEPS);
  }

  async #watchStatus(): Promise<void> {
    for await (const status of this.connection.status()) {
      if (status.type === 'disconnect' && this.#connected) {
        this.#connected = false;
        this.log.warn({ server: status.server }, 'lost the connection to NATS; reconnecting');
        this.#fail(new TransientError('the connection dropped'));
      } else if (status.type === 'reconnect') {
        this.#connected = true;
        this.log.info({ server: status.server }, 'reconnected to NATS');
      } else if (status.type === 'error' && status.error instanceof errors.PermissionViolationError) {
        const { operation, subject } = status.error;
        this.#fail(new Forbidden(operation, subject), subject);
      }
    }
    // The client tries for ever, unless its credentials are turned down twice in a row.
    this.#connected = false;
    if (this.#retries) this.#failForGood(credentialsRefused(this.servers));
  }
}
