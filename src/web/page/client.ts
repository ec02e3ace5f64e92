/** Asks the server. Its replies are not parsed again here, since it was built from the same types. */
import { useEffect, useState } from 'preact/hooks';
import { messageOf } from '../../protocol/text.ts';
import type { UserAction } from '../actions.ts';
import type { ActionResult, Queries } from '../api.ts';
import { href } from './address.ts';

const POLL_MS = 1000;
/** A slow read is repeated less often. */
const IDLE_RATIO = 4;

async function fetchJson<Reply>(address: string, request: RequestInit): Promise<Reply> {
  const response = await fetch(address, request);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export interface Loaded<Value> {
  value?: Value;
  error?: string;
  /** What the value was read from. A live query keeps its last value until a new address has answered. */
  address?: string;
}

interface QueryOptions {
  /** Reads it again and again while the page is in view. */
  live?: boolean;
  /** The least time between those reads. */
  everyMs?: number;
  /** Reads it again when this changes, showing the old value meanwhile. */
  version?: unknown;
}

export function useQuery<Name extends keyof Queries>(
  name: Name,
  query: Record<string, string | undefined>,
  { live = false, everyMs = POLL_MS, version }: QueryOptions = {},
): Loaded<Queries[Name]> {
  const address = href(`/api/${name}`, query);
  const [loaded, setLoaded] = useState<Loaded<Queries[Name]>>({});
  useEffect(() => {
    const cleanup = new AbortController();
    let timer: number | undefined;
    async function load(isFirst: boolean): Promise<void> {
      const began = performance.now();
      if (isFirst || !document.hidden) {
        const news = await fetchJson<Queries[Name]>(address, { signal: cleanup.signal }).then(
          (value) => ({ value, error: undefined }),
          (error) => ({ error: messageOf(error) }),
        );
        if (cleanup.signal.aborted) return;
        setLoaded((before) => ({ ...(before.address === address && before), ...news, address }));
      }
      if (live) timer = window.setTimeout(load, Math.max(everyMs, IDLE_RATIO * (performance.now() - began)), false);
    }
    void load(true);
    return () => {
      cleanup.abort();
      clearTimeout(timer);
    };
  }, [address, live, everyMs, version]);
  return live || loaded.address === address ? loaded : {};
}

export interface ActionState {
  busy: boolean;
  error?: string;
  /** Resolves to undefined if it was refused. */
  act(act: UserAction): Promise<ActionResult | undefined>;
}

export function useAction(): ActionState {
  const [state, setState] = useState<Omit<ActionState, 'act'>>({ busy: false });
  async function act(body: UserAction): Promise<ActionResult | undefined> {
    setState({ busy: true });
    try {
      const request = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
      const acted = await fetchJson<ActionResult>('/api/act', request);
      setState({ busy: false });
      return acted;
    } catch (error) {
      setState({ busy: false, error: messageOf(error) });
      return undefined;
    }
  }
  return { ...state, act };
}
