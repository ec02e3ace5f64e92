/** The address bar holds what is being looked at, so every task, step and filter has a link. */
import { useEffect, useState } from 'preact/hooks';
import { decodeToken, encodeToken } from '../../protocol/subjects.ts';

type Fields = Record<string, string | undefined>;

const MOVED = 'popstate';

export function href(path: string, fields: Fields = {}): string {
  const query = new URLSearchParams(Object.entries(fields).flatMap(([key, value]) => (value ? [[key, value]] : [])));
  return query.size > 0 ? `${path}?${query}` : path;
}

export const taskHref = (id: string, fields?: Fields): string => href(`/tasks/${encodeToken(id)}`, fields);

export function taskIn({ pathname }: URL): string | undefined {
  const token = /^\/tasks\/(.+)$/.exec(pathname)?.[1];
  try {
    return token && decodeToken(token);
  } catch {
    return token;
  }
}

export function go(address: string): void {
  history.pushState(null, '', address);
  dispatchEvent(new Event(MOVED));
}

/** Changes the query without adding to the browser's history. */
export function amend(fields: Fields): void {
  const current = Object.fromEntries(new URLSearchParams(location.search));
  history.replaceState(null, '', href(location.pathname, { ...current, ...fields }));
  dispatchEvent(new Event(MOVED));
}

function followLink(event: MouseEvent): void {
  const link = event.target instanceof Element && event.target.closest('a')?.getAttribute('href');
  if (!link || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(link);
}

export function useAddress(): URL {
  const [address, setAddress] = useState(location.href);
  useEffect(() => {
    const gone = new AbortController();
    addEventListener(MOVED, () => setAddress(location.href), gone);
    addEventListener('click', followLink, gone);
    return () => gone.abort();
  }, []);
  return new URL(address);
}
