/** Reads a request's body, which must be JSON of a bounded size. */
import { HTTPException } from 'hono/http-exception';
import { UsageError } from '../../protocol/errors.ts';
import { parseExternalJsonOrThrow } from '../../protocol/json.ts';
import { messageOf } from '../../protocol/text.ts';
import type { Exchange } from './app.ts';

/** One that is too large is refused by its stated length, or else as soon as it has passed the limit. */
export async function readBody({ req, env }: Exchange, limit: number): Promise<Buffer<ArrayBuffer>> {
  const tooLarge = () => new HTTPException(413, { message: `A request may be at most ${limit} bytes.` });
  if (Number(req.header('content-length')) > limit) throw tooLarge();
  const chunks: Buffer[] = [];
  let size = 0;
  // Destroying the request would take the reply with it.
  for await (const chunk of env.incoming.iterator({ destroyOnReturn: false })) {
    size += chunk.length;
    if (size > limit) throw tooLarge();
    chunks.push(chunk);
  }
  // A form on another site cannot send this type.
  if (size > 0 && !/^application\/json\s*(;|$)/i.test(req.header('content-type') ?? ''))
    throw new HTTPException(415, { message: 'Send JSON, with the header "Content-Type: application/json".' });
  return Buffer.concat(chunks);
}

/** An empty body is an empty object. */
export async function readJson(c: Exchange, limit: number): Promise<unknown> {
  const text = new TextDecoder().decode(await readBody(c, limit));
  try {
    return parseExternalJsonOrThrow(text || '{}');
  } catch (error) {
    throw new UsageError(`The request is not JSON: ${messageOf(error)}`);
  }
}
