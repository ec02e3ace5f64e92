/** Finds and reads the file that a call names, or says why not in words that a model can act on. */
import { readFile } from 'node:fs/promises';
import { posix } from 'node:path';
import { z } from 'zod';
import { BOUNDS } from '../../../../protocol/bounds.ts';
import { statOf } from '../../workspace/paths.ts';
import type { Access, Checkout, Located } from '../../workspace/workspace.ts';
import type { CallSite } from '../tool.ts';

export const FilePath = z.string().min(1).describe("Relative to the project's root");

/** As far as git looks for a zero byte. */
const SNIFFED_BYTES = 8000;

export function missing(checkout: Checkout, path: string): Error {
  const name = posix.basename(path).toLowerCase();
  const alike = checkout.paths().find((other) => posix.basename(other).toLowerCase() === name);
  return new Error(`There is no "${path}". ${alike ? `Did you mean "${alike}"?` : 'list_files shows what there is.'}`);
}

export async function openText(site: CallSite, given: string, access: Access): Promise<Located & { bytes: Buffer }> {
  const checkout = await site.files();
  const located = await checkout.locate(given, access);
  const stats = statOf(located.file, '');
  if (!stats) throw missing(checkout, given);
  if (stats.isDirectory()) throw new Error(`"${given}" is a folder. list_files shows what is in it.`);
  const isReadable = (stats.isFile() || stats.isSymbolicLink()) && stats.size <= BOUNDS.workspaceFileBytes;
  const bytes = isReadable ? await readFile(located.file) : undefined;
  if (!bytes || bytes.subarray(0, SNIFFED_BYTES).includes(0)) {
    throw new Error(`"${given}" is binary, UTF-16 or too large (${stats.size} bytes), so it cannot be used as text.`);
  }
  return { ...located, bytes };
}

/** The task's files at or below a path. */
export async function filesUnder(checkout: Checkout, given: string): Promise<Located & { paths: string[] }> {
  const located = await checkout.locate(given, 'read');
  const { path } = located;
  if (!statOf(located.file, '')) throw missing(checkout, given);
  return {
    ...located,
    paths: checkout.paths().filter((file) => path === '' || file === path || file.startsWith(`${path}/`)),
  };
}
