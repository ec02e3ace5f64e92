/** Makes a command's action: its arguments are parsed once, and whatever it opened is closed after it. */
import { z } from 'zod';
import { parseDuration } from '../protocol/duration.ts';
import { UsageError } from '../protocol/errors.ts';
import { parseExternalJsonOrThrow } from '../protocol/json.ts';
import type { Action } from './declaration.ts';
import { EXIT } from './exit.ts';
import { Common, Session } from './session.ts';

export const Switch = z.boolean().default(false);
export const Text = z.string().optional();

export const Count = z
  .string()
  .regex(/^0*[1-9]\d{0,14}$/, 'must be a whole number above 0')
  .transform(Number)
  .optional();

export const Cost = z
  .string()
  .refine((text) => /^\d*\.?\d+$/.test(text) && Number(text) > 0, 'must be a number above 0, such as 2.50')
  .transform(Number)
  .optional();

/** A flag that is repeated, each time with `KEY=VALUE`. */
export const LabelFlags = z
  .array(z.string().regex(/^[^=]+=./s, 'needs KEY=VALUE, such as customer=acme'))
  .transform((flags) => [...new Set(flags)].map((flag) => [flag.split('=')[0], flag.slice(flag.indexOf('=') + 1)]))
  .refine((pairs) => new Set(pairs.map(([key]) => key)).size === pairs.length, 'gives one key two values')
  .transform((pairs): Record<string, string> => Object.fromEntries(pairs))
  .optional();

export const Port = z
  .string()
  .refine((text) => /^\d+$/.test(text) && Number(text) > 0 && Number(text) < 65_536, 'must be a port from 1 to 65535')
  .transform(Number)
  .optional();

const DURATION = 'needs a duration such as 500ms, 30s, 5m, 2h or 7d';
export const DurationText = z.string(DURATION).refine((text) => parseDuration(text) !== undefined, DURATION);

export const Json = z
  .string()
  .transform((text, context): unknown => {
    try {
      return parseExternalJsonOrThrow(text);
    } catch (error) {
      context.addIssue(`must be JSON, such as '{"file": "a.js"}' (${String(error)})`);
      return z.NEVER;
    }
  })
  .optional();

export const fileOrStdin = (path: string) => (path === '-' ? process.stdin : path);

const flagOf = (key: PropertyKey | undefined) => `--${String(key).replace(/[A-Z]/g, '-$&').toLowerCase()}`;

function parse<T>(schema: z.ZodType<T>, given: unknown): T {
  const { data, error } = schema.safeParse(given);
  if (error) throw new UsageError(error.issues.map(({ path, message }) => `${flagOf(path[0])} ${message}.`).join('\n'));
  return data;
}

/** `shape` has a key for each argument and option. A body that gives no exit code has succeeded. */
export function action<Shape extends z.ZodRawShape>(
  shape: Shape,
  body: (given: z.output<z.ZodObject<Shape>>, session: Session) => Promise<number> | Promise<void>,
): Action {
  return async (given) => {
    const own = parse(z.object(shape), given);
    const session = new Session(parse(Common, given));
    try {
      return (await body(own, session)) ?? EXIT.ok;
    } finally {
      await session.close();
    }
  };
}
