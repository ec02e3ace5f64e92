/** Names content by its SHA-256. Such names are stored, so what goes into one never changes. */
import { createHash } from 'node:crypto';

/** In hexadecimal: all 64 digits, or the first few. */
export function sha256(content: string | Uint8Array, digits?: number): string {
  return createHash('sha256').update(content).digest('hex').slice(0, digits);
}

/** Of a value's JSON, in which the order of keys counts. */
export const shortHash = (value: unknown): string => sha256(JSON.stringify(value), 32);
