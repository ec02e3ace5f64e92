/** A user's tool, as they write it. */
import type { z } from 'zod';
import type { JsonSchema } from '../../protocol/json-schema.ts';
import type { Effect } from '../../protocol/steps.ts';

export interface ToolContext {
  signal: AbortSignal;
  /** The same when this call runs again after a crash. */
  idempotencyKey: string;
  taskId: string;
  input: unknown;
  /** The `context` that the task was submitted with. No model sees it, unless the tool returns it. */
  taskContext?: unknown;
  /** The folder of the task's files, if the loop has a workspace. */
  workspace: string | undefined;
}

export interface Tool<Args = unknown> {
  name: string;
  description: string;
  parameters?: z.ZodType<Args> | JsonSchema;
  /** `external` by default: such a tool is never run again on a guess. */
  effect?: Effect;
  needsApproval?: boolean | { decide(args: Args): boolean | Promise<boolean> }['decide'];
  timeout?: string;
  /** How long a `read` tool's result is reused. */
  cache?: string;
  /** Repeated identical calls of this tool do not count as the agent being stuck. */
  polls?: boolean;
  run(args: Args, context: ToolContext): unknown;
}
