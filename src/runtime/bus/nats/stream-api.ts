/** The requests that look a stream up, make it and change it. */
import { z } from 'zod';
import type { JetStreamClient } from './client.ts';
import { CODES, ignoring } from './errors.ts';
import type { StreamSubject } from './names.ts';

export const StreamInfo = z.object({
  config: z.object({
    subjects: z.array(z.string()).default([]),
    description: z.string().optional(),
    num_replicas: z.number(),
    max_bytes: z.number(),
  }),
  state: z.object({ messages: z.number(), first_seq: z.number(), last_seq: z.number() }),
});
export type StreamInfo = z.infer<typeof StreamInfo>;

export interface StreamConfig {
  name: string;
  subjects: string[];
  description?: string;
  max_bytes?: number;
}

/** `last_seq` is the sequence that the stream gave out last, whether or not that message is still stored. */
export async function streamState(js: JetStreamClient, stream: string): Promise<StreamInfo['state']> {
  return (await js.api(`STREAM.INFO.${stream}`, undefined, StreamInfo)).state;
}

const Subjects = z.object({ state: z.object({ subjects: z.record(z.string(), z.number()).nullish() }) });

/** How many messages are stored on each subject that matches. */
export async function countBySubject(
  js: JetStreamClient,
  { stream, subject }: StreamSubject,
): Promise<Map<string, number>> {
  const { state } = await js.api(`STREAM.INFO.${stream}`, { subjects_filter: subject }, Subjects);
  return new Map(Object.entries(state.subjects ?? {}));
}

export class StreamApi {
  readonly #js: JetStreamClient;
  readonly #replicas: number;

  constructor(js: JetStreamClient, replicas: number) {
    this.#js = js;
    this.#replicas = replicas;
  }

  get isCluster(): boolean {
    return Boolean(this.#js.connection.info?.cluster);
  }

  find({ name }: StreamConfig): Promise<StreamInfo | undefined> {
    return this.#js.api(`STREAM.INFO.${name}`, undefined, StreamInfo).catch(ignoring(CODES.streamNotFound));
  }

  /** The account's streams, or those of them that hold the subject. */
  async names(subject?: string): Promise<string[]> {
    const answer = z.object({ streams: z.array(z.string()).nullable() });
    return (await this.#js.api('STREAM.NAMES', { subject }, answer)).streams ?? [];
  }

  /** If the stream exists, resolves to it as it is, or to nothing while a cluster is still placing it. */
  create(config: StreamConfig): Promise<StreamInfo | undefined> {
    // A second request for one stream may also be told that its subjects overlap, or that there is no room.
    return this.#write('CREATE', config).catch(
      async (error) => (await this.find(config)) ?? ignoring(CODES.streamExists)(error),
    );
  }

  update(config: StreamConfig): Promise<StreamInfo> {
    return this.#write('UPDATE', config);
  }

  async ensure(config: StreamConfig): Promise<StreamInfo | undefined> {
    return (await this.find(config)) ?? this.create(config);
  }

  #write(verb: 'CREATE' | 'UPDATE', config: StreamConfig): Promise<StreamInfo> {
    const request = { storage: 'file', discard: 'new', num_replicas: this.#replicas, ...config };
    return this.#js.api(`STREAM.${verb}.${config.name}`, request, StreamInfo);
  }
}
