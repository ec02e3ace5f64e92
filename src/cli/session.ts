/** What one call of a command works with: the common options, the logger, the runtime and standard output. */
import { setTimeout as sleep } from 'node:timers/promises';
import { type LevelWithSilent, type Logger, pino } from 'pino';
import { z } from 'zod';
import { UsageError } from '../protocol/errors.ts';
import { openRuntime, type Runtime } from '../runtime/index.ts';
import { stderr, stdout } from './terminal/streams.ts';
import { printable, shellWords } from './terminal/text.ts';

const LEVELS = ['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'] as const;
const LEVEL_ADVICE = `must be one of ${LEVELS.join(', ')}`;
const Level = z.string().toLowerCase().pipe(z.enum(LEVELS, LEVEL_ADVICE));
const CLOSE_GRACE_MS = 2000;

export const Common = z.object({
  data: z.string().min(1, 'needs a folder').optional(),
  nats: z.string().min(1, 'needs a URL').optional(),
  json: z.boolean().default(false),
  logLevel: Level.optional(),
  sandbox: z.boolean().default(true),
});
type Common = z.infer<typeof Common>;

export class Session {
  readonly json: boolean;
  readonly data: string;
  readonly nats: string | undefined;
  /** The level that the user chose, if any. */
  readonly logLevel: LevelWithSilent | undefined;
  readonly log: Logger;
  /** Whether commands are sandboxed. Read once, when the runtime opens. */
  sandbox: boolean;
  /** Set when the command stops with work unfinished: `close` then waits only briefly. */
  isStopping = false;

  readonly #given: Common;
  #opened: Promise<Runtime> | undefined;

  constructor(given: Common) {
    const { LOOP_DATA, NATS_URL, LOG_LEVEL } = process.env;
    const level = Level.optional().safeParse(given.logLevel ?? (LOG_LEVEL || undefined));
    if (level.error) throw new UsageError(`LOG_LEVEL ${LEVEL_ADVICE}.`);
    this.#given = given;
    this.json = given.json;
    this.sandbox = given.sandbox;
    this.data = given.data ?? (LOOP_DATA || '.loopwright');
    this.nats = given.nats ?? (NATS_URL || undefined);
    this.logLevel = level.data;
    this.log = pino({ level: level.data ?? 'warn' }, { write: (line) => stderr.line(printable(line.trimEnd())) });
  }

  /** Logs what happens, and not only what goes wrong, unless the user chose a level. */
  enableInfoLogs(): void {
    this.log.level = this.logLevel ?? 'info';
  }

  runtime(): Promise<Runtime> {
    const { data, nats, sandbox, log } = this;
    this.#opened ??= openRuntime({ data, nats, sandbox, log, notify: (text) => stderr.line(printable(text)) });
    return this.#opened;
  }

  /** Prints the result: with `--json` the value, and otherwise the lines, which must be printable already. */
  async print(value: unknown, lines: () => string[] | Promise<string[]>): Promise<void> {
    const printed = this.json ? [printable(JSON.stringify(value))] : await lines();
    if (printed.length > 0) stdout.line(printed.join('\n'));
  }

  /** The flags that aim a command at the same data folder and server. They never show a password. */
  get busFlags(): string[] {
    const { data, nats } = this.#given;
    const server = nats?.includes('@') ? 'URL' : nats;
    return [...(data ? ['--data', data] : []), ...(server ? ['--nats', server] : [])];
  }

  /** A command to suggest, with those flags. */
  suggest(...words: string[]): string {
    return shellWords(['loopwright', ...words, ...this.busFlags]);
  }

  async close(): Promise<void> {
    // A runtime that failed to open has been reported by the command.
    const closed = this.#opened?.then(
      (runtime) => runtime.close(),
      () => {},
    );
    await (this.isStopping ? Promise.race([closed, sleep(CLOSE_GRACE_MS)]) : closed);
  }
}
