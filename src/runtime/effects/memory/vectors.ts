/** Vectors in memory, one byte a dimension, and the search for the nearest. */
import { topSlots } from './search/top-slots.ts';

/** With more vectors than this, their signs alone choose this many to be compared in full. */
const SHORTLIST_SIZE = 2_000;

/** Only the direction is kept, which is all that a cosine needs. */
export function quantize(vector: Float32Array): Int8Array {
  const largest = vector.reduce((most, value) => Math.max(most, Math.abs(value)), Number.MIN_VALUE);
  return Int8Array.from(vector, (value) => Math.round((value / largest) * 127));
}

/** The cosine of two unit vectors. */
export function cosine(a: Float32Array, b: Float32Array): number {
  return a.reduce((sum, value, at) => sum + value * (b[at] ?? 0), 0);
}

export class VectorIndex {
  #width = 0;
  #values = new Int8Array(0);
  #signs = new Uint8Array(0);
  /** By slot. 0 where there is no vector. */
  readonly #norms: number[] = [];

  set(slot: number, vector: Int8Array): void {
    this.#width ||= vector.length;
    this.#reserve(slot + 1);
    this.#values.set(vector, slot * this.#width);
    const signs = this.#signs.subarray(slot * this.#signBytes, (slot + 1) * this.#signBytes).fill(0);
    let squares = 0;
    for (let at = 0; at < vector.length; at++) {
      const value = vector[at] ?? 0;
      squares += value * value;
      if (value > 0) signs[at >> 3] = (signs[at >> 3] ?? 0) | (1 << (at & 7));
    }
    this.#norms[slot] = Math.sqrt(squares);
  }

  remove(slot: number): void {
    if (this.#norms[slot]) this.set(slot, new Int8Array(this.#width));
  }

  /** The query is a unit vector. Undefined if the slot has none. */
  cosine(query: Float32Array, slot: number): number | undefined {
    const norm = this.#norms[slot];
    if (!norm) return undefined;
    const values = this.#values;
    const start = slot * this.#width;
    let sum = 0;
    for (let at = 0; at < query.length; at++) sum += (query[at] ?? 0) * (values[start + at] ?? 0);
    return sum / norm;
  }

  nearest(query: Float32Array, count: number): number[] {
    const size = this.#norms.length;
    const shortlist = Math.max(SHORTLIST_SIZE, count);
    const slots = size > shortlist ? topSlots(this.#estimate(query), shortlist, -Infinity) : this.#norms.keys();
    const cosines = new Float32Array(size).fill(-Infinity);
    for (const slot of slots) cosines[slot] = this.cosine(query, slot) ?? -Infinity;
    return topSlots(cosines, count, -Infinity);
  }

  /** The query's product with each vector's signs, eight dimensions at a time from a table. */
  #estimate(query: Float32Array): Float32Array {
    const bytes = this.#signBytes;
    const table = new Float32Array(bytes * 256);
    for (let cell = 0; cell < table.length; cell++) {
      let sum = 0;
      for (let bit = 0; bit < 8; bit++) if (cell & (1 << bit)) sum += query[(cell >> 8) * 8 + bit] ?? 0;
      table[cell] = sum;
    }
    const signs = this.#signs;
    const estimates = new Float32Array(this.#norms.length);
    for (let slot = 0, at = 0; slot < estimates.length; slot++) {
      let sum = 0;
      for (let byte = 0; byte < bytes; byte++) sum += table[(byte << 8) | (signs[at++] ?? 0)] ?? 0;
      estimates[slot] = this.#norms[slot] ? sum : -Infinity;
    }
    return estimates;
  }

  get #signBytes(): number {
    return Math.ceil(this.#width / 8);
  }

  #reserve(slots: number): void {
    while (this.#norms.length < slots) this.#norms.push(0);
    if (slots * this.#width <= this.#values.length) return;
    const room = Math.ceil(slots * 1.5);
    const values = new Int8Array(room * this.#width);
    const signs = new Uint8Array(room * this.#signBytes);
    values.set(this.#values);
    signs.set(this.#signs);
    this.#values = values;
    this.#signs = signs;
  }
}
