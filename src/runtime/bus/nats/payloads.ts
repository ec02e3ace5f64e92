/** Text of any size in messages of a limited size: a larger value is a blob, and the message refers to it. */

import { z } from 'zod';
import { parseJson } from '../../../protocol/json.ts';
import { sha256 } from '../../common/hash.ts';
import type { Kept } from '../bus.ts';
import { type JetStreamClient, textOf } from './client.ts';
import { readOneByOne, readRange } from './messages.ts';
import type { StreamSubject } from './names.ts';
import type { Objects, StoredObject } from './objects.ts';

/** A blob is stored before its reference, which an outage may hold up. Sweeps leave it alone for this long. */
const IN_FLIGHT_MS = 5 * 60_000;

const Reference = z.strictObject({ v: z.literal(1), blob: z.string().regex(/^[0-9a-f]{64}$/) });

/** The blob that a message refers to, if it is a reference. */
export function referenceIn(bytes: Uint8Array): string | undefined {
  if (bytes.length > 200) return undefined;
  const text = textOf(bytes);
  return text.includes('"blob"') ? Reference.safeParse(parseJson(text)).data?.blob : undefined;
}

export class Payloads {
  readonly #js: JetStreamClient;
  readonly #objects: Objects;

  constructor(js: JetStreamClient, objects: Objects) {
    this.#js = js;
    this.#objects = objects;
  }

  /** What to publish on the subject. Text that looks like a reference is stored as a blob too, to come back whole. */
  async pack(text: string, subject: string): Promise<Uint8Array> {
    const bytes = Buffer.from(text);
    if (bytes.length <= this.#js.maxDataBytes && !referenceIn(bytes)) return bytes;
    const blob = sha256(bytes);
    await this.#objects.put(blob, bytes, subject);
    return Buffer.from(JSON.stringify({ v: 1, blob }));
  }

  /** A reference to a missing blob is left as it is, for the reader to refuse like any other unreadable message. */
  async unpack(bytes: Uint8Array): Promise<string> {
    const blob = referenceIn(bytes);
    return textOf((blob && (await this.#objects.get(blob))) || bytes);
  }

  /** Frees the blobs of records that have been erased from a subject, unless something else may refer to them. */
  async release(blobs: string[], subject: string, overwrite: boolean): Promise<void> {
    const objects = await Promise.all(blobs.map((blob) => this.#objects.find(blob)));
    const own = objects.flatMap((object) => (object?.referrers.join() === subject ? [object] : []));
    await this.#deleteUnreferenced(own, [], overwrite);
  }

  async sweep(before: number, keep: Kept, overwrite = false): Promise<number> {
    const objects = await this.#objects.list();
    await this.#objects.discardOrphans(before - IN_FLIGHT_MS, objects);
    const old = objects.filter(({ description, storedAt, referrers }) => {
      return !keep.has(description.name) && storedAt < before - (referrers.length > 0 ? IN_FLIGHT_MS : 0);
    });
    // Other programs refer to blobs without saying so in the description, and these are the subjects they write.
    const open = [this.#js.names.streamSubject('submit'), this.#js.names.streamSubject('inbox', '*.supervisor')];
    return this.#deleteUnreferenced(old, open, overwrite);
  }

  async #deleteUnreferenced(objects: StoredObject[], alsoSearch: StreamSubject[], overwrite: boolean): Promise<number> {
    if (objects.length === 0) return 0;
    const subjects = new Set(objects.flatMap(({ referrers }) => referrers));
    const { names } = this.#js;
    const log = names.streamSubject('log').stream;
    const referenced = new Set<string | undefined>();
    for (const target of [...alsoSearch, ...[...subjects].flatMap((subject) => names.resolve(subject) ?? [])]) {
      const messages = target.stream === log ? readRange(this.#js, target, 0) : readOneByOne(this.#js, target);
      for await (const { bytes } of messages) referenced.add(referenceIn(bytes));
    }
    let deleted = 0;
    for (const object of objects) {
      if (!referenced.has(object.description.name) && (await this.#objects.delete(object, overwrite))) deleted++;
    }
    return deleted;
  }
}
