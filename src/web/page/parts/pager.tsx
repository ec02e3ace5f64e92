/** Links to the other pages of a list that is read newest first. */
import { hrefWith } from '../address.ts';

export const Pager = ({ query, next }: { query: URLSearchParams; next: string | undefined }) =>
  query.has('after') || next ? (
    <nav class="pager" aria-label="More tasks">
      {query.has('after') && <a href={hrefWith({ after: undefined })}>← Newest tasks</a>}
      {next && <a href={hrefWith({ after: next })}>Older tasks →</a>}
    </nav>
  ) : null;
