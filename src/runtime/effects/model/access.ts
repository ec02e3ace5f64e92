/** Connects to each model of a loop with its API key, and limits the concurrent calls to each endpoint. */

import pLimit, { type LimitFunction } from 'p-limit';
import { openHttpClient } from '../../common/http.ts';
import type { Loop, ModelConfig } from '../../config/loop.ts';
import { PROVIDERS } from '../../config/providers.ts';
import { apiOf } from './apis/apis.ts';
import type { DirectAccess } from './client.ts';
import type { Completion, Send } from './endpoint/completion.ts';
import { dialectOf } from './endpoint/dialects.ts';
import { headersFor } from './endpoint/headers.ts';
import { type Endpoint, httpSender } from './endpoint/http.ts';
import { functionSender } from './function-model.ts';

const DEFAULT_TIMEOUT_MS = 10 * 60_000;

const apiKeyOf = ({ env }: Loop, { apiKeyEnv }: ModelConfig) => env[apiKeyEnv]?.trim() || undefined;
export const endpointOf = ({ call, baseUrl }: ModelConfig) => call ?? baseUrl.replace(/\/+$/, '');

/** Why the model cannot be asked at all, and what to do about it. A server of the user's own may need no key. */
export function whyModelIsUnusable(loop: Loop, alias: string, config: ModelConfig): string | undefined {
  const { call, model, provider, baseUrl, apiKeyEnv, keyOptional = apiKeyEnv === 'OPENAI_API_KEY' } = config;
  if (call) return undefined;
  if (!model) return `Model "${alias}" has no name. Set LOOP_MODEL, or models.${alias}.model in the loop file.`;
  if (provider && baseUrl === '') {
    return `Model "${alias}" has no address. Set ${PROVIDERS[provider].baseUrlEnv}, or models.${alias}.base_url in the loop file.`;
  }
  if (!/^https?:\/\//i.test(baseUrl) || !URL.canParse(baseUrl)) {
    return `The base_url of model "${alias}" is not an http or https URL. Write it like http://localhost:8080/v1.`;
  }
  const key = apiKeyOf(loop, config);
  if (key === undefined && (dialectOf(config).hosted || !keyOptional)) {
    return `Model "${alias}" has no key. Set ${apiKeyEnv} in the environment, or in a .env file beside the loop file.`;
  }
  return /[^ -~]/.test(key ?? '') ? `${apiKeyEnv} holds a character that no key has. Copy the key again.` : undefined;
}

/** A call that is stopped while it waits for its turn ends at once, and is never sent. */
function withConcurrencyLimit(send: Send, limit: LimitFunction): Send {
  return (request, options) =>
    new Promise<Completion>((resolve, reject) => {
      const leave = () => resolve({ cause: 'aborted', text: 'the call was stopped' });
      options.signal.addEventListener('abort', leave, { once: true });
      limit(async () => {
        options.signal.removeEventListener('abort', leave);
        if (options.signal.aborted) leave();
        else resolve(await send(request, options));
      }).catch(reject);
    });
}

export function openConnections(loop: Loop) {
  const limits = new Map<unknown, LimitFunction>();
  const http = openHttpClient(loop.env);

  for (const config of loop.models.values()) {
    const known = limits.get(endpointOf(config))?.concurrency ?? Number.POSITIVE_INFINITY;
    const wanted = config.maxConcurrency ?? Number.POSITIVE_INFINITY;
    if (wanted < known) limits.set(endpointOf(config), pLimit(wanted));
  }

  function endpointFor(config: ModelConfig): Endpoint {
    const { baseUrl, timeoutMs = DEFAULT_TIMEOUT_MS } = config;
    const key = apiKeyOf(loop, config);
    return { baseUrl, key, headers: headersFor(loop.env, config, key), fetch: http.fetch, timeoutMs };
  }

  function endpointSender(config: ModelConfig): Send {
    const endpoint = endpointFor(config);
    const api = apiOf(config);
    let sender: Promise<Send> | undefined;
    return async (request, options) => {
      sender ??= api.loadSdk().then((openSdk) => httpSender(openSdk, api, endpoint));
      return (await sender)(request, options);
    };
  }

  function limited(config: ModelConfig, send: Send): Send {
    const limit = limits.get(endpointOf(config));
    return limit ? withConcurrencyLimit(send, limit) : send;
  }

  return {
    sender: (config: ModelConfig): Send =>
      limited(config, config.call ? functionSender(config.call, config.timeoutMs) : endpointSender(config)),
    direct: (config: ModelConfig): DirectAccess => ({
      ...endpointFor(config),
      limited: (send) => limited(config, send),
    }),
    close: http.close,
  };
}
