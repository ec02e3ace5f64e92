/** Numbers and times as people read them. */
import { UNITS } from '../../protocol/duration.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import type { Usage } from '../../protocol/usage.ts';

export const count = new Intl.NumberFormat('en').format;
export const short = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 }).format;
const fourPlaces = new Intl.NumberFormat('en', { minimumFractionDigits: 4 }).format;
/** In the currency of the loop file's prices, whichever that is. What cost something never reads as zero. */
export const money = (cost: number): string => (cost > 0 && cost < 0.00005 ? '<0.0001' : fourPlaces(cost));

/** Only a lower bound if some role's model has no price, and undefined if none has one. */
export function taskCost({ usage, roles }: Pick<Outcome, 'usage' | 'roles'>): string | undefined {
  if (usage.cost === null) return undefined;
  const isPartlyPriced = Object.values(roles).some(({ model_calls, cost }) => model_calls > 0 && cost === null);
  return `${isPartlyPriced ? '≥ ' : ''}${money(usage.cost)}`;
}

export const plural = (value: number, noun: string): string => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;
export const tokensOf = ({ input_tokens, output_tokens }: Usage): number => input_tokens + output_tokens;

export function elapsed(ms: number, digits = 1): string {
  const [unit, size] = UNITS.find(([, size]) => ms >= size) ?? ['ms', 1];
  return `${Number((ms / size).toFixed(size === 1 ? 0 : digits))}${unit}`;
}

export function ago(timestamp: string): string {
  const ms = Date.now() - Date.parse(timestamp);
  return ms < 5000 ? 'just now' : `${elapsed(ms, 0)} ago`;
}

export const localTime = (timestamp: string): string => new Date(timestamp).toLocaleString();

export function tokensInAndOut({ input_tokens = 0, cached_tokens, output_tokens = 0 }: Partial<Usage> = {}): string {
  return `${count(input_tokens)} in${cached_tokens ? ` (${count(cached_tokens)} cached)` : ''}, ${count(output_tokens)} out`;
}
