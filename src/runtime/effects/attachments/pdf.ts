/**
 * The text of a PDF. It is read in a thread of its own, since the reader sets globals, and a file can make it take any
 * amount of time or memory.
 */
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { BOUNDS } from '../../../protocol/bounds.ts';
import { UsageError } from '../../../protocol/errors.ts';
import { byteLength, messageOf } from '../../../protocol/text.ts';
import { checkSize } from './content.ts';

/** A thread runs the built file, also when this one is run from the source. */
const WORKER_FILE = '../../../../dist/runtime/effects/attachments/pdf-worker.js';
/** Readers accept this much before a PDF's header. */
const PDF_HEADER_BYTES = 1024;
const TIMEOUT_MS = 60_000;
const HEAP_MB = 1024;

/** A text that only mentions the header does not also end as a PDF does. */
export function isPdf(bytes: Buffer): boolean {
  const header = bytes.subarray(0, PDF_HEADER_BYTES).indexOf('%PDF-');
  return header === 0 || (header > 0 && /startxref\s+\d+\s+%%EOF\s*$/.test(bytes.subarray(-100).toString('latin1')));
}

function problemOf(error: unknown): string {
  const name = error instanceof Error && error.name;
  if (name === 'AbortError') return 'took too long to read.';
  return name === 'PasswordException' ? 'needs a password.' : `cannot be read: ${messageOf(error)}`;
}

export async function textOfPdf(
  bytes: Uint8Array,
  name: string,
  signal = AbortSignal.timeout(TIMEOUT_MS),
): Promise<string> {
  checkSize(name, 'a PDF', bytes.length, BOUNDS.pdfBytes);
  const worker = new Worker(new URL(WORKER_FILE, import.meta.url), {
    workerData: new Uint8Array(bytes),
    execArgv: [],
    resourceLimits: { maxOldGenerationSizeMb: HEAP_MB },
  });
  const [pages = []]: string[][] = await once(worker, 'message', { signal })
    .catch((error) => Promise.reject(new UsageError(`${name}: this PDF ${problemOf(error)}`)))
    .finally(() => worker.on('error', () => {}).terminate());
  if (pages.every((page) => page.trim() === ''))
    throw new UsageError(`${name}: this PDF has no text, as a scan has none. Use its pages as images.`);
  const text = pages.map((page, index) => (pages.length > 1 ? `[page ${index + 1}]\n${page}` : page)).join('\n\n');
  checkSize(name, "a PDF's text", byteLength(text), BOUNDS.documentBytes);
  return text;
}
