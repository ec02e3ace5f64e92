/** Where the rows that are shown lie in their lanes, and what joins them. Both drawings are made from this. */
import type { MessageType } from '../../../../protocol/envelope.ts';
import type { Row } from '../../../api.ts';

/** They only repeat, prepare or count other messages. */
const BOOKKEEPING = new Set<MessageType>([
  'timer',
  'resume',
  'evidence',
  'wait',
  'answer',
  'note',
  'merge',
  'directive',
  'model_call',
]);

export interface Filter {
  /** In lower case. A row must hold them all. */
  words: string[];
  show: string;
  attempt: number | undefined;
}

export interface Point {
  row: Row;
  lane: number;
  /** The points in other lanes that it depends on. A hidden row passes on its own cause. */
  causes: number[];
}

/** A stretch of points during which a lane had an assignment. */
export interface Span {
  lane: number;
  first: number;
  last: number;
}

export interface Plot {
  points: Point[];
  spans: Span[];
}

export interface PlotProps {
  plot: Plot;
  lanes: string[];
  chosen: number;
  /** The points that the list has in view. */
  inView: { first: number; last: number };
  onChoose(index: number): void;
}

export const isTrouble = ({ tone }: Row): boolean => tone === 'failure' || tone === 'retry' || tone === 'reflection';

/** Whether the filter lets a row through. A row is also found by the item of its assignment. */
export function matcher(rows: Row[], { words, show, attempt }: Filter): (row: Row) => boolean {
  const items = new Map(rows.flatMap(({ assignment, keywords }) => (keywords ? [[assignment, keywords]] : [])));
  const holdsWords = ({ id, lane, type, title, text, assignment }: Row) => {
    const line = `${id} ${lane} ${type} ${title} ${text} ${items.get(assignment) ?? ''}`.toLowerCase();
    return words.every((word) => line.includes(word));
  };
  return (row) => {
    if (show === 'trouble' ? !isTrouble(row) : show !== 'all' && BOOKKEEPING.has(row.type) && !row.tone) return false;
    return (attempt === undefined || (row.attempt ?? attempt) === attempt) && (words.length === 0 || holdsWords(row));
  };
}

/** Assignments that overlap in a lane are drawn as one. `spans` are in the order of their starts. */
function joined(spans: Span[]): Span[] {
  const open = new Map<number, Span>();
  return spans.filter((span) => {
    const earlier = open.get(span.lane);
    const overlaps = earlier !== undefined && span.first < earlier.last;
    if (overlaps) earlier.last = Math.max(earlier.last, span.last);
    else open.set(span.lane, span);
    return !overlaps;
  });
}

/** The row `kept` is shown whatever the filter says. */
export function plot(rows: Row[], lanes: string[], isShown: (row: Row) => boolean, kept: Row | undefined): Plot {
  const laneOf = new Map(lanes.map((name, index) => [name, index]));
  const points: Point[] = [];
  const pointOf = new Map<string, number | undefined>();
  const spans = new Map<string, Span>();
  for (const row of rows) {
    const causes = row.depends_on.flatMap((id) => pointOf.get(id) ?? []);
    if (row !== kept && !isShown(row)) {
      pointOf.set(row.id, causes.at(-1));
      continue;
    }
    const [index, lane] = [points.length, laneOf.get(row.lane) ?? 0];
    pointOf.set(row.id, index);
    points.push({ row, lane, causes: [...new Set(causes)].filter((cause) => points[cause]?.lane !== lane) });
    if (row.assignment === undefined || lane < 2) continue;
    spans.set(row.assignment, { lane, first: spans.get(row.assignment)?.first ?? index, last: index });
  }
  return { points, spans: joined([...spans.values()]) };
}
