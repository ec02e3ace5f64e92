/** Opens a loop's model client, which picks the model, keeps the request inside its context window and sends it. */
import type { Body } from '../../../protocol/envelope.ts';
import type { Failure } from '../../../protocol/steps.ts';
import { clip, messageOf } from '../../../protocol/text.ts';
import { redactor } from '../../common/secrets.ts';
import type { Loop } from '../../config/loop.ts';
import { openConnections, whyModelIsUnusable } from './access.ts';
import type { ModelClient, Prompt } from './client.ts';
import { needsCompaction, planCompaction } from './compact.ts';
import { NO_IMAGES_ADVICE } from './endpoint/classify.ts';
import { type Log, Model } from './model.ts';
import { summarise } from './summary.ts';
import { explainOversizedRequest, maxRequestTokens } from './window.ts';

/** A failure that came before any call. */
function earlyFailure(model: string, kind: Failure['kind'], reason: string): Body<'failure'> {
  return { type: 'failure', payload: { kind, reason, model, duration_ms: 0 } };
}

/** Concurrency limits and learned dialects are kept per client, so open one for a loop and share it. */
export function openModelClient(loop: Loop, { log }: { log: Log }): ModelClient {
  const access = openConnections(loop);
  const secrets = redactor(loop.secrets);
  const models = new Map<string, Model>();

  function getModel(alias: string): Model | Body<'failure'> {
    const known = models.get(alias);
    if (known) return known;
    const config = loop.models.get(alias);
    if (!config) {
      return earlyFailure(alias, 'mismatch', `This process's loop file has no model "${alias}". Add it under models.`);
    }
    const obstacle = whyModelIsUnusable(loop, alias, config);
    if (obstacle) return earlyFailure(alias, 'unavailable', obstacle);
    const model = new Model(alias, config, access.sender(config), secrets, log);
    models.set(alias, model);
    return model;
  }

  async function compact(prompt: Prompt, model: Model, room: number): Promise<Body<'summary' | 'failure'>> {
    const { alias, config } = model;
    const plan = planCompaction(prompt.conversation, model.prepare(prompt).setup, room);
    if ('total' in plan) return earlyFailure(alias, 'too_large', explainOversizedRequest(alias, config, plan, room));
    const summariser = loop.summariser === undefined ? undefined : getModel(loop.summariser);
    return {
      type: 'summary',
      payload: await summarise(prompt, plan, summariser instanceof Model ? summariser : undefined),
    };
  }

  return {
    async think(prompt) {
      try {
        if (prompt.signal.aborted) return earlyFailure(prompt.model, 'transient', 'The call was stopped.');
        const model = getModel(prompt.model);
        if (!(model instanceof Model)) return model;
        const [image] = prompt.conversation.images ?? [];
        if (image && model.config.images === false) {
          const reason = `Model "${prompt.model}" (${model.config.model}) cannot take images, and "${image.name}" is attached. ${NO_IMAGES_ADVICE} If it can, set models.${prompt.model}.images: true.`;
          return earlyFailure(prompt.model, 'unavailable', reason);
        }
        const prepared = model.prepare(prompt);
        const room = maxRequestTokens(model.config, prompt.window);
        if (needsCompaction(prompt.conversation, prepared.input.size, room)) return await compact(prompt, model, room);
        return await model.ask(prompt, prepared);
      } catch (error) {
        const why = clip(secrets.text(messageOf(error)), 1000);
        return earlyFailure(prompt.model, 'error', `Model "${prompt.model}" could not be asked: ${why}`);
      }
    },
    direct: access.direct,
    close: access.close,
  };
}
