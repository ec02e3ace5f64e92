/** Defines what a built-in tool is, and the context that every tool call is given. */

import type { z } from 'zod';
import type { Effect, ToolResult } from '../../../protocol/steps.ts';
import type { LocalRole, Loop } from '../../config/loop.ts';
import type { ToolContext } from '../../config/tool.ts';
import type { Checkout } from '../workspace/workspace.ts';

/** The loop, role, files and task that a tool call runs against. */
export interface CallContext extends Omit<ToolContext, 'workspace'> {
  loop: Loop;
  /** What this process's loop file lets the role do. */
  role: LocalRole;
  /** The tree of the task's files before the call, if the loop has a workspace. */
  tree: string | undefined;
  /** The assignment's private folder, made at the first call. Rejects if the loop has no workspace. */
  files(): Promise<Checkout>;
  /** Puts an image's bytes on the bus, and gives their hash. */
  storeContent(bytes: Uint8Array): Promise<string>;
  /** What the runtime knows of the task. */
  task: {
    /** With no key, the keys and their versions. */
    readBlackboard(key: string | undefined, isPrivate: boolean): Promise<unknown>;
    state(): Promise<unknown>;
    trace(filter: {
      assignment_id?: string;
      role?: string;
      type?: string;
      text?: string;
      limit: number;
    }): Promise<unknown>;
    digest(): Promise<string>;
    recall(query: string, limit: number): Promise<unknown>;
  };
}

/** The code of a built-in tool. Its name and traits are in `protocol/tool-names.ts`. */
export interface BuiltInTool<Args = unknown> {
  /** Says when to use it, and when not to. */
  description: string;
  parameters: z.ZodType<Args>;
  effect: Effect | ((role: LocalRole) => Effect);
  /** A shorter limit than the loop's `tool_timeout`. */
  timeoutMs?: number;
  /** Absent for the tools that the supervisor serves. A throw becomes an error observation. */
  run?(args: Args, context: CallContext): Promise<ToolResult>;
}

/** Only infers the type of `run`'s arguments from `parameters`. */
export const defineBuiltIn = <Args>(tool: BuiltInTool<Args>): BuiltInTool => tool;

/** `lost`: the connection to an `external` tool broke in mid-call, so nobody knows whether it had its effect. */
export type CallOutcome = ToolResult & { tree?: string; timed_out?: true; lost?: true };
