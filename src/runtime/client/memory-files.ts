/** `memory add --file`: a document becomes entries that name it as their source. */
import { resolve } from 'node:path';
import { UsageError } from '../../protocol/errors.ts';
import type { Memory } from '../../protocol/steps.ts';
import type { Core } from '../core/core.ts';
import { readDocument } from '../effects/attachments/attach.ts';
import { markdownChunks, pageChunks, textChunks } from '../effects/memory/chunks.ts';
import type { MemoryOptions } from '../effects/memory/memory.ts';

const PAGE = /#page=\d+$/;

/** Entries from an earlier version of the file, that it no longer holds, are forgotten once the new ones are stored. */
export async function addMemoryFile(core: Core, path: string, options: MemoryOptions = {}): Promise<Memory[]> {
  if (typeof path !== 'string' || path === '') throw new UsageError('Give the path of a text, Markdown or PDF file.');
  const { text, isPdf } = await readDocument(path);
  const chunksByName = /\.(md|markdown|mdx)$/i.test(path) ? markdownChunks : textChunks;
  const chunks = isPdf ? pageChunks(text) : chunksByName(text);
  if (chunks.length === 0) throw new UsageError(`${path}: it is empty.`);
  const [file, memory] = [resolve(path), await core.memory()];
  const items = chunks.map(({ text, page }) => ({ text, source: page ? `${file}#page=${page}` : file }));
  const entries = new Map((await memory.add(items, options)).map((entry) => [entry.id, entry]));
  for (const { id, source } of await memory.list({ scope: options.scope }))
    if (source?.replace(PAGE, '') === file && !entries.has(id)) await memory.forget(id);
  return [...entries.values()];
}
