/** Connects to each model of a loop with its API key, and limits the concurrent calls to each endpoint. */
import pLimit, { type LimitFunction } from 'p-limit';
import type { Loop, ModelConfig } from '../../../config/loop.ts';
import type { Completion, Send } from './completion.ts';
import { dialectOf } from './dialects.ts';
import { functionSender } from './function.ts';
import type { Connection } from './http.ts';

const DEFAULT_TIMEOUT_MS = 10 * 60_000;

const apiKeyOf = ({ env }: Loop, { apiKeyEnv }: ModelConfig) => env[apiKeyEnv]?.trim() || undefined;
export const endpointOf = ({ call, baseUrl }: ModelConfig) => call ?? baseUrl.replace(/\/+$/, '');

/** Why the model cannot be asked at all, and what to do about it. A server of the user's own may need no key. */
export function whyModelIsUnusable(loop: Loop, alias: string, config: ModelConfig): string | undefined {
  const { call, model, baseUrl, apiKeyEnv } = config;
  if (call) return undefined;
  if (!model) return `Model "${alias}" has no name. Set LOOP_MODEL, or models.${alias}.model in the loop file.`;
  if (!/^https?:\/\//i.test(baseUrl) || !URL.canParse(baseUrl)) {
    return `The base_url of model "${alias}" is not an http or https URL. Write it like http://localhost:8080/v1.`;
  }
  const key = apiKeyOf(loop, config);
  if (key === undefined && (dialectOf(config).hosted || apiKeyEnv !== 'OPENAI_API_KEY')) {
    return `Model "${alias}" has no key. Set ${apiKeyEnv} in the environment, or in a .env file beside the loop file.`;
  }
  return /[^ -~]/.test(key ?? '') ? `${apiKeyEnv} holds a character that no key has. Copy the key again.` : undefined;
}

/** A call that is stopped while it waits for its turn ends at once, and is never sent. */
function withConcurrencyLimit(send: Send, limit: LimitFunction): Send {
  return (request, options) =>
    new Promise<Completion>((resolve) => {
      const leave = () => resolve({ cause: 'aborted', text: 'the call was stopped' });
      options.signal.addEventListener('abort', leave, { once: true });
      limit(async () => {
        options.signal.removeEventListener('abort', leave);
        if (options.signal.aborted) leave();
        else resolve(await send(request, options));
      });
    });
}

export function openConnections(loop: Loop) {
  const limits = new Map<unknown, LimitFunction>();
  const connections: Promise<Connection>[] = [];

  for (const config of loop.models.values()) {
    const known = limits.get(endpointOf(config))?.concurrency ?? Number.POSITIVE_INFINITY;
    const wanted = config.maxConcurrency ?? Number.POSITIVE_INFINITY;
    if (wanted < known) limits.set(endpointOf(config), pLimit(wanted));
  }

  function httpSender(config: ModelConfig): Send {
    const connection = import('./http.ts').then(({ connect }) =>
      connect(config.baseUrl, apiKeyOf(loop, config), config.timeoutMs ?? DEFAULT_TIMEOUT_MS),
    );
    connections.push(connection);
    return async (request, options) => (await connection).send(request, options);
  }

  return {
    sender(config: ModelConfig): Send {
      const send = config.call ? functionSender(config.call, config.timeoutMs) : httpSender(config);
      const limit = limits.get(endpointOf(config));
      return limit ? withConcurrencyLimit(send, limit) : send;
    },
    async close(): Promise<void> {
      await Promise.all(connections.splice(0).map(async (connection) => (await connection).close()));
    },
  };
}
