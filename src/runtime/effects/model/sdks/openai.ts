/** OpenAI's SDK as the transport of Chat Completions and Responses. */
import OpenAI, { APIConnectionError, APIError } from 'openai';
import { Stream } from 'openai/core/streaming';
import { parseErrorBody } from '../endpoint/completion.ts';
import type { OpenSdk, SdkOptions } from '../endpoint/http.ts';

class Client extends OpenAI {
  constructor({ key, headers, ...options }: SdkOptions) {
    super({ ...options, apiKey: key ?? 'none', adminAPIKey: null, organization: null, project: null });
    // Set afterwards, since the SDK adds OPENAI_CUSTOM_HEADERS whichever provider it is pointed at.
    this._options.defaultHeaders = { ...(!key && { authorization: null }), ...headers };
  }

  /** The stock error keeps only the body's `error` field, which several endpoints do not have. */
  protected override makeStatusError(status: number, body: object, text: string | undefined, headers: Headers) {
    return new APIError(status, { error: parseErrorBody(body ?? text, status).text }, text, headers);
  }
}

export const openSdk: OpenSdk = (options) => {
  const client = new Client(options);
  return {
    post: (path, body, signal) => client.post(path, { body, signal }).asResponse(),
    events: (response) => Stream.fromSSEResponse(response, new AbortController(), client),
    isUnreachable: (error) => error instanceof APIConnectionError,
    refusalOf: (error) => (error instanceof APIError ? error : undefined),
  };
};
