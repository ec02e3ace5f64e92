/** Reads an HTTP body up to a limit. */

/** Counted after decompression, so a small body that unpacks to gigabytes stops here too. */
export const MAX_BODY_BYTES = 5 * 1024 * 1024;

export async function readBody(body: AsyncIterable<Uint8Array> | null): Promise<{ bytes: Buffer; cut: boolean }> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > MAX_BODY_BYTES) break;
  }
  return { bytes: Buffer.concat(chunks, Math.min(size, MAX_BODY_BYTES)), cut: size > MAX_BODY_BYTES };
}
