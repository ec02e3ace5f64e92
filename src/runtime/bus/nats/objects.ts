/**
 * Blobs in the NATS object store, in the format that every NATS client reads.
 *
 * The client's own `put` uploads a known blob again, purges the old copy under its readers, and cannot be repeated
 * after a timeout. Blobs are named by their content, so here a second put only renews the description.
 */
import { createHash, randomUUID } from 'node:crypto';
import { z } from 'zod';
import { RefusedError } from '../../../protocol/errors.ts';
import { parseJson } from '../../../protocol/json.ts';
import type { Entry } from './cursor.ts';
import { append, last, range, remove, removeAll } from './entries.ts';
import { type Link, textOf } from './link.ts';
import type { Names, Place } from './names.ts';
import { countBySubject } from './stream-api.ts';

const CHUNK_BYTES = 512 * 1024;
/** Room for headers, which count toward the payload limit. */
export const HEADER_BYTES = 256;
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

function objectOf(entry: Entry | undefined): StoredObject | undefined {
  const description = entry && Description.safeParse(parseJson(textOf(entry.bytes))).data;
  if (!description || description.deleted) return undefined;
  const referrers = description.headers?.[REFERRERS] ?? [];
  return { description, sequence: entry.sequence, storedAt: entry.storedAt, referrers };
}

export class Objects {
  readonly #link: Link;
  readonly #names: Names;

  constructor(link: Link, names: Names) {
    this.#link = link;
    this.#names = names;
  }

  async put(name: string, bytes: Uint8Array, referrer?: string): Promise<void> {
    let uploaded: StoredObject['description'] | undefined;
    for (;;) {
      const entry = await last(this.#link, this.#description(name));
      const known = objectOf(entry);
      if (!known) uploaded ??= await this.#upload(name, bytes);
      const referrers = [...new Set([known?.referrers ?? [], referrer ?? []].flat())];
      const description = {
        ...(known?.description ?? uploaded),
        mtime: new Date().toISOString(),
        ...(referrers.length > 0 && { headers: { [REFERRERS]: referrers } }),
      };
      if (!(await this.#describe(name, description, entry?.sequence ?? 0))) continue;
      if (known && uploaded) await this.#discard(uploaded.nuid).catch((err) => this.#link.log.debug({ err }));
      return;
    }
  }

  async get(name: string): Promise<Buffer | undefined> {
    const object = await this.find(name);
    if (!object) return undefined;
    const chunks = [];
    for await (const { bytes } of range(this.#link, this.#chunks(object.description.nuid), 0)) chunks.push(bytes);
    const bytes = Buffer.concat(chunks);
    if (digestOf(bytes).replace(/=+$/, '') === object.description.digest?.replace(/=+$/, '')) return bytes;
    if ((await this.find(name))?.sequence !== object.sequence) return this.get(name);
    throw new RefusedError(`Blob ${name} in ${this.#names.bucket} is damaged. Delete it, so that it is stored again.`);
  }

  async find(name: string): Promise<StoredObject | undefined> {
    return objectOf(await last(this.#link, this.#description(name)));
  }

  async list(): Promise<StoredObject[]> {
    const objects = [];
    for await (const entry of range(this.#link, this.#place('M.>'), 0)) objects.push(objectOf(entry));
    return objects.flatMap((object) => object ?? []);
  }

  /** False if the object has been stored again since it was found. It writes nothing, so it works on a full store. */
  async delete({ description, sequence }: StoredObject): Promise<boolean> {
    await remove(this.#link, this.#names.blobStream, sequence);
    // From here on a renewal conflicts and uploads afresh. One that came first still points at these chunks.
    if ((await this.find(description.name))?.description.nuid === description.nuid) return false;
    await this.#discard(description.nuid);
    return true;
  }

  /** Deletes the chunks of uploads that ended before this time with no description: a crash, or a lost race. */
  async discardStrays(before: number, described: StoredObject[]): Promise<void> {
    const place = this.#chunks('*');
    const subjects = [...(await countBySubject(this.#link, place)).keys()];
    const known = new Set(described.map(({ description }) => description.nuid));
    for (const nuid of subjects.map((each) => each.slice(place.subject.length - 1))) {
      const [name, upload] = nuid.split('_');
      if (known.has(nuid) || !name || !upload) continue;
      const ended = (await last(this.#link, this.#chunks(nuid)))?.storedAt ?? Infinity;
      if (ended < before && (await this.find(name))?.description.nuid !== nuid) await this.#discard(nuid);
    }
  }

  #place(rest: string): Place {
    return { stream: this.#names.blobStream, subject: `$O.${this.#names.bucket}.${rest}` };
  }

  #description(name: string): Place {
    return this.#place(`M.${base64(Buffer.from(name))}`);
  }

  #chunks(nuid: string): Place {
    return this.#place(`C.${nuid}`);
  }

  async #describe(name: string, description: object, after: number): Promise<boolean> {
    const data = JSON.stringify(description);
    return (await append(this.#link, this.#description(name), data, after, { replace: after > 0 })) !== 'conflict';
  }

  async #upload(name: string, bytes: Uint8Array): Promise<StoredObject['description']> {
    const nuid = `${name}_${randomUUID()}`;
    const step = Math.min(CHUNK_BYTES, this.#link.maxPayload - HEADER_BYTES);
    const chunks = Math.ceil(bytes.length / step);
    try {
      for (let chunk = 0, after = 0; chunk < chunks; chunk++) {
        const part = bytes.subarray(chunk * step, (chunk + 1) * step);
        const stored = await append(this.#link, this.#chunks(nuid), part, after);
        if (stored === 'conflict') throw new RefusedError(`Blob ${name} was deleted while it was stored. Try again.`);
        after = stored;
      }
    } catch (error) {
      // Not awaited: during an outage it would only delay the error.
      this.#discard(nuid).catch((err) => this.#link.log.debug({ err }));
      throw error;
    }
    const { bucket } = this.#names;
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

  async #discard(nuid: string): Promise<void> {
    const sequences = [];
    for await (const { sequence } of range(this.#link, this.#chunks(nuid), 0)) sequences.push(sequence);
    await removeAll(this.#link, this.#names.blobStream, sequences);
  }
}
