/** What an adapter for a model API provides, and the helpers that adapters share. */
import type { ModelInput } from '../../../../actors/prompts/input.ts';
import type { Wire } from '../../../../actors/prompts/wire.ts';
import type { Image } from '../../../../protocol/image.ts';
import type { AssistantPart, Message } from '../../../../protocol/message.ts';
import { shortHash } from '../../../common/hash.ts';
import type { Reply, ReplyReader } from '../endpoint/completion.ts';
import type { OpenSdk } from '../endpoint/http.ts';

export type Fields = Record<string, unknown>;

/** Gives what stands for an image's bytes: base64 at the call, and a reference in a request that is only shown. */
export type ImageData = (image: Image) => string;

export interface RenderContext {
  wire: Wire;
  imageData: ImageData;
}

export interface Api extends ReplyReader {
  /** The provider's name where no preset gives one. */
  vendor: string;
  /** After the `base_url`. */
  path: string;
  /** What a `base_url` looks like, for advice. */
  baseUrlHint: string;
  /** Imports the vendor's SDK, which only a process that calls this API pays for. */
  loadSdk(): Promise<OpenSdk>;
  /** The field for the output cap, where the API has only one. */
  capField?: string;
  /** The output cap when the user sets none, for an API that requires one. */
  defaultCap?(params: Fields, contextTokens: number | undefined): number;
  /** The request's settings, from the user's `params`. A null is not sent. */
  fields(params: Fields, stream: boolean): Fields;
  /** One message as items of the request. Pure. */
  items(message: Message, context: RenderContext): Fields[];
  /** The request without its model and settings. Pure. `prefix` is recorded with the reply. */
  request(input: ModelInput, context: RenderContext): { body: Fields; prefix?: string };
}

export const imageReference: ImageData = ({ hash }) => `<image ${hash}>`;

export const dataUrl = (image: Image, { imageData }: RenderContext) =>
  `data:${image.media_type};base64,${imageData(image)}`;

export function imagesIn(message: Message): Image[] {
  if (message.role === 'assistant') return [];
  return message.parts.flatMap((part) => {
    if (part.type === 'text') return [];
    return part.type === 'image' ? [part.image] : part.images;
  });
}

/** Renders each message once, since a message belongs to one wire. Images' bytes are not kept. */
export function cacheItems(render: Api['items']): Api['items'] {
  const known = new WeakMap<Message, Fields[]>();
  return (message, context) => {
    const found = known.get(message);
    if (found) return found;
    const items = render(message, context);
    if (imagesIn(message).length === 0) known.set(message, items);
    return items;
  };
}

/** One key for an assignment's requests, so that the provider sends them to the machine that has their prefix. */
export const cacheKeyField = ({ system, brief }: ModelInput, wire: Wire) =>
  wire.cache_key && { prompt_cache_key: shortHash([system, brief]) };

/** The text and the calls of a reply as a Chat Completions message, which is what actions are read from. */
export function chatMessageOf(parts: AssistantPart[]): Reply['message'] {
  const calls = parts
    .filter((part) => part.type === 'tool_call')
    .map(({ id, name, arguments: args }) => ({ id, type: 'function', function: { name, arguments: args } }));
  const content = parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
  return { role: 'assistant', content, ...(calls.length > 0 && { tool_calls: calls }) };
}
