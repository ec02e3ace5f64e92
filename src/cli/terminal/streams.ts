/** Standard output and error. A line that is still being written, such as streamed text, gives way to a whole one. */
import picocolors from 'picocolors';

export type Colours = ReturnType<typeof picocolors.createColors>;

const ERASE_LINE = '\r\x1b[K';

/** Who is writing the unfinished line on standard error, and what ends it. */
let unfinished: { owner: unknown; ending: string } | undefined;

function finishLine(): void {
  if (unfinished) process.stderr.write(unfinished.ending);
  unfinished = undefined;
}

interface Output {
  isTerminal: boolean;
  colours: Colours;
  /** Aborts when nobody reads any more. */
  closed: AbortSignal;
  /** For cutting lines short. A pipe has no edge, so it gets the width of a wide window. */
  columns(): number;
  write(data: string | Uint8Array): void;
  line(text?: string): void;
  /** Resolves once the reader has been handed all that was written. */
  flushed(): Promise<void>;
}

function open(stream: NodeJS.WriteStream): Output {
  const { FORCE_COLOR, NO_COLOR, TERM } = process.env;
  const isTerminal = stream.isTTY === true;
  const coloured = FORCE_COLOR ? !/^(0|false)$/.test(FORCE_COLOR) : isTerminal && !NO_COLOR && TERM !== 'dumb';
  const gone = new AbortController();
  stream.on('error', (error: NodeJS.ErrnoException) => {
    const readerLeft = ['EPIPE', 'ECONNRESET', 'EIO'].includes(error.code ?? '');
    if (!readerLeft && stream === process.stdout) {
      process.stderr.write(`The output could not be written: ${error.message}\n`);
      process.exit(1);
    }
    gone.abort();
  });

  function write(data: string | Uint8Array): void {
    finishLine();
    if (!gone.signal.aborted) stream.write(data);
  }

  return {
    isTerminal,
    colours: picocolors.createColors(coloured),
    closed: gone.signal,
    columns: () => (isTerminal && stream.columns) || 160,
    write,
    line: (text = '') => write(`${text}\n`),
    flushed: () => new Promise<void>((done) => stream.write('', () => done())),
  };
}

export const stdout = open(process.stdout);

const errors = open(process.stderr);

const partialLines = {
  /** Adds to the owner's unfinished line, or starts one with `prefix`. */
  append(owner: unknown, prefix: string, text: string): void {
    if (unfinished?.owner !== owner) errors.write(prefix);
    process.stderr.write(text);
    unfinished = { owner, ending: '\n' };
  },

  /** Shows a line until the next one is written. For a terminal only. */
  transient(text: string): void {
    errors.write(text);
    unfinished = { owner: undefined, ending: ERASE_LINE };
  },

  /** Forgets the unfinished line, because the user's Enter has ended it. */
  entered(): void {
    unfinished = undefined;
  },
};

export const stderr: Output & typeof partialLines = { ...errors, ...partialLines };
