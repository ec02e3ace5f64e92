/**
 * An agent's only way to its model: an HTTP server that takes a stand-in key, and meters each call. A call waits here
 * until `admit` is told what is left of the budget, so none is made while the journal is behind.
 */
import { randomBytes } from 'node:crypto';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { tokensIn } from '../../../../actors/prompts/tokens.ts';
import { BOUNDS } from '../../../../protocol/bounds.ts';
import { isObject, nestsDeeperThan, parseJson } from '../../../../protocol/json.ts';
import type { ModelRequest } from '../../../../protocol/message.ts';
import type { Failure } from '../../../../protocol/steps.ts';
import type { Usage } from '../../../../protocol/usage.ts';
import { describeCallError } from '../../model/failure.ts';
import { costOf, usageOf } from '../../model/usage.ts';
import { type Exchange, NO_LISTENER, type Relayed, relay, sendError, type Upstream } from './relay.ts';
import { forModel, mostOutputTokens, routeOf, whyRefused } from './requests.ts';

export interface Allowance {
  steps: number;
  tokens: number;
  cost: number;
}

export interface MeteredCall {
  usage: Partial<Usage>;
  failure?: Pick<Failure, 'kind' | 'reason' | 'retry_after_ms'>;
  finish(): void;
}

interface Call extends Exchange {
  request: ModelRequest;
  inputTokens: number;
  /** The most that it is expected to spend. */
  reserved: Allowance;
}

const PARTS = ['steps', 'tokens', 'cost'] as const;
const MAX_REQUEST_BYTES = 32 * 2 ** 20;
const MAX_CONNECTIONS = 64;
/** Agents try again by themselves, some without end. After this many failures in a row, the supervisor decides. */
const MAX_FAILURES = 3;
/** An image's bytes are not text, and would be estimated a hundred times too high. */
const ENCODED_DATA = /[\w+/]{2000,}/g;

async function readBody(incoming: IncomingMessage): Promise<string | undefined> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of incoming) {
    bytes += chunk.length;
    if (bytes <= MAX_REQUEST_BYTES) chunks.push(chunk);
  }
  return bytes > MAX_REQUEST_BYTES ? undefined : String(Buffer.concat(chunks));
}

export class Gateway {
  readonly key = `sk-loopwright-${randomBytes(16).toString('hex')}`;
  readonly server: Server = createServer({ requestTimeout: 0 });
  /** The calls that have ended, and are not yet on record. */
  readonly metered: MeteredCall[] = [];
  /** Whether a call was refused because the budget is spent. */
  hasRefused = false;
  /** Why the latest call failed, if it did. */
  failure: MeteredCall['failure'];
  #failures = 0;
  #waiting: Call[] = [];
  readonly #running = new Map<Call, Promise<void>>();
  readonly #closed = new AbortController();

  constructor(
    readonly upstream: Upstream,
    private readonly onChange: () => void,
  ) {
    this.server.maxConnections = MAX_CONNECTIONS;
    this.server.on(
      'request',
      (incoming, response) => void this.#receive(incoming, response).catch(() => response.destroy()),
    );
  }

  get isBusy(): boolean {
    return this.#running.size > 0;
  }

  get hasGivenUp(): boolean {
    return this.#failures >= MAX_FAILURES;
  }

  /** Starts the waiting calls that the budget covers beside those under way. With none left, it refuses them. */
  admit(left: Allowance): void {
    const covers = (calls: Call[]) =>
      PARTS.every((part) => calls.reduce((rest, { reserved }) => rest - reserved[part], left[part]) > 0);
    this.#waiting = this.#waiting.filter((call) => {
      if (call.signal.aborted) return false;
      if (!covers([])) {
        this.hasRefused = true;
        sendError(call.response, 402, 'billing_error', "The task's budget is spent.");
      } else if (covers([...this.#running.keys()])) this.#running.set(call, this.#run(call));
      else return true;
      return false;
    });
  }

  /** Calls under way are cut, and join `metered`. */
  async close(): Promise<void> {
    this.#closed.abort();
    this.server.close();
    this.server.closeAllConnections();
    await Promise.all(this.#running.values());
  }

  async #receive(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method, url, headers } = incoming;
    const { config, redactor } = this.upstream;
    const refuse = (status: number, why: string, type = 'invalid_request_error') =>
      sendError(response, status, type, `Loopwright's gateway refused the request: ${why}.`);
    const hangUp = new AbortController();
    response.on('close', () => hangUp.abort());
    if (headers.authorization !== `Bearer ${this.key}` && headers['x-api-key'] !== this.key)
      return refuse(401, "it lacks this assignment's key", 'authentication_error');
    const route = routeOf(method, url);
    if (!route) return refuse(404, 'only calls to the model are passed on', 'not_found_error');
    const text = await readBody(incoming);
    if (text === undefined) return refuse(413, `it is over ${MAX_REQUEST_BYTES / 2 ** 20} MB`, 'request_too_large');
    const given = parseJson(text);
    if (!isObject(given) || nestsDeeperThan(given, BOUNDS.nesting))
      return refuse(400, `it is not a JSON object of at most ${BOUNDS.nesting} levels`);
    const problem = whyRefused(given);
    if (problem) return refuse(400, problem);

    const request = forModel(redactor.value(given), route, config.model);
    const body = JSON.stringify(request);
    const exchange = { route, headers, body, response, signal: AbortSignal.any([hangUp.signal, this.#closed.signal]) };
    if (route.isFree) return (await relay(this.upstream, exchange)).finish();
    const [input, output] = [
      tokensIn(body.replace(ENCODED_DATA, (data) => data.slice(0, 5000))),
      mostOutputTokens(request),
    ];
    const cost = config.price ? costOf({ input, output, cached: 0, written: 0 }, config.price) : 0;
    this.#waiting.push({
      ...exchange,
      request,
      inputTokens: input,
      reserved: { steps: 1, tokens: input + output, cost },
    });
    this.onChange();
  }

  async #run(call: Call): Promise<void> {
    const { alias, config, access, redactor } = this.upstream;
    let relayed: Relayed | undefined;
    const send = access.limited(async () => {
      relayed = await relay(this.upstream, call);
      return relayed.completion;
    }, call.inputTokens);
    await send(call.request, { signal: call.signal, listener: NO_LISTENER });
    this.#running.delete(call);
    if (relayed) {
      const { completion, finish } = relayed;
      const failure = 'cause' in completion ? describeCallError(completion, alias, config, redactor) : undefined;
      this.metered.push({ usage: usageOf(completion, call.inputTokens, config.price), failure, finish });
      if (!call.signal.aborted) {
        this.failure = failure;
        this.#failures = failure ? this.#failures + 1 : 0;
      }
    }
    this.onChange();
  }
}
