/** Estimates tokens without a tokeniser, erring high: 3.5 ASCII characters a token, and one a Chinese character. */
import type { Image } from '../../protocol/image.ts';
import type { UserPart } from '../../protocol/message.ts';
import { byteLength } from '../../protocol/text.ts';

/** What a chat template adds around each message. */
export const MESSAGE_TOKENS = 8;

export function tokensIn(text: string): number {
  return Math.ceil(text.length / 3.5 + (byteLength(text) - text.length) * 0.36);
}

const PIXELS_PER_TOKEN = 750;
/** Providers scale a large image down, and charge a little for even the smallest. */
const IMAGE_TOKENS = { least: 85, most: 4800 };

const imageTokens = ({ width, height }: Image) =>
  Math.min(IMAGE_TOKENS.least + Math.ceil((width * height) / PIXELS_PER_TOKEN), IMAGE_TOKENS.most);

export function userTokens(parts: readonly UserPart[]): number {
  let sum = 0;
  for (const part of parts) {
    sum += part.type === 'image' ? imageTokens(part.image) : tokensIn(part.text) + MESSAGE_TOKENS;
    if (part.type === 'tool_result') for (const image of part.images) sum += imageTokens(image);
  }
  return sum;
}
