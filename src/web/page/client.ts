/** Asks the server. Its replies are not parsed again here, since it was built from the same types. */
import { useEffect, useState } from 'preact/hooks';
import { messageOf } from '../../protocol/text.ts';
import type { Act } from '../acts.ts';
import type { Acted, Reads } from '../api.ts';
import { href } from './address.ts';

const POLL_MS = 1000;
/** A slow read is repeated less often. */
const REST_TIMES = 4;

async function ask<Reply>(address: string, request: RequestInit): Promise<Reply> {
  const response = await fetch(address, request);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export interface Loaded<Value> {
  value?: Value;
  error?: string;
}

interface ReadOptions {
  /** Reads it again and again while the page is in view. */
  live?: boolean;
  /** Reads it again when this changes, showing the old value meanwhile. */
  version?: unknown;
}

export function useRead<Name extends keyof Reads>(
  name: Name,
  query: Record<string, string | undefined>,
  { live = false, version }: ReadOptions = {},
): Loaded<Reads[Name]> {
  const address = href(`/api/${name}`, query);
  const [loaded, setLoaded] = useState<Loaded<Reads[Name]> & { address?: string }>({});
  useEffect(() => {
    const left = new AbortController();
    let timer: number | undefined;
    async function load(isFirst: boolean): Promise<void> {
      const began = performance.now();
      if (isFirst || !document.hidden) {
        const news = await ask<Reads[Name]>(address, { signal: left.signal }).then(
          (value) => ({ value, error: undefined }),
          (error) => ({ error: messageOf(error) }),
        );
        if (left.signal.aborted) return;
        setLoaded((before) => ({ ...((live || before.address === address) && before), ...news, address }));
      }
      if (live) timer = window.setTimeout(load, Math.max(POLL_MS, REST_TIMES * (performance.now() - began)), false);
    }
    void load(true);
    return () => {
      left.abort();
      clearTimeout(timer);
    };
  }, [address, live, version]);
  return live || loaded.address === address ? loaded : {};
}

export interface Acting {
  busy: boolean;
  error?: string;
  /** Resolves to undefined if it was refused. */
  act(act: Act): Promise<Acted | undefined>;
}

export function useAct(): Acting {
  const [state, setState] = useState<Omit<Acting, 'act'>>({ busy: false });
  async function act(body: Act): Promise<Acted | undefined> {
    setState({ busy: true });
    try {
      const request = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
      const acted = await ask<Acted>('/api/act', request);
      setState({ busy: false });
      return acted;
    } catch (error) {
      setState({ busy: false, error: messageOf(error) });
      return undefined;
    }
  }
  return { ...state, act };
}
