/** Reads the text of the files that users write. */
import { readFileSync } from 'node:fs';
import { getEncoding } from 'encoding-sniffer/sniffer';
import { UsageError } from '../../protocol/errors.ts';
import { isObject } from '../../protocol/json.ts';
import { messageOf } from '../../protocol/text.ts';
import { withLocation } from './problems.ts';

const READ_ERRORS: Record<string, string> = {
  ENOENT: 'there is no such file',
  ENOTDIR: 'there is no such file',
  EISDIR: 'it is a folder, not a file',
  EACCES: 'you may not read it',
};

export const unreadable = (file: string, error: unknown): UsageError =>
  new UsageError(`${file}: ${(isObject(error) && READ_ERRORS[String(error.code)]) || messageOf(error)}.`);

/** UTF-8 unless a byte order mark says otherwise. Lines end in `\n`. */
export function decodeText(bytes: Uint8Array, file: string): string {
  const encoding = getEncoding(bytes, { maxBytes: 3, defaultEncoding: 'utf-8' });
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes).replace(/\r\n?/g, '\n');
  } catch {
    const line = new TextDecoder(encoding).decode(bytes).split('\uFFFD', 1).join().split('\n').length;
    throw new UsageError(withLocation({ file, line }, 'this is not UTF-8 text. Save the file as UTF-8.'));
  }
}

export function readText(file: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(file);
  } catch (error) {
    throw unreadable(file, error);
  }
  return decodeText(bytes, file);
}
