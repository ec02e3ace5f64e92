/** Lays text out by the columns that it takes on a terminal, where a Chinese character takes two. */
import stringWidth from 'string-width';
import { stdout } from './streams.ts';
import { oneLine } from './text.ts';

const GAP = '  ';
const MIN_COLUMNS = 24;
const characters = new Intl.Segmenter();

/** The text on one printable line of at most `width` columns. */
export function truncate(text: string, width: number): string {
  const start = text.slice(0, width * 8).toWellFormed();
  const line = oneLine(start);
  if (start.length === text.length && stringWidth(line) <= width) return line;
  let [kept, used] = ['', 0];
  for (const { segment } of characters.segment(line)) {
    used += stringWidth(segment);
    if (used >= width) break;
    kept += segment;
  }
  return `${kept}…`;
}

export function pad(text: string, width: number, align: 'left' | 'right' = 'left'): string {
  const space = ' '.repeat(Math.max(0, width - stringWidth(text)));
  return align === 'left' ? text + space : space + text;
}

export interface Column<Row> {
  title: string;
  cell(row: Row): string;
  align?: 'right';
  paint?(text: string, row: Row): string;
  /** A last column of free text, which a terminal shows cut to the room that is left. */
  truncates?: true;
}

export function table<Row>(columns: Column<Row>[], rows: Row[]): string[] {
  let room = stdout.isTerminal ? stdout.columns() : Number.POSITIVE_INFINITY;
  const laidOut = columns.map(({ title, cell, align, paint, truncates }) => {
    const cells = rows.map((row) =>
      truncates ? truncate(cell(row), Math.max(room, MIN_COLUMNS)) : oneLine(cell(row)),
    );
    const width = truncates ? 0 : cells.reduce((widest, text) => Math.max(widest, stringWidth(text)), title.length);
    room -= width + GAP.length;
    const painted = rows.map((row, index) => {
      const text = pad(cells[index] ?? '', width, align);
      return paint?.(text, row) ?? text;
    });
    return [stdout.colours.dim(pad(title, width, align)), ...painted];
  });
  return Array.from({ length: rows.length + 1 }, (_, line) =>
    laidOut
      .map((cells) => cells[line])
      .join(GAP)
      .trimEnd(),
  );
}

/** A column of numbers. */
export const numberColumn = <Row>(title: string, cell: (row: Row) => string): Column<Row> => ({
  title,
  cell,
  align: 'right',
});
