/** Finds integers that are too large for a JavaScript number. They travel as strings of their digits. */

/** From here on JavaScript prints a number with an exponent, so nobody takes it for an exact integer. */
const EXPONENT_FORM = 1e21;
/** A number with no more significant digits than this, such as 5e18, was written so, and not rounded. */
const ROUND_DIGITS = 12;

/** The keywords of JSON Schema whose values must stay numbers, however large. */
export const SCHEMA_BOUND = /^((exclusiveM|m)(in|ax)imum|multipleOf|max(Length|Items|Properties))$/;

const LONG_NUMBER = /(?:^|[\s:,[-])\d{16}/;
/** An escape, a quote, or a number. Matching whole strings would overflow the stack on a long one. */
const TOKEN = /\\.|"|-?\d[\d.eE+-]*/g;
const LONG_INTEGER = /^(-?\d{16,})(?:\.0+)?$/;

const significantDigits = (number: string) => number.replace(/e.*|\D/g, '').replace(/(?<!0)0+$/, '');

/** Whether the number is an integer past 2^53 that has probably been rounded on its way here. */
function isRounded(number: number): boolean {
  const size = Math.abs(number);
  return (
    size > Number.MAX_SAFE_INTEGER && size < EXPONENT_FORM && significantDigits(String(size)).length > ROUND_DIGITS
  );
}

/** Whether the integer, read as a number, would be printed with other digits. */
export function losesDigits(digits: string): boolean {
  return significantDigits(String(Number(digits))) !== significantDigits(digits);
}

/** Whether the text is an integer that a number cannot be trusted to hold. */
export function isLargeInteger(text: string): boolean {
  return /^-?[1-9]\d{15,}$/.test(text) && (losesDigits(text) || isRounded(Number(text)));
}

/** Valid JSON text, with the chosen ones of its long integers turned into strings. */
export function quoteIntegers(json: string, needsQuotes: (digits: string) => boolean = isLargeInteger): string {
  if (!LONG_NUMBER.test(json)) return json;
  let inString = false;
  return json.replace(TOKEN, (token) => {
    if (token === '"') inString = !inString;
    const digits = inString ? undefined : LONG_INTEGER.exec(token)?.[1];
    return digits !== undefined && needsQuotes(digits) ? `"${digits}"` : token;
  });
}

/** The strings, numbers and other leaves of a plain JSON value. */
function leavesOf(value: unknown): unknown[] {
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(leavesOf) : [value];
}

/** The first string in a plain JSON value that holds a large integer. */
export function largeIntegerIn(value: unknown): string | undefined {
  return leavesOf(value).find((leaf): leaf is string => typeof leaf === 'string' && isLargeInteger(leaf));
}

/** To add to a schema's complaint, which would otherwise puzzle a writer who did give a number. */
export function largeIntegerAdvice(value: unknown, problem: string): string {
  const digits = /number|\bint|bigint/.test(problem) ? largeIntegerIn(value) : undefined;
  return digits === undefined
    ? ''
    : `. The integer ${digits} is too large for a number, so it counts as the string "${digits}". Quote it, in a field that takes a string`;
}

/** Names a number in a program's plain JSON value that may have lost digits already, and the fix. */
export function roundingProblem(value: unknown): string | undefined {
  const rounded = leavesOf(value).find((leaf) => typeof leaf === 'number' && isRounded(leaf));
  if (rounded === undefined) return undefined;
  return `the integer ${rounded} is too large for a JavaScript number, so its last digits may be wrong. Quote it as a string, or use a BigInt`;
}
