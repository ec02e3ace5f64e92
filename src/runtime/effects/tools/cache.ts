/** Results of `read` tools, by tool, arguments and whatever else of the task the tool has been seen to look at. */
import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { canonicalJson } from '../../../protocol/json.ts';
import type { ToolResult } from '../../../protocol/steps.ts';
import type { Entry } from './entry.ts';
import type { CallSite } from './tool.ts';

const MAX_BYTES = 32 * 1024 * 1024;
const OVERHEAD_BYTES = 256;

function keyOf({ name, cache }: Entry, args: unknown, site: CallSite): string {
  const facts = [...(cache?.facts ?? [])].map((fact) => [fact, site[fact]]);
  return createHash('sha256')
    .update(canonicalJson([name, args, facts]))
    .digest('base64');
}

export class ResultCache {
  /** Kept as text, so that no reader can change what the next one gets. */
  readonly #results = new LRUCache<string, string>({
    maxSize: MAX_BYTES,
    sizeCalculation: (text) => 2 * text.length + OVERHEAD_BYTES,
    ttlResolution: 0,
  });

  get(entry: Entry, args: unknown, site: CallSite): ToolResult | undefined {
    const text = entry.cache && this.#results.get(keyOf(entry, args, site));
    return text ? JSON.parse(text) : undefined;
  }

  set(entry: Entry, args: unknown, site: CallSite, result: ToolResult): void {
    if (!entry.cache || result.status === 'error') return;
    this.#results.set(keyOf(entry, args, site), JSON.stringify(result), { ttl: entry.cache.ms });
  }
}
