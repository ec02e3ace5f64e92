/** Keeps users' and models' text from acting on the terminal or the shell. */
import { unicodeEscape } from '../../protocol/text.ts';

const CONTROL_CHARACTERS = /[^\P{Cc}\n\t]|[\p{Bidi_Control}\u2028\u2029]/gu;

/** Writes control and direction characters as `\uXXXX`. JSON text keeps its value. */
export function printable(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(CONTROL_CHARACTERS, unicodeEscape);
}

export function oneLine(text: string): string {
  return printable(text.replace(/[ \t\r\n]+/g, ' ').trim());
}

/** The text's lines, set in, so that none can pass for one of the command's own. */
export function indented(text: string, margin = '  '): string[] {
  return printable(text.trimEnd())
    .split('\n')
    .map((line) => line && margin + line);
}

/** A command line to paste into a shell. */
export function shellWords(words: string[]): string {
  const quoted = (word: string) =>
    /^[\p{L}\p{N}_@%+=:,./-]+$/u.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
  return printable(words.map(quoted).join(' '));
}
