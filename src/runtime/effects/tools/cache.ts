/** Caches the results of `read` tools, by tool, arguments, task context and whatever else the tool has read. */
import { LRUCache } from 'lru-cache';
import { canonicalJson } from '../../../protocol/json.ts';
import type { ToolResult } from '../../../protocol/steps.ts';
import { sha256 } from '../../common/hash.ts';
import type { RegisteredTool } from './registered-tool.ts';
import type { CallContext } from './tool.ts';

const MAX_CACHE_BYTES = 32 * 1024 * 1024;
const ENTRY_OVERHEAD_BYTES = 256;

function cacheKey({ name, cache }: RegisteredTool, args: unknown, context: CallContext): string {
  const dependencies = [...(cache?.dependencies ?? [])].map((fact) => [fact, context[fact]]);
  return sha256(canonicalJson([name, args, dependencies, context.taskContext ?? null]));
}

export class ResultCache {
  /** Kept as text, so that no reader can change what the next one gets. */
  readonly #results = new LRUCache<string, string>({
    maxSize: MAX_CACHE_BYTES,
    sizeCalculation: (text) => 2 * text.length + ENTRY_OVERHEAD_BYTES,
    ttlResolution: 0,
  });

  get(entry: RegisteredTool, args: unknown, context: CallContext): ToolResult | undefined {
    const text = entry.cache && this.#results.get(cacheKey(entry, args, context));
    return text ? JSON.parse(text) : undefined;
  }

  set(entry: RegisteredTool, args: unknown, context: CallContext, result: ToolResult): void {
    if (!entry.cache || result.status === 'error') return;
    this.#results.set(cacheKey(entry, args, context), JSON.stringify(result), { ttl: entry.cache.ms });
  }
}
