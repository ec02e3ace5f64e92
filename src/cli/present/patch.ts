/** A patch, for a person to read. */
import { stdout } from '../terminal/streams.ts';
import { printable } from '../terminal/text.ts';
import type { Style } from './message.ts';

const TONES: [RegExp, Style][] = [
  [/^(diff --git|--- ("?a\/|\/dev\/null)|\+\+\+ ("?b\/|\/dev\/null))/, 'bold'],
  [/^@@/, 'cyan'],
  [/^\+/, 'green'],
  [/^-/, 'red'],
];

export function patchLines(patch: Buffer): string[] {
  if (patch.length === 0) return [];
  return printable(patch.toString())
    .replace(/\n$/, '')
    .split('\n')
    .map((line) => {
      const tone = TONES.find(([sign]) => sign.test(line))?.[1];
      return tone ? stdout.colours[tone](line) : line;
    });
}
