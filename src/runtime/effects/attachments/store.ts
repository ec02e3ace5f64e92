/** Keeps attachments and tools' images on the bus, each once, under the hash of its content. */
import { type Attachment, type DocumentTexts, isImage } from '../../../protocol/attachment.ts';
import { RefusedError } from '../../../protocol/errors.ts';
import type { Bus } from '../../bus/bus.ts';
import { sha256 } from '../../common/hash.ts';

export async function storeContent(bus: Bus, bytes: Uint8Array): Promise<string> {
  const hash = sha256(bytes);
  await bus.putBlob(hash, bytes);
  return hash;
}

export async function loadContent(bus: Bus, { hash, name }: Attachment): Promise<Buffer> {
  const bytes = await bus.getBlob(hash);
  if (!bytes) throw new RefusedError(`The content of "${name}" is no longer in the store.`);
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

export async function loadDocuments(bus: Bus, attachments: Attachment[] = []): Promise<DocumentTexts> {
  const documents = attachments.filter((file) => !isImage(file));
  return new Map(
    await Promise.all(documents.map(async (file) => [file.hash, String(await loadContent(bus, file))] as const)),
  );
}
