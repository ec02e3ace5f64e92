/** The limits that both buses keep. */
import { OutageError, UsageError } from '../../protocol/errors.ts';

export const LEASE_MS = { plain: 10_000, replicated: 30_000 } as const;
export const DEAD_LETTERS = { count: 10_000, ageMs: 7 * 24 * 3600 * 1000 } as const;

/** A write was refused because the store is full. It can succeed once space is freed. */
export class StoreFull extends OutageError {}

/** Fits in an LMDB key and in a NATS protocol line, and holds any id within the protocol's bounds. */
const NAME_CHARS = 1500;

export function checkName<Name extends string>(name: Name): Name {
  if (name.length <= NAME_CHARS) return name;
  throw new UsageError(`The name "${name.slice(0, 40)}…" is too long to store. Use a shorter one.`);
}
