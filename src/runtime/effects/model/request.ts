/** The exact request of a step. It depends on nothing but its arguments, so any step's can be rebuilt from the journal. */
import type { Conversation } from '../../../actors/prompts/conversation.ts';
import { inputOf, type ModelInput } from '../../../actors/prompts/input.ts';
import { MESSAGE_TOKENS, tokensIn } from '../../../actors/prompts/tokens.ts';
import { wireOf } from '../../../actors/prompts/wire.ts';
import type { RequestSetup } from '../../../protocol/chat.ts';
import type { ModelRequest } from '../../../protocol/message.ts';
import { type ImageData, imageReference } from './apis/api.ts';
import { apiOf } from './apis/apis.ts';

/** What the model is shown, and its estimated size on the setup's API. */
export function measuredInput(conversation: Conversation, setup: RequestSetup): ModelInput {
  const wire = wireOf(setup);
  return inputOf(conversation, setup, (message) =>
    apiOf(wire)
      .items(message, { wire, imageData: imageReference })
      .reduce((sum, item) => sum + tokensIn(JSON.stringify(item)), MESSAGE_TOKENS),
  );
}

export function renderRequest(
  input: ModelInput,
  setup: RequestSetup,
  imageData: ImageData = imageReference,
): { request: ModelRequest; prefix: string | undefined } {
  const wire = wireOf(setup);
  const { body, prefix } = apiOf(wire).request(input, { wire, imageData });
  const settings = Object.entries(wire.fields ?? {}).filter(([field]) => !(field in body));
  const request: ModelRequest = { model: wire.model ?? setup.model, ...body, ...Object.fromEntries(settings) };
  for (const field of wire.omits ?? []) delete request[field];
  return { request, prefix };
}

/** Each image is a reference to its hash. Successive requests share their messages: read them, and change none. */
export function requestOf(conversation: Conversation, setup: RequestSetup): ModelRequest {
  return renderRequest(measuredInput(conversation, setup), setup).request;
}
