/** A browser's text box turns every line ending into LF. This puts the original ones back. */

const ENDING = /\r\n|\r|\n/g;

/** A line that the original has keeps its ending. A new or edited one gets the ending of the line before it. */
export function withEndingsOf(original: string, edited: string): string {
  const [lines, ends] = [original.split(ENDING), original.match(ENDING) ?? []];
  /** By line: the endings that it has, last first. */
  const endings = new Map(lines.map((line): [string, string[]] => [line, []]));
  for (const [index, end] of [...ends.entries()].reverse()) endings.get(lines[index] ?? '')?.push(end);
  let last = ends[0] ?? '\n';
  return edited
    .split(ENDING)
    .map((line, index, all) => {
      if (index === all.length - 1) return line;
      last = endings.get(line)?.pop() ?? last;
      return line + last;
    })
    .join('');
}
