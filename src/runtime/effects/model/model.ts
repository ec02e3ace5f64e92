/** One model of a loop: asks it, learns its endpoint's dialect, and turns each reply into an action or a failure. */
import type { Logger } from 'pino';
import { memo } from '../../../actors/prompts/memo.ts';
import { namesOf } from '../../../actors/prompts/names.ts';
import { measuredRequest, type Size } from '../../../actors/prompts/request.ts';
import { wireOf } from '../../../actors/prompts/wire.ts';
import { BOUNDS } from '../../../protocol/bounds.ts';
import type { ChatRequest, RequestSetup, ToolSpec } from '../../../protocol/chat.ts';
import type { Body } from '../../../protocol/envelope.ts';
import { isSameJson, nestsDeeperThan } from '../../../protocol/json.ts';
import type { Failure } from '../../../protocol/steps.ts';
import { asText, byteLength, clip } from '../../../protocol/text.ts';
import type { Redactor } from '../../common/secrets.ts';
import type { ModelConfig } from '../../config/loop.ts';
import type { Prompt } from './client.ts';
import { classifyError, classifyFinish, contextWindowInError } from './endpoint/classify.ts';
import type { CallError, Completion, Reply, Send } from './endpoint/completion.ts';
import { type Dialect, dialectOf, findDialectFix, maxOutputTokens, wireFor } from './endpoint/dialects.ts';
import { type ParsedAction, parseAction } from './reply/action.ts';
import { TOO_DEEP } from './reply/answer.ts';
import { redactReply, redactStream } from './reply/redact.ts';
import { splitThinking } from './reply/thinking.ts';
import { reportedTokens, usageOf } from './usage.ts';
import { windowAfterOverflow } from './window.ts';

export type Log = Pick<Logger, 'debug' | 'warn'>;

export interface PreparedRequest {
  setup: RequestSetup;
  request: ChatRequest;
  size: Size;
}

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
    this.#setupFor = this.#memoizeSetups();
    const secret = Object.entries(config.params).filter(([, value]) => !Object.is(redactor.value(value), value));
    this.#secretParams = Object.fromEntries(secret);
  }

  #memoizeSetups() {
    const wire = this.redactor.value(wireFor(this.config, this.#dialect));
    return memo(
      (tools: ToolSpec[]): RequestSetup => ({
        model: this.alias,
        mode: this.config.mode,
        tools,
        wire,
        context_tokens: this.config.contextTokens ?? 0,
      }),
    );
  }

  draft({ conversation, tools }: Prompt): PreparedRequest {
    const setup = this.#setupFor(tools);
    return { setup, ...measuredRequest(conversation, setup) };
  }

  async ask(prompt: Prompt, first = this.draft(prompt)): Promise<Body<'action' | 'failure'>> {
    const started = performance.now();
    const { draft, completion, calls } = await this.#sendAdaptingDialect(prompt, first);
    const usage = { ...usageOf(completion, draft.size.total, this.config.price), model_calls: calls };
    const spent = { model: this.alias, usage, duration_ms: Math.round(performance.now() - started) };
    const read =
      'cause' in completion ? this.#describeFailure(completion, draft) : this.#parseReply(completion, prompt, draft);
    if ('kind' in read) return { type: 'failure', payload: { ...read, setup: draft.setup, ...spent } };
    return { type: 'action', payload: { ...read, setup: draft.setup, ...spent } };
  }

  async #sendAdaptingDialect(
    prompt: Prompt,
    first: PreparedRequest,
  ): Promise<{ draft: PreparedRequest; completion: Completion; calls: number }> {
    const tried: Dialect[] = [];
    for (let draft = first; ; draft = this.draft(prompt)) {
      const stream = redactStream(this.redactor, prompt.onText);
      const options = { signal: prompt.signal, onText: stream.write };
      const completion = await this.send({ ...draft.request, ...this.#secretParams }, options);
      if (!('cause' in completion)) stream.end();
      const mayAdapt =
        'cause' in completion && !this.config.call && classifyError(completion, this.config).kind !== 'overflow';
      const fix =
        mayAdapt && tried.length < MAX_DIALECT_RETRIES ? findDialectFix(completion, wireOf(draft.setup)) : undefined;
      if (!fix || tried.includes(fix)) return { draft, completion, calls: tried.length + 1 };
      tried.push(fix);
      this.#dialect = { ...this.#dialect, ...fix };
      this.#setupFor = this.#memoizeSetups();
      this.log.debug({ model: this.alias, dialect: this.#dialect }, 'the endpoint refused a request; rewording it');
    }
  }

  #describeFailure(error: CallError, { size }: PreparedRequest): CallFailure {
    const { alias, config } = this;
    const { kind, advice = '' } = classifyError(error, config);
    const words = clip(this.redactor.text(error.text).toWellFormed(), 1000).replace(/\.$/, '');
    const where = config.call ? '' : ` (${config.model} at ${new URL(config.baseUrl).host})`;
    const what =
      error.cause === 'unreachable' ? 'could not be reached' : `failed${error.status ? ` with ${error.status}` : ''}`;
    const todo = advice.replace('<alias>', () => alias).replace('<key>', () => config.apiKeyEnv);
    return {
      kind,
      reason: this.redactor.text(`Model "${alias}"${where} ${what}: ${words}. ${todo}`.trim()),
      ...(error.retryAfterMs !== undefined && { retry_after_ms: error.retryAfterMs }),
      ...(kind === 'overflow' && { window: windowAfterOverflow(size, config, contextWindowInError(error)) }),
    };
  }

  #parseReply(
    reply: Reply,
    { conversation }: Prompt,
    { setup, size }: PreparedRequest,
  ): CallFailure | (ParsedAction & { raw: Reply['message'] }) {
    const { message } = reply;
    const { redactor } = this;
    const rejected = (problem: string, raw: Reply['message']) =>
      ({ action: 'invalid', problem, thought: splitThinking(raw).thinking, raw }) as const;
    const discarded = (problem: string) =>
      rejected(problem, { content: clip(redactor.text(message.content ?? ''), BOUNDS.errorChars) });
    const unfit = whyUnstorable(message);
    if (unfit) return discarded(unfit);
    const tools = setup.tools.map(({ name }) => namesOf(setup.tools).onWire(name));
    const raw = redactReply(message, tools, redactor);
    const ending = classifyFinish(reply);
    const cap = maxOutputTokens(this.config);
    const { input, output } = reportedTokens(reply);
    this.#warnIfPromptTruncated(input, size);
    switch (ending) {
      case 'complete': {
        const reading = { conversation, mayBeCut: cap !== undefined && output >= cap };
        const meant = parseAction(message, setup, reading);
        if (meant.action === 'call_tool' && meant.calls.some(({ args }) => !Object.is(redactor.value(args), args)))
          return discarded(SECRET_IN_CALL_PROBLEM);
        return { ...(isSameJson(raw, message) ? meant : parseAction(raw, setup, reading)), raw };
      }
      case 'malformed':
        return rejected('Its function call was malformed. Make the call again, with valid JSON arguments.', raw);
      case 'cut':
        return rejected(
          `It was cut off at the output limit (${cap ? `max_tokens is ${cap}` : "the endpoint's own max_tokens"}), so none of it was used. Reply more briefly, or work in smaller steps. (To allow longer replies, raise models.${this.alias}.params.max_tokens.)`,
          raw,
        );
      default: {
        const why = clip(asText(raw.refusal || `finish_reason "${reply.finish}"`), 1000);
        return {
          kind: ending,
          reason: `Model "${this.alias}" ${FINISH_DESCRIPTIONS[ending]}: ${why}`,
          ...(ending === 'overflow' && { window: windowAfterOverflow(size, this.config, undefined) }),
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

function whyUnstorable(message: Reply['message']): string | undefined {
  if (nestsDeeperThan(message, BOUNDS.nesting)) return TOO_DEEP;
  const texts = [message.content, ...(message.tool_calls ?? []).map((call) => call.function.arguments)];
  const bytes = texts.reduce<number>((sum, text) => sum + byteLength(asText(text)), 0);
  return bytes > BOUNDS.answerBytes ? `It is longer than ${BOUNDS.answerBytes} bytes.` : undefined;
}
