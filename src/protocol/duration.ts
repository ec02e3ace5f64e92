/** Durations as users write them: `500ms`, `30s`, `5m`, `2h`, `7d`. */

export const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
  ['s', 1000],
  ['ms', 1],
] as const;
export const DURATION_PATTERN = /^(\d+(?:\.\d+)?) ?(ms|s|m|h|d)$/;

/** Milliseconds, or undefined if the text is not a duration. */
export function parseDuration(text: string): number | undefined {
  const [, amount, unit] = DURATION_PATTERN.exec(text) ?? [];
  const scale = UNITS.find(([name]) => name === unit)?.[1];
  return scale && Math.round(Number(amount) * scale);
}

/** The shortest exact spelling of a duration. */
export function formatDuration(ms: number): string {
  const [unit, scale] = UNITS.find(([, size]) => ms >= size && ms % size === 0) ?? ['ms', 1];
  return `${ms / scale}${unit}`;
}
