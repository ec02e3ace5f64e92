/** Puts an agent's stream of updates together into whole steps: a message, a plan, a tool call with its result. */

import type { SessionUpdate, ToolCallContent, ToolCallUpdate } from '@agentclientprotocol/sdk';
import { z } from 'zod';
import type { ToolKind } from '../../../../protocol/activity.ts';
import { isObject } from '../../../../protocol/json.ts';
import { failed, succeeded, type ToolResult } from '../../../../protocol/steps.ts';
import { asText } from '../../../../protocol/text.ts';

export interface AgentCall {
  kind: ToolKind;
  /** Its title and its input. */
  args: Record<string, unknown>;
}

export type Step =
  | { kind: 'message' | 'thought'; text: string }
  | { kind: 'plan'; entries: { content: string; status: string }[] }
  | { kind: 'call'; call: AgentCall; result: ToolResult; durationMs: number; timedOut?: true };

type OpenCall = ToolCallUpdate & { since: number; printed: string };

/** Of a command's streamed output, the end is kept. */
const PRINTED_CHARS = 50_000;
const Chunk = z.object({ data: z.string() }).optional().catch(undefined);
/** Codex, for one, sends a command's output only in these extensions of the protocol. */
const Streamed = z.object({ terminal_output: Chunk, terminal_output_delta: Chunk }).catch({});

/** The updates that make steps. Agents send many others, and later ones may send kinds that the SDK does not know. */
export const STEP_UPDATES: unknown[] = [
  'agent_message_chunk',
  'agent_thought_chunk',
  'plan',
  'tool_call',
  'tool_call_update',
];

function textOf(item: ToolCallContent): string[] {
  if (item.type === 'diff') return [`Changed ${item.path}`];
  return item.type === 'content' && item.content.type === 'text' ? [item.content.text] : [];
}

function describe({ kind, title, rawInput, locations, content }: ToolCallUpdate): AgentCall {
  const diffs = content?.filter(({ type }) => type === 'diff');
  const paths = locations?.map(({ path }) => path);
  const input = rawInput ?? { ...(paths?.length && { paths }), ...(diffs?.length && { diffs }) };
  const fields = isObject(input) && !('title' in input) ? input : { input };
  return { kind: kind ?? 'other', args: { title, ...fields } };
}

export class Updates {
  readonly #open = new Map<string, OpenCall>();
  #said: { kind: 'message' | 'thought'; text: string } | undefined;
  #messageId: string | null | undefined;
  #lastMessage = '';

  constructor(private readonly onStep: (step: Step) => void) {}

  take(update: SessionUpdate): void {
    const { sessionUpdate: type } = update;
    if (type === 'agent_message_chunk' || type === 'agent_thought_chunk') {
      const kind = type === 'agent_message_chunk' ? 'message' : 'thought';
      if (this.#said?.kind !== kind || update.messageId !== this.#messageId) this.flush();
      this.#messageId = update.messageId;
      this.#said = {
        kind,
        text: (this.#said?.text ?? '') + (update.content.type === 'text' ? update.content.text : ''),
      };
    } else if (type === 'plan') {
      this.flush();
      this.onStep({ kind: 'plan', entries: update.entries.map(({ content, status }) => ({ content, status })) });
    } else if (type === 'tool_call' || (type === 'tool_call_update' && this.#open.has(update.toolCallId))) {
      const call = this.#merge(update);
      if (call.status !== 'completed' && call.status !== 'failed') return;
      const output = call.content?.flatMap(textOf).join('\n') || call.printed || (call.rawOutput ?? null);
      this.#end(call, call.status === 'failed' ? failed(asText(output ?? 'The call failed.')) : succeeded(output));
    }
  }

  /** The call that a permission request is about, with what earlier updates said of it. */
  callOf(update: ToolCallUpdate): AgentCall {
    return describe(this.#merge(update));
  }

  /** Ends the latest call that has begun, as timed out. Says whether there was one. */
  timeOut(message: string): boolean {
    const call = [...this.#open.values()].at(-1);
    if (call) this.#end(call, failed(message), true);
    return call !== undefined;
  }

  flush(): void {
    const said = this.#said;
    this.#said = undefined;
    if (!said?.text.trim()) return;
    if (said.kind === 'message') this.#lastMessage = said.text;
    this.onStep(said);
  }

  /** Its last message, once its turn is over. */
  answer(): string {
    if (this.#said?.kind !== 'message') this.flush();
    return (this.#said?.text.trim() || this.#lastMessage).trim();
  }

  #merge(update: ToolCallUpdate): OpenCall {
    const known = this.#open.get(update.toolCallId);
    if (!known) this.flush();
    const given = Object.entries(update).filter(([, value]) => value !== null && value !== undefined);
    const { terminal_output: piece, terminal_output_delta: delta = piece } = Streamed.parse(update._meta);
    const printed = ((known?.printed ?? '') + (delta?.data ?? '')).slice(-PRINTED_CHARS);
    const call = { since: Date.now(), ...known, ...Object.fromEntries(given), toolCallId: update.toolCallId, printed };
    this.#open.set(update.toolCallId, call);
    return call;
  }

  #end(call: OpenCall, result: ToolResult, timedOut?: true): void {
    this.#open.delete(call.toolCallId);
    this.onStep({ kind: 'call', call: describe(call), result, durationMs: Date.now() - call.since, timedOut });
  }
}
