/**
 * Blobs in the NATS object store, in the format that every NATS client reads. They are named by their content, so a
 * second put only renews the metadata.
 *
 * `@nats-io/obj` is not used. Its `put` uploads a known blob again and purges the old copy under its readers. Its
 * `delete` writes, so it fails on a full store. Both need the permission to purge, which no user in examples/cluster
 * but the operator has. Its `get` takes three times as long, and leaves a consumer on the server.
 */
import { createHash, randomUUID } from 'node:crypto';
import { z } from 'zod';
import { RefusedError } from '../../../protocol/errors.ts';
import { parseJson } from '../../../protocol/json.ts';
import { type JetStreamClient, textOf } from './client.ts';
import { append, lastMessage, readRange, remove, removeAll } from './messages.ts';
import type { StreamSubject } from './names.ts';
import type { StoredMessage } from './scan.ts';
import { countBySubject } from './stream-api.ts';

const CHUNK_BYTES = 512 * 1024;
const REFERRERS = 'Loop-Referrer';

const Description = z.looseObject({
  name: z.string(),
  nuid: z.string().regex(/^[\w-]+$/),
  digest: z.string().nullish(),
  deleted: z.boolean().nullish(),
  headers: z.record(z.string(), z.array(z.string())).nullish(),
});

export interface StoredObject {
  description: z.infer<typeof Description>;
  sequence: number;
  storedAt: number;
  /** The subjects on which a reference to it has been published. */
  referrers: string[];
}

const base64 = (bytes: Buffer) => bytes.toString('base64').replaceAll('+', '-').replaceAll('/', '_');
const digestOf = (bytes: Uint8Array) => `SHA-256=${base64(createHash('sha256').update(bytes).digest())}`;

function objectOf(message: StoredMessage | undefined): StoredObject | undefined {
  const description = message && Description.safeParse(parseJson(textOf(message.bytes))).data;
  if (!description || description.deleted) return undefined;
  const referrers = description.headers?.[REFERRERS] ?? [];
  return { description, sequence: message.sequence, storedAt: message.storedAt, referrers };
}

export class Objects {
  readonly #js: JetStreamClient;

  constructor(js: JetStreamClient) {
    this.#js = js;
  }

  async put(name: string, bytes: Uint8Array, referrer?: string): Promise<void> {
    let uploaded: StoredObject['description'] | undefined;
    for (;;) {
      const message = await lastMessage(this.#js, this.#description(name));
      const known = objectOf(message);
      if (!known) uploaded ??= await this.#upload(name, bytes);
      const referrers = [...new Set([known?.referrers ?? [], referrer ?? []].flat())];
      const description = {
        ...(known?.description ?? uploaded),
        mtime: new Date().toISOString(),
        ...(referrers.length > 0 && { headers: { [REFERRERS]: referrers } }),
      };
      if (!(await this.#describe(name, description, message?.sequence ?? 0))) continue;
      if (known && uploaded) await this.#discard(uploaded.nuid).catch((err) => this.#js.log.debug({ err }));
      return;
    }
  }

  async get(name: string): Promise<Buffer | undefined> {
    const object = await this.find(name);
    if (!object) return undefined;
    const chunks = [];
    for await (const { bytes } of readRange(this.#js, this.#chunks(object.description.nuid), 0)) chunks.push(bytes);
    const bytes = Buffer.concat(chunks);
    if (digestOf(bytes).replace(/=+$/, '') === object.description.digest?.replace(/=+$/, '')) return bytes;
    if ((await this.find(name))?.sequence !== object.sequence) return this.get(name);
    const { bucket } = this.#js.names;
    throw new RefusedError(`Blob ${name} in ${bucket} is damaged. Delete it, so that it is stored again.`);
  }

  async find(name: string): Promise<StoredObject | undefined> {
    return objectOf(await lastMessage(this.#js, this.#description(name)));
  }

  async list(): Promise<StoredObject[]> {
    const objects = [];
    for await (const message of readRange(this.#js, this.#target('M.>'), 0)) objects.push(objectOf(message));
    return objects.flatMap((object) => object ?? []);
  }

  /** False if the object has been stored again since it was found. It writes nothing, so it works on a full store. */
  async delete({ description, sequence }: StoredObject, overwrite: boolean): Promise<boolean> {
    await remove(this.#js, this.#js.names.blobStream, sequence);
    // From here on a renewal conflicts and uploads afresh. One that came first still points at these chunks.
    if ((await this.find(description.name))?.description.nuid === description.nuid) return false;
    await this.#discard(description.nuid, overwrite);
    return true;
  }

  /** Deletes the chunks of uploads that ended before this time with no description: a crash, or a lost race. */
  async discardOrphans(before: number, described: StoredObject[]): Promise<void> {
    const target = this.#chunks('*');
    const subjects = [...(await countBySubject(this.#js, target)).keys()];
    const known = new Set(described.map(({ description }) => description.nuid));
    for (const nuid of subjects.map((each) => each.slice(target.subject.length - 1))) {
      const [name, upload] = nuid.split('_');
      if (known.has(nuid) || !name || !upload) continue;
      const ended = (await lastMessage(this.#js, this.#chunks(nuid)))?.storedAt ?? Infinity;
      if (ended < before && (await this.find(name))?.description.nuid !== nuid) await this.#discard(nuid);
    }
  }

  #target(rest: string): StreamSubject {
    return { stream: this.#js.names.blobStream, subject: `$O.${this.#js.names.bucket}.${rest}` };
  }

  #description(name: string): StreamSubject {
    return this.#target(`M.${base64(Buffer.from(name))}`);
  }

  #chunks(nuid: string): StreamSubject {
    return this.#target(`C.${nuid}`);
  }

  async #describe(name: string, description: object, after: number): Promise<boolean> {
    const data = JSON.stringify(description);
    return (await append(this.#js, this.#description(name), data, after, { replace: after > 0 })) !== 'conflict';
  }

  async #upload(name: string, bytes: Uint8Array): Promise<StoredObject['description']> {
    const nuid = `${name}_${randomUUID()}`;
    const step = Math.min(CHUNK_BYTES, this.#js.maxDataBytes);
    const chunks = Math.ceil(bytes.length / step);
    try {
      for (let chunk = 0, after = 0; chunk < chunks; chunk++) {
        const part = bytes.subarray(chunk * step, (chunk + 1) * step);
        const stored = await append(this.#js, this.#chunks(nuid), part, after);
        if (stored === 'conflict') throw new RefusedError(`Blob ${name} was deleted while it was stored. Try again.`);
        after = stored;
      }
    } catch (error) {
      // Not awaited: during an outage it would only delay the error.
      this.#discard(nuid).catch((err) => this.#js.log.debug({ err }));
      throw error;
    }
    const { bucket } = this.#js.names;
    return {
      name,
      bucket,
      nuid,
      size: bytes.length,
      chunks,
      digest: digestOf(bytes),
      options: { max_chunk_size: step },
    };
  }

  #discard(nuid: string, overwrite = false): Promise<void> {
    return removeAll(this.#js, this.#js.names.blobStream, readRange(this.#js, this.#chunks(nuid), 0), overwrite);
  }
}
