/** Plans a compaction. It frees about half of the room at once, so the prompt's prefix then stays the same for long. */
import type { Conversation, Turn } from '../../../actors/prompts/conversation.ts';
import type { Size } from '../../../actors/prompts/input.ts';
import { BOUNDS } from '../../../protocol/bounds.ts';
import type { RequestSetup } from '../../../protocol/chat.ts';
import { asText } from '../../../protocol/text.ts';
import { measuredInput } from './request.ts';

export interface CompactionPlan {
  /** How many of the oldest turns go. A turn holds its calls and their results, so these are never parted. */
  turns: number;
  clip: number | undefined;
  /** Whether the request fits with this summary, and the summary keeps to its share. */
  fits(summary: string): boolean;
  summaryTokens: number;
}

const MAX_SUMMARY_TOKENS = 2000;
/** With less than this for a summary, a step that is dropped whole leaves no useful trace. */
const MIN_SUMMARY_TOKENS = 80;
const MIN_CLIP_CHARS = 100;

/** The lowest index below `length` that passes the test, or `length`. All indexes above one that passes must pass. */
export function binarySearch(length: number, passes: (index: number) => boolean): number {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

function longestResultChars(turns: readonly Turn[]): number {
  const results = turns.flatMap((turn) => ('results' in turn ? turn.results : []));
  return Math.max(0, ...results.map(({ data, error_message }) => asText(data).length + (error_message?.length ?? 0)));
}

/** The latest step, with the instructions after it, is what the model must act on. */
function latestStepIndex(turns: readonly Turn[]): number {
  const index = turns.findLastIndex((turn) => 'action' in turn);
  return Math.max(0, index);
}

/** A result of this many characters takes a little over half of the free tokens. */
const maxClipChars = (free: number) => Math.min(free * 2, BOUNDS.toolResultChars);

/** Compaction is also due when a narrow clip, which one crowded step needed, would cut a later step's results. */
export function needsCompaction({ turns, clip }: Conversation, { total, history }: Size, room: number): boolean {
  if (total > room) return true;
  if (clip === undefined || clip >= maxClipChars(room - total + history) / 2) return false;
  const latest = latestStepIndex(turns);
  return latest > 0 && longestResultChars(turns.slice(latest)) > clip;
}

/** Gives the size of the smallest request if even that is over `room`. */
export function planCompaction(conversation: Conversation, setup: RequestSetup, room: number): CompactionPlan | Size {
  const { turns } = conversation;
  const sizeFrom = (start: number, clip: number | undefined, summary?: string) =>
    measuredInput({ ...conversation, turns: turns.slice(start), clip, summary }, setup).size;
  const bare = sizeFrom(turns.length, undefined);
  const free = room - bare.total;
  if (free < 0) return bare;
  const summaryTokens = Math.min(MAX_SUMMARY_TOKENS, Math.floor(free / 4));
  const plan = (start: number, clip: number | undefined): CompactionPlan => {
    const fits = (summary: string) => sizeFrom(turns.length, clip, summary).history <= summaryTokens;
    return { turns: start, clip, fits, summaryTokens };
  };

  const latest = latestStepIndex(turns);
  const wide = conversation.clip === undefined ? undefined : maxClipChars(free);
  if (sizeFrom(latest, wide).history <= free - summaryTokens) {
    const firstKept = binarySearch(latest, (start) => sizeFrom(start, wide).history <= free * 0.4);
    return plan(firstKept, wide);
  }

  let clip = Math.min(maxClipChars(free), longestResultChars(turns.slice(latest)));
  for (; clip >= MIN_CLIP_CHARS; clip = Math.floor(clip * 0.8)) {
    if (sizeFrom(latest, clip).history <= free / 2) return plan(latest, clip);
  }
  const smallest = sizeFrom(latest, MIN_CLIP_CHARS);
  if (smallest.history <= free - summaryTokens) return plan(latest, MIN_CLIP_CHARS);
  const restFits = sizeFrom(latest + 1, wide).history <= free - summaryTokens;
  return restFits && summaryTokens >= MIN_SUMMARY_TOKENS ? plan(latest + 1, wide) : smallest;
}
