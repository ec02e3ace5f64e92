/** Durations as users write them: `500ms`, `30s`, `5m`, `2h`, `7d`. */
import { z } from 'zod';

const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
  ['s', 1000],
  ['ms', 1],
] as const;
const PATTERN = /^(\d+(?:\.\d+)?) ?(ms|s|m|h|d)$/;
const ADVICE = 'must be a duration such as 500ms, 30s, 5m, 2h or 7d';

/** Milliseconds, or undefined if the text is not a duration. */
export function parseDuration(text: string): number | undefined {
  const [, amount, unit] = PATTERN.exec(text) ?? [];
  const scale = UNITS.find(([name]) => name === unit)?.[1];
  return scale && Math.round(Number(amount) * scale);
}

/** The shortest exact spelling of a duration. */
export function formatDuration(ms: number): string {
  const [unit, scale] = UNITS.find(([, size]) => ms >= size && ms % size === 0) ?? ['ms', 1];
  return `${ms / scale}${unit}`;
}

/** Parses to milliseconds. */
export const Duration = z
  .string(ADVICE)
  .regex(PATTERN, ADVICE)
  .transform((text) => parseDuration(text) ?? 0);
