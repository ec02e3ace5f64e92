/** Fetches the bytes of a request's images. They are held only for the call. */
import type { Image } from '../../../protocol/image.ts';
import type { ImageData } from './apis/api.ts';
import type { Prompt } from './client.ts';

export async function loadImages(images: Image[], { getBlob }: Pick<Prompt, 'getBlob'>): Promise<ImageData> {
  const encoded = new Map<string, string>();
  for (const { hash, name } of images) {
    if (encoded.has(hash)) continue;
    const bytes = await getBlob?.(hash);
    if (!bytes) throw new Error(`the image "${name}" (${hash}) is no longer in the store`);
    encoded.set(hash, Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString('base64'));
  }
  return ({ hash }) => encoded.get(hash) ?? '';
}
