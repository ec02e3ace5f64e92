/** Cuts a document into entries that can each be understood alone. */

/** The default model reads about this much, and recall shows it whole. */
const CHUNK_CHARS = 1000;
const HEADINGS_CHARS = 200;
/** Where to cut, best first: between paragraphs, lines, sentences, words, characters. */
const BOUNDARIES = [/(?<=\n[ \t]*\n)/, /(?<=\n)/, /(?<=[.!?] |[。！？])/, /(?<= )/, /(?:)/u];
const FENCE = /^ {0,3}(`{3,}|~{3,})/;

export interface Chunk {
  text: string;
  page?: number;
}

function pack(text: string, room: number, level = 0): string[] {
  const boundary = BOUNDARIES[level];
  if (text.length <= room || !boundary) return [text];
  const chunks: string[] = [];
  let open = '';
  for (const part of text.split(boundary).flatMap((each) => pack(each, room, level + 1))) {
    if (open.length + part.length > room) {
      chunks.push(open);
      open = '';
    }
    open += part;
  }
  return [...chunks, open];
}

const chunksOf = (text: string, room = CHUNK_CHARS) => pack(text, room).flatMap((chunk) => chunk.trim() || []);

export const textChunks = (text: string): Chunk[] => chunksOf(text).map((chunk) => ({ text: chunk }));

/** Of a PDF's text, in which a line such as `[page 2]` starts each page. */
export function pageChunks(text: string): Chunk[] {
  const pages = text.split(/^\[page \d+\]\n/m);
  return pages.flatMap((page, number) => chunksOf(page).map((chunk) => ({ text: chunk, page: Math.max(1, number) })));
}

/** No chunk spans two sections, and each starts with the headings above it. */
export function markdownChunks(text: string): Chunk[] {
  const sections: { headings: string[]; lines: string[] }[] = [{ headings: [], lines: [] }];
  let fence: string | undefined;
  for (const line of text.split('\n')) {
    const [, marks] = FENCE.exec(line) ?? [];
    const [, level, title = ''] = (fence === undefined && /^ {0,3}(#{1,6})[ \t]+(\S.*)/.exec(line)) || [];
    fence = fence !== undefined && marks?.startsWith(fence) ? undefined : (fence ?? marks);
    const { headings = [], lines = [] } = sections.at(-1) ?? {};
    if (level)
      sections.push({
        headings: [...Array.from({ length: level.length - 1 }, (_, at) => headings[at] ?? ''), title.trim()],
        lines: [],
      });
    else lines.push(line);
  }
  return sections.flatMap(({ headings, lines }, index) => {
    const trail = headings.filter(Boolean).join(' > ');
    const title = trail.slice(-HEADINGS_CHARS).toWellFormed();
    const chunks = chunksOf(lines.join('\n'), CHUNK_CHARS - title.length - 1);
    // A heading with nothing under it would be lost, unless the next section names it.
    const isLeaf = (sections[index + 1]?.headings.length ?? 0) <= headings.length;
    if (chunks.length === 0) return isLeaf ? textChunks(trail) : [];
    return chunks.map((chunk) => ({ text: `${title}\n${chunk}`.trim() }));
  });
}
