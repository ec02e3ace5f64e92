/** `write_file`, `edit_file` and `delete_file`. A file keeps its line endings, byte order mark and executable bit. */
import { isUtf8 } from 'node:buffer';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { z } from 'zod';
import { failed, succeeded } from '../../../../protocol/steps.ts';
import { REDACTION_MARKER } from '../../../common/secrets.ts';
import { hasCode } from '../../../common/system-errors.ts';
import { lstatIfExists } from '../../workspace/paths.ts';
import { defineBuiltIn } from '../tool.ts';
import { FilePath, missingFileError, openText } from './open-file.ts';

/** Text is handled as a byte per character, so that an edit leaves all other bytes alone, in any encoding. */
const toByteString = (text: string) => Buffer.from(text).toString('latin1');
const BOM = toByteString('\uFEFF');
const MAX_REPORTED_LINES = 10;

const countOccurrences = (text: string, part: string) => text.split(part).length - 1;
const usesCrlf = (text: string) => 2 * countOccurrences(text, '\r\n') > countOccurrences(text, '\n');
const withCrlf = (text: string) => text.replace(/\r?\n/g, '\r\n');
const withLf = (text: string) => text.replaceAll('\r\n', '\n');

/** Makes a new file, since a command may have hard-linked the old one to another. */
function replaceFile(file: string, bytes: string): void {
  const mode = lstatIfExists(file, '')?.mode;
  rmSync(file, { force: true });
  writeFileSync(file, bytes, { encoding: 'latin1', flag: 'wx', mode });
}

export const writeFile = defineBuiltIn({
  description:
    'Makes a file, with its folders, or replaces all of its text. Use it for a new file or a rewrite. ' +
    'Do not use it for a small change to a long file if you have edit_file, and never give only a part of the text.',
  parameters: z.object({ path: FilePath, content: z.string().describe('The whole text of the file') }),
  effect: 'idempotent',
  async run({ path: given, content }, context) {
    if (given.endsWith('/')) return failed(`"${given}" names a folder. Folders are made with the files in them.`);
    const { path, file } = await (await context.files()).locate(given, 'write');
    const stats = lstatIfExists(file, '');
    if (stats?.isDirectory()) return failed(`"${given}" is a folder. Give the path of a file.`);
    const old = stats ? readFileSync(file, 'latin1') : '';
    if (!isUtf8(Buffer.from(old, 'latin1'))) {
      return failed(
        `"${given}" is not UTF-8, so writing it anew would damage text that you cannot see. Change it with edit_file, or convert it first, as with iconv. To replace it whole, delete it first.`,
      );
    }
    let bytes = toByteString(usesCrlf(old) ? withCrlf(content) : content);
    if (old.startsWith(BOM) && !bytes.startsWith(BOM)) bytes = BOM + bytes;
    try {
      mkdirSync(dirname(file), { recursive: true });
    } catch (error) {
      if (!hasCode(error, 'EEXIST', 'ENOTDIR')) throw error;
      return failed(`"${given}" cannot be made: a file is where one of its folders would be.`);
    }
    context.signal.throwIfAborted();
    replaceFile(file, bytes);
    return succeeded({ path, bytes: bytes.length, created: !stats });
  },
});

interface Occurrence {
  start: number;
  end: number;
  line: number;
}

/** Finds each occurrence of a text in another, whichever line endings each has. None overlaps the one before it. */
function findOccurrences(text: string, wanted: string): Occurrence[] {
  const plain = withLf(text);
  const found = [];
  let inPlain = 0;
  let inText = 0;
  let line = 1;
  function advanceTo(target: number): number {
    for (; inPlain < target; inPlain++) {
      if (plain[inPlain] === '\n') line++;
      inText += text.startsWith('\r\n', inText) ? 2 : 1;
    }
    return inText;
  }
  for (let at = plain.indexOf(wanted); at >= 0; at = plain.indexOf(wanted, at + wanted.length)) {
    found.push({ start: advanceTo(at), line, end: advanceTo(at + wanted.length) });
  }
  return found;
}

/** Why an edit cannot be made safely in a file whose encoding is unknown. */
function encodingProblem(text: string, oldText: string, newText: string, places: Occurrence[]): string | undefined {
  if (/[^\p{ASCII}]/u.test(oldText + newText)) return 'only ASCII text can be found in it or added to it';
  // In GBK, Big5 and Shift JIS the second byte of a character can look like a letter, a digit or a backslash.
  const maySplit = places.some(({ start }) => text.charCodeAt(start - 1) > 0x80 && /^[0-9@-~]/.test(oldText));
  return maySplit
    ? 'old_text may start inside a character there. Start it at a space or at the start of a line'
    : undefined;
}

export const editFile = defineBuiltIn({
  description:
    'Replaces an exact piece of text in a file. Use it for a small change to a file that you have read. ' +
    'Do not use it to make a file or to rewrite most of one (use write_file).',
  parameters: z.object({
    path: FilePath,
    old_text: z.string().min(1).describe('The exact text to replace, with enough around it to occur only once'),
    new_text: z.string(),
    replace_all: z.boolean().optional().describe('Replace every occurrence'),
  }),
  effect: 'idempotent',
  async run({ path: given, old_text, new_text, replace_all }, context) {
    const { path, file, bytes } = await openText(context, given, 'write');
    const text = bytes.toString('latin1');
    const wanted = toByteString(withLf(old_text));
    const places = findOccurrences(text, wanted);
    const problem = !isUtf8(bytes) && encodingProblem(text, old_text, new_text, places);
    if (problem) return failed(`"${given}" is not UTF-8, so ${problem}. Or convert the file first, as with iconv.`);
    if (places.length === 0 && old_text.includes(REDACTION_MARKER)) {
      return failed(
        `old_text holds ${REDACTION_MARKER}, which stands for a secret that is hidden from you, and is not in "${given}". Replace only the text before or after it.`,
      );
    }
    if (places.length === 0) {
      return failed(
        `old_text is not in "${given}". Read the file again and copy the text exactly, with its indentation.`,
      );
    }
    const lines = places.slice(0, MAX_REPORTED_LINES).map(({ line }) => line);
    if (places.length > 1 && !replace_all) {
      return failed(
        `old_text occurs ${places.length} times in "${given}" (lines ${lines.join(', ')}). Give more of the text around it, or set replace_all.`,
      );
    }
    if (!replace_all && withLf(text).indexOf(wanted) !== withLf(text).lastIndexOf(wanted)) {
      return failed(
        `old_text occurs more than once in "${given}", in places that overlap (from line ${lines[0]}). Give more of the text around it.`,
      );
    }
    const replacement = toByteString(usesCrlf(text) ? withCrlf(new_text) : new_text);
    const kept = [0, ...places.map(({ end }) => end)].map((from, index) => text.slice(from, places[index]?.start));
    const edited = kept.join(replacement);
    if (edited === text && old_text !== new_text)
      return failed(`Nothing changed: edit_file keeps the line endings of "${given}". To change those, run a command.`);
    context.signal.throwIfAborted();
    replaceFile(file, edited);
    return succeeded({ path, replaced: places.length, lines });
  },
});

export const deleteFile = defineBuiltIn({
  description:
    'Deletes one file. Use it when the task leaves a file unneeded. ' +
    'Do not use it on a folder, which goes with its last file, or before writing a file anew.',
  parameters: z.object({ path: FilePath }),
  effect: 'idempotent',
  async run({ path: given }, context) {
    const checkout = await context.files();
    const { path, file } = await checkout.locate(given, 'delete');
    const stats = lstatIfExists(file, '');
    if (!stats) throw missingFileError(checkout, given);
    if (stats.isDirectory()) return failed(`"${given}" is a folder. Delete its files one by one.`);
    rmSync(file);
    return succeeded({ path, deleted: true });
  },
});
