/** Marks outside text as data in a prompt, so that it cannot pass for instructions or close its own fence. */
import type { Prompts } from '../../protocol/prompts.ts';
import { asText, unicodeEscape } from '../../protocol/text.ts';
import { promptGroup } from './group.ts';
import { memo } from './memo.ts';

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it neutralises
const CONTROLS = /[\u0000-\u0008\u000b\u000c\u000e-\u001f\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g;

export const FENCE_PROMPTS = promptGroup('fence', { tag: 'untrusted_data' });

/** The start of the fence's own tag, or of a chat template's special token. */
const openersOf = memo(({ tag }: { tag: string }) => new RegExp(String.raw`<(?=\s*/?\s*${tag}|\|[a-z_]+\|>)`, 'gi'));

export function fence(label: string, value: unknown, prompts?: Prompts): string {
  const texts = FENCE_PROMPTS.from(prompts);
  const text = asText(value).toWellFormed().replace(CONTROLS, unicodeEscape).replace(openersOf(texts), '&lt;');
  return `<${texts.tag} source=${JSON.stringify(label.replace(/[<>]/g, ''))}>\n${text}\n</${texts.tag}>`;
}
