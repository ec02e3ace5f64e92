/** The requests that look a stream up, make it and change it. */
import { z } from 'zod';
import { CODES, ignoring } from './faults.ts';
import type { Link } from './link.ts';

export const StreamInfo = z.object({
  config: z.object({
    subjects: z.array(z.string()).default([]),
    description: z.string().optional(),
    num_replicas: z.number(),
    max_bytes: z.number(),
  }),
  state: z.object({ last_seq: z.number() }),
});
export type StreamInfo = z.infer<typeof StreamInfo>;

export interface StreamConfig {
  name: string;
  subjects: string[];
  description?: string;
  max_bytes?: number;
}

export class StreamApi {
  readonly #link: Link;
  readonly #replicas: number;

  constructor(link: Link, replicas: number) {
    this.#link = link;
    this.#replicas = replicas;
  }

  get isCluster(): boolean {
    return Boolean(this.#link.client.info?.cluster);
  }

  find({ name }: StreamConfig): Promise<StreamInfo | undefined> {
    return this.#link.api(`STREAM.INFO.${name}`, undefined, StreamInfo).catch(ignoring(CODES.streamNotFound));
  }

  /** How many streams the account has, or how many of them hold the subject. */
  async count(subject?: string): Promise<number> {
    const { total } = await this.#link.api('STREAM.NAMES', { subject }, z.object({ total: z.number() }));
    return total;
  }

  /** Resolves to nothing if a stream of that name exists with other settings. */
  create(config: StreamConfig): Promise<StreamInfo | undefined> {
    return this.#write('CREATE', config).catch(async (error) => {
      // The loser of a race to make one stream may also be told that its subjects overlap, or that there is no room.
      if (await this.find(config)) return undefined;
      return ignoring(CODES.streamExists)(error);
    });
  }

  update(config: StreamConfig): Promise<StreamInfo> {
    return this.#write('UPDATE', config);
  }

  async ensure(config: StreamConfig): Promise<StreamInfo | undefined> {
    return (await this.find(config)) ?? this.create(config);
  }

  #write(verb: 'CREATE' | 'UPDATE', config: StreamConfig): Promise<StreamInfo> {
    const request = { storage: 'file', discard: 'new', num_replicas: this.#replicas, ...config };
    return this.#link.api(`STREAM.${verb}.${config.name}`, request, StreamInfo);
  }
}
