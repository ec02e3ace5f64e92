/** Cutting and measuring text without breaking a character. */

/** At most `limit` UTF-16 units of the text, with a marker that says how much is missing. */
export function clip(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const splitsPair = (text.codePointAt(limit - 1) ?? 0) > 0xffff;
  const kept = text.slice(0, splitsPair ? limit - 1 : limit);
  return `${kept}… [cut: ${text.length - kept.length} more characters]`;
}

/** The text whole, or so many characters of each end with `gap` between them. */
export function clipMiddle(text: string, each: number, gap: string): string {
  return text.length <= 2 * each ? text : `${text.slice(0, each)}${gap}${text.slice(-each)}`.toWellFormed();
}

/** One UTF-16 unit as JSON spells it: `\u` and four digits. */
export function unicodeEscape(unit: string): string {
  return `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** A string as it is, and any other value as JSON. */
export function asText(value: unknown): string {
  return typeof value === 'string' ? value : (JSON.stringify(value) ?? '');
}

export function byteLength(text: string): number {
  return Buffer.byteLength(text);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
