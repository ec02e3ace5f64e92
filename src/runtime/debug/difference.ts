/** Shows how two values differ, as a unified diff of their YAML, in which a prompt keeps its lines. */
import { structuredPatch } from 'diff';
import { stringify } from 'yaml';
import { clip } from '../../protocol/text.ts';

const DIFF_CHARS = 20_000;
/** Finding the shortest diff takes time that grows with the square of its length. */
const MAX_EDITS = 2000;

const textOf = (value: unknown) =>
  value === undefined ? '' : stringify(value, { lineWidth: 0, aliasDuplicateObjects: false, blockQuote: 'literal' });

export function yamlDiff(before: [name: string, value: unknown], after: [name: string, value: unknown]): string {
  const [old, now] = [textOf(before[1]), textOf(after[1])];
  const hunks = structuredPatch('', '', old, now, '', '', { context: 3, maxEditLength: MAX_EDITS })?.hunks;
  const whole = (sign: string, text: string) => clip(text.trimEnd().replace(/^/gm, sign), DIFF_CHARS / 3);
  const lines = hunks?.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
    `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`,
    ...lines,
  ]) ?? [whole('-', old), whole('+', now)];
  return clip([`--- ${before[0]}`, `+++ ${after[0]}`, ...lines].join('\n'), DIFF_CHARS);
}
