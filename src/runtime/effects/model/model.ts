/** One model of a loop: asks it, learns its endpoint's dialect, and turns each reply into an action or a failure. */

import type { Logger } from 'pino';
import type { ModelInput, Size } from '../../../actors/prompts/input.ts';
import { memo } from '../../../actors/prompts/memo.ts';
import { namesOf } from '../../../actors/prompts/names.ts';
import { hasObjectRoot, plainSchema } from '../../../actors/prompts/schema.ts';
import { wireOf } from '../../../actors/prompts/wire.ts';
import { BOUNDS } from '../../../protocol/bounds.ts';
import type { RequestSetup, ToolSpec } from '../../../protocol/chat.ts';
import type { Body } from '../../../protocol/envelope.ts';
import { extend } from '../../../protocol/extend.ts';
import { isSameJson, nestsDeeperThan } from '../../../protocol/json.ts';
import type { RecordedReply } from '../../../protocol/message.ts';
import type { Failure } from '../../../protocol/steps.ts';
import { asText, byteLength, clip } from '../../../protocol/text.ts';
import type { Redactor } from '../../common/secrets.ts';
import type { ModelConfig } from '../../config/loop.ts';
import { imagesIn } from './apis/api.ts';
import type { Prompt } from './client.ts';
import { classifyError, classifyFinish, contextWindowInError } from './endpoint/classify.ts';
import type { CallError, Completion, Reply, Send, StreamListener } from './endpoint/completion.ts';
import { type Dialect, type DialectFix, dialectOf, findDialectFix, withChange } from './endpoint/dialects.ts';
import { describeCallError } from './failure.ts';
import { loadImages } from './images.ts';
import { type ParsedAction, parseAction } from './reply/action.ts';
import { TOO_DEEP } from './reply/answer.ts';
import { AnswerStream } from './reply/answer-stream.ts';
import { redactParts, redactReply } from './reply/redact.ts';
import { splitThinking } from './reply/thinking.ts';
import { measuredInput, renderRequest } from './request.ts';
import { tokensUsed, usageOf } from './usage.ts';
import { windowAfterOverflow } from './window.ts';
import { maxOutputTokens, wireFor } from './wire.ts';

export type Log = Pick<Logger, 'debug' | 'warn'>;

export interface PreparedRequest {
  setup: RequestSetup;
  input: ModelInput;
}

/** The last request of a call, and what came of it. */
interface Exchange extends PreparedRequest {
  prefix: string | undefined;
  completion: Completion;
  /** How many requests it took. */
  calls: number;
  /** How long they waited for the model's rate. */
  waitedMs: number;
}

type ReadReply = ParsedAction & { raw: Reply['message']; reply?: RecordedReply };

type CallFailure = Pick<Failure, 'kind' | 'reason' | 'retry_after_ms' | 'window'>;

/** Each rejection corrects one setting of the dialect, and an endpoint may need a few corrections. */
const MAX_DIALECT_RETRIES = 4;
const SECRET_IN_CALL_PROBLEM =
  'The arguments of a call hold a secret, such as a key or a password, so none of its calls was run. Do the work without writing the secret out.';
const FINISH_DESCRIPTIONS = {
  refused: 'refused to answer',
  overflow: 'found the request too long',
  transient: 'stopped short',
};

export class Model {
  #dialect: Dialect;
  #setupFor: (tools: ToolSpec[]) => RequestSetup;
  /** The `params` that hold a secret. They are sent, and the journal's setup has them redacted. */
  readonly #secretParams: Record<string, unknown>;
  #warnedOfTruncation = false;

  constructor(
    readonly alias: string,
    readonly config: ModelConfig,
    private readonly send: Send,
    private readonly redactor: Redactor,
    private readonly log: Log,
  ) {
    this.#dialect = dialectOf(config);
    this.#setupFor = this.#memoizeSetups(this.#dialect);
    const { fields = {} } = wireFor(config, this.#dialect);
    const secret = Object.entries(fields).filter(([, value]) => !Object.is(redactor.value(value), value));
    this.#secretParams = Object.fromEntries(secret);
  }

  #memoizeSetups(dialect: Dialect) {
    const { mode, contextTokens = 0 } = this.config;
    const { api, provider, ...settings } = wireFor(this.config, dialect);
    const wire = { ...(api && { api }), ...(provider && { provider }), ...this.redactor.value(settings) };
    return memo((tools: ToolSpec[]): RequestSetup => {
      const needsRoots = mode === 'tools' && !tools.every(({ parameters }) => hasObjectRoot(plainSchema(parameters)));
      return {
        model: this.alias,
        mode,
        tools,
        wire: needsRoots ? { ...wire, object_roots: true } : wire,
        context_tokens: contextTokens,
      };
    });
  }

  prepare({ conversation, tools }: Prompt, setupFor = this.#setupFor): PreparedRequest {
    const setup = setupFor(tools);
    return { setup, input: measuredInput(conversation, setup) };
  }

  async ask(prompt: Prompt, first = this.prepare(prompt)): Promise<Body<'action' | 'failure'>> {
    const started = performance.now();
    const stream = new AnswerStream(prompt, this.config.mode, this.redactor);
    const exchange = await this.#sendAdaptingDialect(prompt, first, stream);
    const { setup, input, completion, calls, waitedMs } = exchange;
    const usage = { ...usageOf(completion, input.size.total, this.config.price), model_calls: calls };
    const spent = { model: this.alias, usage, duration_ms: Math.round(performance.now() - started - waitedMs) };
    const read =
      'cause' in completion
        ? this.#describeFailure(completion, input.size)
        : this.#readReply(completion, prompt, exchange);
    const isStreamed = this.config.stream || wireOf(setup).fields?.stream;
    stream.end(isStreamed && !('kind' in read) ? read : undefined);
    if ('kind' in read) return { type: 'failure', payload: { ...read, setup, ...spent } };
    return { type: 'action', payload: extend(read, { setup, ...spent }) };
  }

  async #sendAdaptingDialect(prompt: Prompt, first: PreparedRequest, listener: StreamListener): Promise<Exchange> {
    const images = first.input.messages.flatMap(imagesIn);
    const imageData = images.length > 0 ? await loadImages(images, prompt) : undefined;
    const tried: DialectFix[] = [];
    let waitedMs = 0;
    for (let prepared = first; ; ) {
      const askedAt = performance.now();
      const coming = prompt.takeTurn?.(this.alias, prepared.input.size.total);
      const turn = coming && (await coming);
      waitedMs += performance.now() - askedAt;
      const { request, prefix } = renderRequest(prepared.input, prepared.setup, imageData);
      const completion = await this.send({ ...request, ...this.#secretParams }, { signal: prompt.signal, listener });
      turn?.settle(tokensUsed(completion, prepared.input.size.total));
      const mayAdapt =
        'cause' in completion && !this.config.call && classifyError(completion, this.config).kind !== 'overflow';
      const fix =
        mayAdapt && tried.length < MAX_DIALECT_RETRIES ? findDialectFix(completion, wireOf(prepared.setup)) : undefined;
      if (!fix || tried.includes(fix)) return { prefix, completion, calls: tried.length + 1, waitedMs, ...prepared };
      tried.push(fix);
      this.log.debug({ model: this.alias, change: fix.change }, 'the endpoint refused a request; rewording it');
      if (!fix.once) {
        this.#dialect = withChange(this.#dialect, fix.change);
        this.#setupFor = this.#memoizeSetups(this.#dialect);
      }
      const dialect = tried.reduce((sum, { change }) => withChange(sum, change), this.#dialect);
      prepared = this.prepare(prompt, this.#memoizeSetups(dialect));
    }
  }

  #describeFailure(error: CallError, size: Size): CallFailure {
    const failure = describeCallError(error, this.alias, this.config, this.redactor);
    if (failure.kind !== 'overflow') return failure;
    return { ...failure, window: windowAfterOverflow(size, this.config, contextWindowInError(error)) };
  }

  #readReply(reply: Reply, { conversation }: Prompt, exchange: Exchange): CallFailure | ReadReply {
    const { message } = reply;
    const { redactor } = this;
    const { setup, input } = exchange;
    const discarded = (problem: string): ReadReply => {
      const raw = { content: clip(redactor.text(message.content ?? ''), BOUNDS.errorChars) };
      return { action: 'invalid', problem, thought: splitThinking(raw).thinking, raw };
    };
    const unfit = whyUnstorable(reply);
    if (unfit) return discarded(unfit);
    const tools = setup.tools.map(({ name }) => namesOf(setup.tools).onWire(name));
    const raw = redactReply(message, tools, redactor);
    const recorded = { raw, ...recordParts(reply, exchange, tools, redactor) };
    const withThinking = (given: Reply['message']) =>
      reply.thinking ? { ...given, reasoning: redactor.text(reply.thinking) } : given;
    const rejected = (problem: string): ReadReply => ({
      action: 'invalid',
      problem,
      thought: splitThinking(withThinking(raw)).thinking,
      ...recorded,
    });
    const ending = classifyFinish(reply);
    const cap = maxOutputTokens(this.config);
    this.#warnIfPromptTruncated(reply.usage?.input ?? 0, input.size);
    switch (ending) {
      case 'complete': {
        const reading = { conversation, mayBeCut: cap !== undefined && (reply.usage?.output ?? 0) >= cap };
        const meant = parseAction(withThinking(message), setup, reading);
        if (meant.action === 'call_tool' && meant.calls.some(({ args }) => !Object.is(redactor.value(args), args)))
          return discarded(SECRET_IN_CALL_PROBLEM);
        return extend(isSameJson(raw, message) ? meant : parseAction(withThinking(raw), setup, reading), recorded);
      }
      case 'malformed':
        return rejected('Its function call was malformed. Make the call again, with valid JSON arguments.');
      case 'cut':
        return rejected(
          `It was cut off at the output limit (${cap ? `max_tokens is ${cap}` : "the endpoint's own max_tokens"}), so none of it was used. Reply more briefly, or work in smaller steps. (To allow longer replies, raise models.${this.alias}.params.max_tokens.)`,
        );
      default: {
        const why = clip(asText(raw.refusal || `finish_reason "${reply.finish}"`), 1000);
        return {
          kind: ending,
          reason: `Model "${this.alias}" ${FINISH_DESCRIPTIONS[ending]}: ${why}`,
          ...(ending === 'overflow' && { window: windowAfterOverflow(input.size, this.config, undefined) }),
        };
      }
    }
  }

  /** Ollama answers a prompt that is too long by dropping most of it, and says nothing. */
  #warnIfPromptTruncated(counted: number, { total }: Size): void {
    if (this.#warnedOfTruncation || this.config.call || counted === 0 || total < 3000 || counted > total / 2.5) return;
    this.#warnedOfTruncation = true;
    this.log.warn(
      { model: this.alias, counted, estimated: total },
      `the endpoint counted far fewer tokens than it was sent, so it may be cutting the prompt: raise its context window, or set models.${this.alias}.context_tokens to it`,
    );
  }
}

function recordParts({ parts }: Reply, { setup, prefix }: Exchange, tools: string[], redactor: Redactor) {
  const { api, model = '', drops_reasoning } = wireOf(setup);
  if (!api || !parts) return undefined;
  const reply: RecordedReply = {
    api,
    model,
    parts: redactParts(parts, tools, redactor),
    ...(prefix && { prefix }),
    ...(drops_reasoning && { resets_reasoning: true }),
  };
  return { reply };
}

function whyUnstorable({ message, parts }: Reply): string | undefined {
  if ([message, parts].some((value) => nestsDeeperThan(value, BOUNDS.nesting))) return TOO_DEEP;
  const texts = [message.content, ...(message.tool_calls ?? []).map((call) => call.function.arguments)];
  const bytes = texts.reduce<number>((sum, text) => sum + byteLength(asText(text)), 0);
  return bytes > BOUNDS.answerBytes ? `It is longer than ${BOUNDS.answerBytes} bytes.` : undefined;
}
