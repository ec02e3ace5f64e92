/** The address bar holds what is being looked at, so every task, step and filter has a link. */
import { useLayoutEffect, useState } from 'preact/hooks';
import { decodeToken, encodeToken } from '../../protocol/subjects.ts';

type Fields = Record<string, string | undefined>;

const NAVIGATED_EVENT = 'moved';
/** Browsers ignore a page that rewrites its address as fast as a key repeats, so writing `current` to the bar is throttled. */
const URL_THROTTLE_MS = 150;

let current = location.href;
let trailing: number | undefined;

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

function moveTo(address: string): void {
  current = new URL(address, current).href;
  dispatchEvent(new Event(NAVIGATED_EVENT));
}

function writeAddressBar(): void {
  trailing = undefined;
  if (current === location.href) return;
  history.replaceState(null, '', current);
  trailing = window.setTimeout(writeAddressBar, URL_THROTTLE_MS);
}

export function go(address: string): void {
  history.replaceState(null, '', current);
  history.pushState(null, '', address);
  moveTo(address);
}

/** The present address, with these fields changed. */
export function hrefWith(fields: Fields): string {
  const { pathname, searchParams } = new URL(current);
  return href(pathname, { ...Object.fromEntries(searchParams), ...fields });
}

/** Changes the query without adding to the browser's history. */
export function updateQuery(fields: Fields): void {
  moveTo(hrefWith(fields));
  if (trailing === undefined) writeAddressBar();
}

function followLink(event: MouseEvent): void {
  const link = event.target instanceof Element && event.target.closest('a:not([target])')?.getAttribute('href');
  if (!link || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(link);
}

export function useAddress(): URL {
  const [address, setAddress] = useState(current);
  useLayoutEffect(() => {
    const gone = new AbortController();
    addEventListener(NAVIGATED_EVENT, () => setAddress(current), gone);
    addEventListener('popstate', () => moveTo(location.href), gone);
    addEventListener('click', followLink, gone);
    return () => gone.abort();
  }, []);
  return new URL(address);
}
