/** An agent's working memory: all that a model request is made from, beside the tools and the endpoint's settings. */

import type { Image } from '../../protocol/image.ts';
import type { JsonSchema } from '../../protocol/json-schema.ts';
import type { Prompts } from '../../protocol/prompts.ts';
import type { Action, ToolResult } from '../../protocol/steps.ts';

export type Turn =
  /** `results` has one entry per call of a `call_tool` action, in order. Other actions have none. */
  | { step: number; action: Action; results: readonly ToolResult[] }
  /** The supervisor's or the user's word to the agent. */
  | { instruction: string };

export interface Conversation {
  /** Who the role is and how it works. How to reply is added to it, by mode. */
  system: string;
  /** The first user message: goal, input and context, with outside text fenced. It is never dropped. */
  brief: string;
  /** Attached to the task. They follow the brief, in the same message. */
  images?: readonly Image[];
  /** Stands for the turns that compaction dropped. */
  summary: string | undefined;
  /** Tool results are shown cut to this many characters. */
  clip: number | undefined;
  turns: readonly Turn[];
  /** `text`, a schema, or `dispatch` for an orchestrator, whose turn ends by that tool and not by `final_answer`. */
  answer: 'text' | 'dispatch' | JsonSchema;
  /** The roles to which it may hand off. */
  handoff: readonly string[];
  /** The built-in text of a past step. Without it, today's is used. */
  prompts?: Prompts;
}

/** One question, to be answered in text. */
export function plainConversation(system: string, brief: string): Conversation {
  return { system, brief, summary: undefined, clip: undefined, turns: [], answer: 'text', handoff: [] };
}
