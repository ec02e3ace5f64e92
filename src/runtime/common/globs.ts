/** Globs as people write them, in which `(auth)` and `[id]` are names of folders, and an accent has one spelling. */
import picomatch from 'picomatch';

/** Brackets that are not escaped, and parentheses that are neither a choice nor part of `@(…)` and its kin. */
const BRACKET = /(?<!\\)[[\]]/g;
const PLAIN_PARENTHESES = /(?<![\\@+*?!])\(([^()|]*)(?<!\\)\)/g;

/** What the glob can mean. `[id]` is a name, or one letter: a part without a wildcard is tried as both. */
export function readingsOf(glob: string): string[] {
  const plain = glob.normalize().replace(PLAIN_PARENTHESES, '\\($1\\)');
  const parts = plain.split('/').map((part) => (/[*?]/.test(part) ? part : part.replace(BRACKET, '\\$&')));
  return [...new Set([plain, parts.join('/'), plain.replace(BRACKET, '\\$&')])];
}

export function globMatcher(globs: string[]): (path: string) => boolean {
  const matches = picomatch(globs.flatMap(readingsOf), {
    dot: true,
    nocase: process.platform === 'darwin',
    flags: 's',
  });
  return (path) => matches(path.normalize());
}

/** The folders that the glob names before its first wildcard. */
export const basesOf = (glob: string): string[] =>
  readingsOf(glob).map((reading) => picomatch.scan(reading).base.replace(/\\(.)/g, '$1'));
