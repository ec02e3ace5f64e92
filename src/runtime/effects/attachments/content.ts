/** Tells from a file's bytes whether a model is to see it as an image or as text. Its name is not trusted for that. */
import { imageDimensionsFromData } from 'image-dimensions';
import { BOUNDS } from '../../../protocol/bounds.ts';
import { UsageError } from '../../../protocol/errors.ts';
import { Image } from '../../../protocol/image.ts';
import { byteLength, messageOf } from '../../../protocol/text.ts';

export type ImageFormat = Pick<Image, 'media_type' | 'width' | 'height'>;

const MEGABYTE = 1024 * 1024;
/** Readers accept this much before a PDF's header. */
const PDF_HEADER_BYTES = 1024;

export function checkSize(name: string, what: string, bytes: number, limit: number): void {
  if (bytes <= limit) return;
  const size = (Math.ceil((bytes / MEGABYTE) * 10) / 10).toFixed(1);
  throw new UsageError(
    `${name}: it is too large. The limit for ${what} is ${limit / MEGABYTE} MB, and it has ${size} MB.`,
  );
}

/** Undefined if the bytes are no image. Throws if they are one that models refuse. */
export function imageFormatOf(bytes: Uint8Array, name: string): ImageFormat | undefined {
  const found = imageDimensionsFromData(bytes);
  if (!found) return undefined;
  const { type, width, height } = found;
  const media_type = Image.shape.media_type.safeParse(`image/${type}`).data;
  if (!media_type) throw new UsageError(`${name}: models cannot read ${type.toUpperCase()}. Save it as PNG or JPEG.`);
  checkSize(name, 'an image', bytes.length, BOUNDS.imageBytes);
  if (Math.max(width, height) > BOUNDS.imageSidePixels)
    throw new UsageError(
      `${name}: it is ${width}×${height} pixels, and the limit is ${BOUNDS.imageSidePixels} a side.`,
    );
  return { media_type, width, height };
}

/** A text that only mentions the header does not also end as a PDF does. */
export function isPdf(bytes: Buffer): boolean {
  const header = bytes.subarray(0, PDF_HEADER_BYTES).indexOf('%PDF-');
  return header === 0 || (header > 0 && /startxref\s+\d+\s+%%EOF\s*$/.test(bytes.subarray(-100).toString('latin1')));
}

export async function textOfPdf(bytes: Uint8Array, name: string): Promise<string> {
  checkSize(name, 'a PDF', bytes.length, BOUNDS.pdfBytes);
  const { extractText, getDocumentProxy } = await import('unpdf');
  const refuse = (error: unknown): never => {
    const isLocked = error instanceof Error && error.name === 'PasswordException';
    throw new UsageError(`${name}: this PDF ${isLocked ? 'needs a password.' : `cannot be read: ${messageOf(error)}`}`);
  };
  // The reader takes over the array that it is given, and would print its warnings to standard output.
  const pdf = await getDocumentProxy(new Uint8Array(bytes), { verbosity: 0 }).catch(refuse);
  const { text: pages } = await extractText(pdf)
    .catch(refuse)
    .finally(() => pdf.loadingTask.destroy());
  if (pages.every((page) => page.trim() === ''))
    throw new UsageError(`${name}: this PDF has no text, as a scan has none. Use its pages as images.`);
  const text = pages.map((page, index) => (pages.length > 1 ? `[page ${index + 1}]\n${page}` : page)).join('\n\n');
  checkSize(name, "a PDF's text", byteLength(text), BOUNDS.documentBytes);
  return text;
}
