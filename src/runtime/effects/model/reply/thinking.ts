/** Separates a model's reasoning from the text of its reply, wherever the endpoint puts the reasoning. */
import type { AssistantMessage } from '../../../../protocol/chat.ts';
import { findJsonSpans } from './find-json.ts';

const THINKING_OPEN_TAG = /^\s*<(think|thinking|thought|reasoning)>/;
/** The template may have written the opening tag. A tag in quotes is only mentioned. */
const THINKING_CLOSE_TAG = /(?<![`'"])<\/think>/;

function splitInlineThinking(content: string): [thinking: string, said: string] {
  const opened = THINKING_OPEN_TAG.exec(content);
  if (opened) {
    const [thinking = '', ...said] = content.slice(opened[0].length).split(`</${opened[1]}>`);
    return [thinking, said.join(`</${opened[1]}>`)];
  }
  const at = content.search(THINKING_CLOSE_TAG);
  const isText =
    at < 0 ||
    content.lastIndexOf('<think>', at) >= 0 ||
    findJsonSpans(content).some(({ start, end, ending }) => ending === 'closed' && start < at && at < end);
  return isText ? ['', content] : [content.slice(0, at), content.slice(at + '</think>'.length)];
}

export function splitThinking({ content, reasoning_content, reasoning }: AssistantMessage) {
  const [leaked, said] = splitInlineThinking(content ?? '');
  const thinking = [reasoning_content, reasoning, leaked].find((text) => typeof text === 'string' && text.trim());
  return { thinking: typeof thinking === 'string' ? thinking.trim() : '', said: said.trim() };
}

/** For text that is still coming: what stands after a leading block of reasoning. Empty while that block is open. */
export function afterLeadingThinking(text: string): string {
  return (THINKING_OPEN_TAG.test(text) ? splitInlineThinking(text)[1] : text).trimStart();
}
