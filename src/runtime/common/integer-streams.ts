/** Quotes large integers in JSON that arrives in pieces, before a client library parses it and rounds them. */
import { quoteIntegers } from '../../protocol/integers.ts';

const SSE_METADATA_LINE = /^(id|event|retry):/;

/** No JSON string spans lines, so each line can be taken alone. Read as Latin-1, all other bytes stay as they are. */
function quoteLines(bytes: Buffer): Buffer {
  const quote = (line: string) => (SSE_METADATA_LINE.test(line) ? line : quoteIntegers(line));
  return Buffer.from(bytes.toString('latin1').replace(/[^\r\n]+/g, quote), 'latin1');
}

/** Takes JSON, JSON lines or server-sent events. */
export class IntegerQuoter {
  /** The size of the unfinished line. */
  heldBytes = 0;
  #held: Uint8Array[] = [];

  /** Gives the lines that this piece completes. */
  write(piece: Uint8Array): Buffer {
    const end = Math.max(piece.lastIndexOf(10), piece.lastIndexOf(13)) + 1;
    const lines = end > 0 ? this.end(piece.subarray(0, end)) : Buffer.alloc(0);
    this.#held.push(piece.subarray(end));
    this.heldBytes += piece.length - end;
    return lines;
  }

  /** Gives all that is held. */
  end(last: Uint8Array = new Uint8Array()): Buffer {
    this.heldBytes = 0;
    return quoteLines(Buffer.concat([...this.#held.splice(0), last]));
  }
}

export function withQuotedIntegers(response: Response): Response {
  if (response.status !== 200 || !response.body) return response;
  const quoter = new IntegerQuoter();
  const quoting = new TransformStream<Uint8Array, Uint8Array>({
    transform: (piece, output) => output.enqueue(quoter.write(piece)),
    flush: (output) => output.enqueue(quoter.end()),
  });
  return new Response(response.body.pipeThrough(quoting), response);
}
