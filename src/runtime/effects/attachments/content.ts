/** Tells an image by its bytes, never by its name, and checks files against the limits on their size. */
import { imageDimensionsFromData } from 'image-dimensions';
import { BOUNDS } from '../../../protocol/bounds.ts';
import { UsageError } from '../../../protocol/errors.ts';
import { Image } from '../../../protocol/image.ts';

export type ImageFormat = Pick<Image, 'media_type' | 'width' | 'height'>;

const MEGABYTE = 1024 * 1024;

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
