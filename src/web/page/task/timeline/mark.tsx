/** A message in its lane. Trouble is a diamond, so that it stands out by more than its colour. */
import type { Row } from '../../../api.ts';
import { colourOf } from '../../parts/labels.tsx';
import { isTrouble } from './plot.ts';

const DIAMOND = 8;
const TONED = 5.5;

export const classesOf = (row: Row, lanes: string[]): string =>
  `${row.type} ${colourOf(lanes, row.lane)} ${row.tone ? `toned tone-${row.tone}` : ''}`;

interface Props {
  row: Row;
  lanes: string[];
  x: number;
  y: number;
  /** Of a message that is nothing special. */
  radius: number;
}

export function Mark({ row, lanes, x, y, radius }: Props) {
  const looks = `mark ${classesOf(row, lanes)}`;
  const [r, isPlain] = [DIAMOND, !row.tone || row.type === 'check'];
  return isTrouble(row) ? (
    <path class={looks} d={`M${x - r},${y}l${r},${-r} ${r},${r} ${-r},${r}z`} />
  ) : (
    <circle class={looks} cx={x} cy={y} r={isPlain ? radius + Number(row.tone !== undefined) : TONED} />
  );
}
