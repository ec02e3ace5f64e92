/**
 * The pages that a print dialog's text selects, ascending and without repeats: "1-3, 7" gives [1, 2, 3, 7].
 * "8-" runs to the last page. Throws a RangeError for a page that does not exist, a range that runs backwards, or
 * anything else that it cannot read.
 */
export function parseRanges(text, lastPage) {
  throw new Error(`not implemented: parseRanges("${text}", ${lastPage})`);
}
