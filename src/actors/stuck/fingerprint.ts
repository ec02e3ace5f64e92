/** Short stand-ins for text, so that a detector's state stays small and its comparisons ignore noise. */

/** Text up to this long is read with care. Longer text is compared exactly, which is much cheaper. */
export const MAX_DENOISED_CHARS = 16_384;

/** What differs between two runs of one command. Every repetition is bounded, so no text makes a match slow. */
const NOISE = new RegExp(
  [
    /\/(?:tmp|var\/folders\/[\w+]{2}\/[\w+]{1,40}\/T)\/[\w.-]{1,80}/,
    /\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]{0,13}|\d\d:\d\d:\d\d(?:\.\d{1,9})?/,
    /(?:duration|elapsed)(?:_ms)?[\\":= ]{1,4}[\d.]{1,24}/,
    /\d[\d.]{0,24} ?(?:[mµn]?s|secs?|seconds)\b/,
    /0x[\da-f]{8,16}|\(node:\d{1,9}\)/,
  ]
    .map((pattern) => pattern.source)
    .join('|'),
  'g',
);

/** The text without timings, times of day, temporary folders, addresses and process ids. */
export function withoutNoise(text: string): string {
  return text.replace(NOISE, '#');
}

/** A 53-bit hash: exact as a JSON number, and wide enough that two texts of one task will not share it. */
export function hash(text: string): number {
  let low = 0x811c9dc5;
  let high = 0x1b873593;
  for (let index = 0; index < text.length; index++) {
    const unit = text.charCodeAt(index);
    low = Math.imul(low ^ unit, 0x01000193);
    high = Math.imul(high ^ unit, 0x5bd1e995);
    high ^= high >>> 15;
  }
  return (high >>> 11) * 2 ** 32 + (low >>> 0);
}
