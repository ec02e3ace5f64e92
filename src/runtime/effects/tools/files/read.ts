/** The `read_file` and `list_files` tools. */

import { isUtf8 } from 'node:buffer';
import { readdir } from 'node:fs/promises';
import { z } from 'zod';
import { failed, succeeded, type ToolResult } from '../../../../protocol/steps.ts';
import { imageFormatOf } from '../../attachments/content.ts';
import { isPdf, textOfPdf } from '../../attachments/pdf.ts';
import { childPath } from '../../workspace/paths.ts';
import { defineBuiltIn } from '../tool.ts';
import { FilePath, filesUnder, openFile, requireText } from './open-file.ts';

const MAX_LISTED_PATHS = 1000;
const NOT_UTF8 = 'This file is not UTF-8, so what is not ASCII is shown wrongly. edit_file can change the rest safely.';

const LineNumber = z.number().int().min(1).optional();
export const readFile = defineBuiltIn({
  description:
    'Gives the text of one file or PDF, or of some of its lines, or shows an image. Use it before you change or judge a file. ' +
    'Do not use it to look through many files for something (use search_code), or on a folder or any other binary file.',
  parameters: z.object({
    path: FilePath,
    start_line: LineNumber.describe('The first line to give, counted from 1'),
    end_line: LineNumber.describe('The last line to give'),
    line_numbers: z.boolean().optional().describe("Put each line's number before it"),
  }),
  effect: 'read',
  async run({ path, start_line: start = 1, end_line: end, line_numbers }, context) {
    const { bytes } = await openFile(context, path, 'read');
    const format = imageFormatOf(bytes, path);
    if (format) {
      const image = { hash: await context.storeContent(bytes), name: path, ...format };
      return { ...succeeded(`An image of ${format.width}×${format.height} pixels.`), images: [image] };
    }
    const text = isPdf(bytes)
      ? await textOfPdf(bytes, path, context.signal)
      : new TextDecoder().decode(requireText(bytes, path));
    const give = (data: string): ToolResult =>
      isUtf8(bytes) || isPdf(bytes) ? succeeded(data) : { status: 'partial', data, error_message: NOT_UTF8 };
    if (start === 1 && end === undefined && !line_numbers) return give(text);
    const lines = text.split(/(?<=\n)/);
    if (start > lines.length) return failed(`"${path}" ends at line ${lines.length}.`);
    if (end !== undefined && end < start) return failed(`end_line (${end}) is before start_line (${start}).`);
    const wanted = lines.slice(start - 1, end);
    return give(wanted.map((line, index) => (line_numbers ? `${start + index}: ${line}` : line)).join(''));
  },
});

/** A folder's own files, and for each folder in it how many files that holds. */
function summarizeFolder(folder: string, paths: string[]): string[] {
  const counts = new Map<string, number>();
  for (const path of paths) {
    const top = path.slice(0, path.indexOf('/', childPath(folder, '').length) + 1) || path;
    counts.set(top, (counts.get(top) ?? 0) + 1);
  }
  return [...counts].map(([top, count]) => (top.endsWith('/') ? `${top} (${count} files)` : top));
}

export const listFiles = defineBuiltIn({
  description:
    'Lists the paths of the files in a folder and all below it. Use it to learn how the project is laid out. ' +
    'Do not use it to find files by what is in them (use search_code).',
  parameters: z.object({ path: z.string().optional().describe('A folder. By default, the whole project') }),
  effect: 'read',
  async run({ path: given = '.' }, context) {
    const { path, file, isShared, paths } = await filesUnder(await context.files(), given);
    if (!isShared && paths.length <= MAX_LISTED_PATHS) return succeeded(paths);
    const listed = isShared
      ? (await readdir(file, { withFileTypes: true })).map(
          (entry) => childPath(path, entry.name) + (entry.isDirectory() ? '/' : ''),
        )
      : summarizeFolder(path, paths);
    return {
      status: 'partial',
      data: listed.slice(0, MAX_LISTED_PATHS),
      error_message: `This is only the top level, with ${Math.min(listed.length, MAX_LISTED_PATHS)} of its ${listed.length} entries. List a folder to see more.`,
    };
  },
});
