/** One turn of an agent, as the client of the Agent Client Protocol: open or load a conversation, prompt, and listen. */
import {
  type ClientConnection,
  type ContentBlock,
  client,
  methods,
  type NewSessionRequest,
  PROTOCOL_VERSION,
  RequestError,
  type RequestPermissionRequest,
  type RequestPermissionResponse,
  type StopReason,
} from '@agentclientprotocol/sdk';
import { asText, messageOf } from '../../../../protocol/text.ts';
import type { Transport } from './transport.ts';
import type { AgentCall, Updates } from './updates.ts';

export interface Prompt {
  text: string;
  images: { data: string; mimeType: string }[];
}

/** The agent's answer is not what the protocol allows. The message is the rest of a sentence about it. */
export class ProtocolFault extends Error {}

const STOP_REASONS: StopReason[] = ['end_turn', 'max_tokens', 'max_turn_requests', 'refusal', 'cancelled'];

export function describeRequestError(error: unknown): string {
  return error instanceof RequestError && error.data ? `${error.message} ${asText(error.data)}` : messageOf(error);
}

function choose({ options }: RequestPermissionRequest, isAllowed: boolean): RequestPermissionResponse {
  const kinds = isAllowed ? ['allow_once', 'allow_always'] : ['reject_once', 'reject_always'];
  const [option] = kinds.flatMap((wanted) => options.filter(({ kind }) => kind === wanted));
  return { outcome: option ? { outcome: 'selected', optionId: option.optionId } : { outcome: 'cancelled' } };
}

export class AgentClient {
  /** Set once the conversation is open. */
  sessionId: string | undefined;
  canLoad = false;
  readonly #connection: ClientConnection;
  #cancelRequests = () => {};
  #takesImages = false;
  /** Loading a conversation plays it back, and that is on record already. */
  #isPrompted = false;

  constructor(
    private readonly transport: Transport,
    updates: Updates,
    permits: (call: AgentCall) => Promise<boolean>,
  ) {
    const cancelled = new Promise<RequestPermissionResponse>((resolve) => {
      this.#cancelRequests = () => resolve({ outcome: { outcome: 'cancelled' } });
    });
    this.#connection = client({ name: 'loopwright' })
      .onNotification(methods.client.session.update, ({ params }) => {
        if (this.#isPrompted) updates.take(params.update);
      })
      .onRequest(methods.client.session.requestPermission, ({ params }) =>
        Promise.race([
          cancelled,
          permits(updates.callOf(params.toolCall)).then((isAllowed) => choose(params, isAllowed)),
        ]),
      )
      .connect(transport.stream);
  }

  /** Loads the earlier conversation if the agent can, and otherwise begins a new one. */
  async open(earlier: string | undefined): Promise<{ name: string | undefined; loaded: boolean }> {
    const { agent } = this.#connection;
    const place: NewSessionRequest = { cwd: await this.transport.folder, mcpServers: [] };
    const hello = await agent.request(methods.agent.initialize, {
      protocolVersion: PROTOCOL_VERSION,
      clientCapabilities: {},
    });
    if (hello?.protocolVersion !== PROTOCOL_VERSION)
      throw new ProtocolFault(
        `speaks version ${asText(hello?.protocolVersion)} of the protocol, and not ${PROTOCOL_VERSION}`,
      );
    const { agentCapabilities: can, agentInfo: info } = hello;
    this.#takesImages = can?.promptCapabilities?.image === true;
    this.canLoad = can?.loadSession === true;
    const load = (sessionId: string) =>
      agent.request(methods.agent.session.load, { ...place, sessionId }).then(
        () => sessionId,
        () => undefined,
      );
    const loaded = earlier !== undefined && this.canLoad ? await load(earlier) : undefined;
    const id = loaded ?? (await agent.request(methods.agent.session.new, place))?.sessionId;
    if (typeof id !== 'string') throw new ProtocolFault('broke the protocol, with a session that has no id');
    this.sessionId = id;
    return { name: info ? `${info.name} ${info.version}` : undefined, loaded: loaded !== undefined };
  }

  async prompt({ text, images }: Prompt): Promise<StopReason> {
    const pictures = this.#takesImages ? images.map((image): ContentBlock => ({ type: 'image', ...image })) : [];
    const prompt: ContentBlock[] = [{ type: 'text', text }, ...pictures];
    this.#isPrompted = true;
    const reply = await this.#connection.agent.request(methods.agent.session.prompt, {
      sessionId: this.sessionId ?? '',
      prompt,
    });
    if (STOP_REASONS.includes(reply?.stopReason)) return reply.stopReason;
    throw new ProtocolFault('broke the protocol, with a turn that ends for no known reason');
  }

  cancel(): void {
    const { sessionId } = this;
    if (sessionId !== undefined)
      this.#connection.agent.notify(methods.agent.session.cancel, { sessionId }).catch(() => {});
    this.#cancelRequests();
  }

  close(): void {
    this.#connection.close();
  }
}
