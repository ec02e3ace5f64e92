/** Finds and reads the file that a call names, or says why not in words that a model can act on. */
import { readFile } from 'node:fs/promises';
import { posix } from 'node:path';
import { z } from 'zod';
import { BOUNDS } from '../../../../protocol/bounds.ts';
import { lstatIfExists } from '../../workspace/paths.ts';
import type { Checkout, FileAccess, ResolvedPath } from '../../workspace/workspace.ts';
import type { CallContext } from '../tool.ts';

export const FilePath = z.string().min(1).describe("Relative to the project's root");

/** As far as git looks for a zero byte. */
const BINARY_CHECK_BYTES = 8000;

export function missingFileError(checkout: Checkout, path: string): Error {
  const name = posix.basename(path).toLowerCase();
  const alike = checkout.paths().find((other) => posix.basename(other).toLowerCase() === name);
  return new Error(`There is no "${path}". ${alike ? `Did you mean "${alike}"?` : 'list_files shows what there is.'}`);
}

type OpenFile = ResolvedPath & { bytes: Buffer };

const notText = (given: string, size: number) =>
  new Error(`"${given}" is binary, UTF-16 or too large (${size} bytes), so it cannot be used as text.`);

export async function openFile(context: CallContext, given: string, access: FileAccess): Promise<OpenFile> {
  const checkout = await context.files();
  const located = await checkout.locate(given, access);
  const stats = lstatIfExists(located.file, '');
  if (!stats) throw missingFileError(checkout, given);
  if (stats.isDirectory()) throw new Error(`"${given}" is a folder. list_files shows what is in it.`);
  const isReadable = (stats.isFile() || stats.isSymbolicLink()) && stats.size <= BOUNDS.workspaceFileBytes;
  if (!isReadable) throw notText(given, stats.size);
  return { ...located, bytes: await readFile(located.file) };
}

export function requireText(bytes: Buffer, given: string): Buffer {
  if (bytes.subarray(0, BINARY_CHECK_BYTES).includes(0)) throw notText(given, bytes.length);
  return bytes;
}

export async function openText(context: CallContext, given: string, access: FileAccess): Promise<OpenFile> {
  const file = await openFile(context, given, access);
  requireText(file.bytes, given);
  return file;
}

/** The task's files at or below a path. */
export async function filesUnder(checkout: Checkout, given: string): Promise<ResolvedPath & { paths: string[] }> {
  const located = await checkout.locate(given, 'read');
  const { path } = located;
  if (!lstatIfExists(located.file, '')) throw missingFileError(checkout, given);
  return {
    ...located,
    paths: checkout.paths().filter((file) => path === '' || file === path || file.startsWith(`${path}/`)),
  };
}
