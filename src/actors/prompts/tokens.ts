/** Estimates tokens without a tokeniser, erring high: 3.5 ASCII characters a token, and one a Chinese character. */
import { byteLength } from '../../protocol/text.ts';

/** What a chat template adds around each message. */
export const MESSAGE_TOKENS = 8;

export function tokensIn(text: string): number {
  return Math.ceil(text.length / 3.5 + (byteLength(text) - text.length) * 0.36);
}
