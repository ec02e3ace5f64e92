/** Parts what a model thought from what it said, wherever its endpoint puts the thinking. */
import type { AssistantMessage } from '../../../../protocol/chat.ts';
import { spansIn } from './find-json.ts';

const OPENS = /^\s*<(think|thinking|thought|reasoning)>/;
/** The template may have written the opening tag. A tag in quotes is only mentioned. */
const CLOSES = /(?<![`'"])<\/think>/;

function split(content: string): [thinking: string, said: string] {
  const opened = OPENS.exec(content);
  if (opened) {
    const [thinking = '', ...said] = content.slice(opened[0].length).split(`</${opened[1]}>`);
    return [thinking, said.join(`</${opened[1]}>`)];
  }
  const at = content.search(CLOSES);
  const isText =
    at < 0 ||
    content.lastIndexOf('<think>', at) >= 0 ||
    spansIn(content).some(({ start, end, ending }) => ending === 'closed' && start < at && at < end);
  return isText ? ['', content] : [content.slice(0, at), content.slice(at + '</think>'.length)];
}

export function wordsOf({ content, reasoning_content, reasoning }: AssistantMessage) {
  const [leaked, said] = split(content ?? '');
  const thinking = [reasoning_content, reasoning, leaked].find((text) => typeof text === 'string' && text.trim());
  return { thinking: typeof thinking === 'string' ? thinking.trim() : '', said: said.trim() };
}
