/** Reads the files that a user attaches to a task. */
import { open } from 'node:fs/promises';
import { basename } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import type { Attachment } from '../../../protocol/attachment.ts';
import { BOUNDS } from '../../../protocol/bounds.ts';
import { UsageError } from '../../../protocol/errors.ts';
import type { Bus } from '../../bus/bus.ts';
import { sha256 } from '../../common/hash.ts';
import type { Redactor } from '../../common/secrets.ts';
import { decodeText, unreadable } from '../../config/text-file.ts';
import { checkSize, imageFormatOf } from './content.ts';
import { isPdf, textOfPdf } from './pdf.ts';

/** A file's path or `file:` URL, or its name and content. */
export type AttachmentSource = string | URL | { name: string; data: Uint8Array | string };

const Sources = z.array(
  z.union([
    z.string().min(1),
    z.instanceof(URL).refine(({ protocol }) => protocol === 'file:'),
    z.object({ name: z.string().min(1).max(255), data: z.union([z.instanceof(Uint8Array), z.string()]) }),
  ]),
);

/** A pipe or a device has no size, so the read is bounded too. */
async function readBounded(path: string): Promise<Buffer> {
  const file = await open(path);
  try {
    checkSize(path, 'any file', (await file.stat()).size, BOUNDS.pdfBytes);
    const bytes = await buffer(file.createReadStream({ end: BOUNDS.pdfBytes, autoClose: false }));
    checkSize(path, 'any file', bytes.length, BOUNDS.pdfBytes);
    return bytes;
  } finally {
    await file.close();
  }
}

/** `shown` is how errors name it. */
async function bytesOf(source: AttachmentSource): Promise<{ name: string; shown: string; bytes: Buffer }> {
  if (typeof source !== 'string' && !(source instanceof URL))
    return { name: source.name, shown: source.name, bytes: Buffer.from(source.data) };
  const path = source instanceof URL ? fileURLToPath(source) : source;
  const bytes = await readBounded(path).catch((error) => {
    throw error instanceof UsageError ? error : unreadable(path, error);
  });
  return { name: basename(path), shown: path, bytes };
}

function textOf(bytes: Buffer, shown: string, allowed: string): string {
  const isUtf16 = ['fffe', 'feff'].includes(bytes.subarray(0, 2).toString('hex'));
  if (!isUtf16 && bytes.includes(0)) throw new UsageError(`${shown}: only ${allowed}.`);
  checkSize(shown, 'a text file', bytes.length, BOUNDS.documentBytes);
  return decodeText(bytes, shown);
}

/** The text of a text file or a PDF, within the same limits. */
export async function readDocument(path: string): Promise<{ text: string; isPdf: boolean }> {
  const { bytes } = await bytesOf(path);
  if (isPdf(bytes)) return { text: await textOfPdf(bytes, path), isPdf: true };
  return { text: textOf(bytes, path, 'text, Markdown and PDF can be read'), isPdf: false };
}

async function readAttachment(source: AttachmentSource, redactor: Redactor): Promise<[Attachment, Buffer]> {
  const { name, shown, bytes } = await bytesOf(source);
  if (bytes.length === 0) throw new UsageError(`${shown}: it is empty.`);
  const format = imageFormatOf(bytes, shown);
  const content = format
    ? bytes
    : Buffer.from(
        redactor.text(
          isPdf(bytes)
            ? await textOfPdf(bytes, shown)
            : textOf(bytes, shown, 'text, PDF, and PNG, JPEG, GIF or WebP images can be attached'),
        ),
      );
  const stored = { hash: sha256(content), name: redactor.text(name).toWellFormed() };
  return [{ ...stored, ...(format ?? { media_type: 'text/plain' }) }, content];
}

/** Stores nothing unless every file can be attached. */
export async function storeAttachments(bus: Bus, given: unknown, redactor: Redactor): Promise<Attachment[]> {
  const sources = Sources.safeParse(given).data;
  if (!sources) throw new UsageError('The attachments must be a list of paths, file URLs or { name, data }.');
  if (sources.length > BOUNDS.attachments)
    throw new UsageError(`A task takes at most ${BOUNDS.attachments} attachments, and this has ${sources.length}.`);
  const files: [Attachment, Buffer][] = [];
  for (const source of sources) files.push(await readAttachment(source, redactor));
  for (const [{ hash }, content] of files) await bus.putBlob(hash, content);
  return files.map(([attachment]) => attachment);
}
