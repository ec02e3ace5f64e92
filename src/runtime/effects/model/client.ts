/** The interface through which the host asks a model for its next action. */
import type { Conversation } from '../../../actors/prompts/conversation.ts';
import type { ToolSpec } from '../../../protocol/chat.ts';
import type { Body } from '../../../protocol/envelope.ts';
import type { ModelConfig } from '../../config/loop.ts';
import type { Send } from './endpoint/completion.ts';
import type { Endpoint } from './endpoint/http.ts';

/** An endpoint, for a caller that writes its own requests. */
export interface DirectAccess extends Endpoint {
  /** Holds the calls to the limits that all roles share. */
  limited(send: Send, estimatedTokens: number): Send;
}

/** Leave to send one request within a model's rate. */
export interface Turn {
  /** Tells the rate how many tokens the call really used. */
  settle(tokens: number): void;
}

export interface Prompt {
  /** The alias in `models`. */
  model: string;
  conversation: Conversation;
  /** The role's own tools. */
  tools: ToolSpec[];
  /** From the last `overflow` failure: the request's estimate must be under this. */
  window: number | undefined;
  signal: AbortSignal;
  /** Receives the answer as it is streamed. */
  onText(text: string): void;
  /** What `onText` was given so far is not the answer after all. */
  onRestart?(): void;
  /** Waits until the model's rate allows a request. Undefined if it has none. Rejects if the signal aborts. */
  takeTurn?(alias: string, estimatedTokens: number): Promise<Turn> | undefined;
  /** Gives an image's bytes by their hash. */
  getBlob?(hash: string): Promise<Uint8Array | undefined>;
}

export interface ModelClient {
  /**
   * Asks the model once, or gives the `summary` that must be journaled before the request fits. Never rejects.
   * An action always has `setup`. A call's `args` are decoded but not checked against its tool; a final answer is
   * checked against its schema.
   */
  think(prompt: Prompt): Promise<Body<'action' | 'summary' | 'failure'>>;
  direct(config: ModelConfig): DirectAccess;
  close(): Promise<void>;
}
