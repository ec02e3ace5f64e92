/** The kinds of value that recur in a loop file. */
import { z } from 'zod';
import { DURATION_PATTERN, parseDuration } from './duration.ts';

export const Text = z.string().trim().min(1);

/** Composed, so that a name is one name whichever system it was typed on. */
export const Name = Text.normalize().refine((name) => !/\p{Cc}/u.test(name), 'must be one line of plain text');

export const Count = z.int().min(1);

const DURATION_ADVICE = 'must be a duration such as 500ms, 30s, 5m, 2h or 7d';

/** Parses to milliseconds. */
export const Duration = z
  .string(DURATION_ADVICE)
  .regex(DURATION_PATTERN, DURATION_ADVICE)
  .transform((text) => parseDuration(text) ?? 0);

export const DurationText = Duration.refine((ms) => ms > 0, 'must be longer than 0');

/** A `${VAR}` that is still in it has been reported as unset, and is kept so that no other address takes its place. */
export const Url = Text.refine(
  (text) => text.includes('${') || (/^https?:\/\//i.test(text) && URL.canParse(text)),
  'must be a URL that starts with http:// or https://',
);

const looksLikeKey = (text: string) => text.length >= 24 && /[a-z]/.test(text) && /[A-Za-z\d]{20}/.test(text);

export const VariableName = Text.refine(
  (text) => /^[A-Za-z_]\w*$/.test(text) && !looksLikeKey(text),
  'must be the name of a variable, such as OPENAI_API_KEY, and not its value. Put the value in .env',
);

export const Argv = z
  .array(z.string(), 'must be a list of the program and its arguments, such as [node, server.js]')
  .refine(([program]) => Boolean(program?.trim()), 'must start with a program');

const BYTE_SIZE = /^(?=.*[1-9])(\d+(?:\.\d+)?) ?([KMGT])(?:i?B|i)?$/i;

/** A kilobyte is 1,024 bytes, as it is for memory in Docker and the JVM. */
export function parseByteSize(text: string): number {
  const [, count, unit = ''] = BYTE_SIZE.exec(text) ?? [];
  return Number(count) * 1024 ** ('KMGT'.indexOf(unit.toUpperCase()) + 1);
}

const Host = z
  .string()
  .refine(
    (text) =>
      /^(\*\.)?([^\s/@*?#:\\[\]]+|\[[\da-f:.]+\])(:\d+)?$/i.test(text) &&
      URL.canParse(`http://${text.replace('*.', '')}`),
    'must be a host such as example.com, *.example.com or example.com:8443, with no scheme or path',
  );

export const Sandbox = z.strictObject({
  network: z
    .union([z.boolean(), z.array(Host)])
    .optional()
    .describe('Whether commands reach the network, or the hosts that they may reach. Default: false'),
  memory: z
    .string()
    .regex(BYTE_SIZE, 'must be a size such as 512MB or 2GB')
    .optional()
    .describe('The most memory that a command may use, such as 2GB'),
  env: z.array(VariableName).optional().describe('The names of your variables that commands see'),
  read: z.array(Text).optional().describe("Paths outside the task's files that commands may read"),
  write: z.array(Text).optional().describe("Paths outside the task's files that commands may change"),
});
export type Sandbox = z.infer<typeof Sandbox>;
