/** Reads the messages and the tools' names out of a request of any API, for display. */
import type { ModelRequest } from '../../../../protocol/message.ts';
import { asText } from '../../../../protocol/text.ts';

type Fields = Record<string, unknown>;

const isFields = (value: unknown): value is Fields => typeof value === 'object' && value !== null;
const listOf = (value: unknown) => (Array.isArray(value) ? value.filter(isFields) : []);

/** A message, a block or a list of them. One that has no text, such as an image, shows as its type. */
function textOf(value: unknown): string {
  if (Array.isArray(value)) return value.map(textOf).filter(Boolean).join('\n');
  if (!isFields(value)) return asText(value ?? '');
  const { type, name, text, thinking, content, output, summary, tool_calls } = value;
  if (name) return `${name} ${asText(value.arguments ?? value.input)}`;
  return textOf([text, thinking, content, output, summary, tool_calls, value.function]) || (type ? `(${type})` : '');
}

export function outlineOf({ system, instructions, messages, input, tools }: ModelRequest) {
  const apart = system ?? instructions;
  const items: Fields[] = [...(apart ? [{ role: 'system', content: apart }] : []), ...listOf(messages ?? input)];
  return {
    messages: items.map((item) => ({ role: asText(item.role ?? item.type), text: textOf(item) })),
    toolNames: listOf(tools).map((tool) => asText((isFields(tool.function) ? tool.function : tool).name)),
  };
}
