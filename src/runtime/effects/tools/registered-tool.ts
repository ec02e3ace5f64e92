/** Adapts users' tools and built-in tools to the one form that the registry holds. */

import { parseDuration } from '../../../protocol/duration.ts';
import { isObject } from '../../../protocol/json.ts';
import { type Effect, failed, type ToolResult } from '../../../protocol/steps.ts';
import { BUILT_IN_TOOLS } from '../../../protocol/tool-names.ts';
import type { LocalRole } from '../../config/loop.ts';
import { type ArgumentSchema, toArgumentSchema } from '../../config/parameters.ts';
import type { Tool, ToolContext } from '../../config/tool.ts';
import { exclusively } from '../workspace/lock.ts';
import { toToolResult } from './result.ts';
import { commitOrRollback } from './task-files.ts';
import type { BuiltInTool, CallContext, CallOutcome } from './tool.ts';

/** The parts of the context that a cached result can depend on, beside the arguments. */
type CacheDependency = 'tree' | 'input' | 'taskId';

/** Runs work under the call's time limit and cancellation. `interrupted`: one of those ended it. Never rejects. */
export type TimeLimit = (
  work: (signal: AbortSignal) => Promise<ToolResult>,
  options?: { waitForStop: boolean },
) => Promise<CallOutcome & { interrupted?: true }>;

export interface RegisteredTool {
  name: string;
  description: string;
  parameters: ArgumentSchema;
  effect: Effect;
  /** Whether a call needs approval when neither the loop nor the tool says. */
  approvalByDefault: boolean;
  needsApproval?: Tool['needsApproval'];
  polls?: boolean;
  timeoutMs(byDefault: number): number;
  /** Without `ms`, a result is reused for as long as its dependencies are unchanged. */
  cache?: { ms?: number; dependencies: ReadonlySet<CacheDependency> };
  run(args: unknown, context: CallContext, limit: TimeLimit): Promise<CallOutcome>;
}

/** Records which parts of the context the tool reads, so that only those go into its cache key. */
function trackedContext(
  context: CallContext,
  signal: AbortSignal,
  folder: string | undefined,
  onRead: (dependency: CacheDependency) => void,
): ToolContext {
  return {
    signal,
    idempotencyKey: context.idempotencyKey,
    taskContext: structuredClone(context.taskContext),
    get taskId() {
      onRead('taskId');
      return context.taskId;
    },
    get input() {
      onRead('input');
      return context.input;
    },
    get workspace() {
      onRead('tree');
      return folder;
    },
  };
}

export function adaptUserTool(tool: Tool): RegisteredTool {
  const effect = tool.effect ?? 'external';
  const cacheMs = effect === 'read' ? parseDuration(tool.cache ?? '') : undefined;
  const timeoutMs = parseDuration(tool.timeout ?? '');
  const dependencies = new Set<CacheDependency>();
  return {
    name: tool.name,
    description: tool.description,
    parameters: toArgumentSchema(tool.parameters),
    effect,
    approvalByDefault: effect !== 'read',
    needsApproval: typeof tool.needsApproval === 'function' ? tool.needsApproval.bind(tool) : tool.needsApproval,
    polls: tool.polls,
    timeoutMs: (byDefault) => timeoutMs ?? byDefault,
    cache: cacheMs ? { ms: cacheMs, dependencies } : undefined,
    async run(args, context, limit) {
      const checkout = context.tree === undefined ? undefined : await context.files();
      const outcome = await limit(async (signal) => {
        const tracked = trackedContext(context, signal, checkout?.folder, (part) => dependencies.add(part));
        return toToolResult(await tool.run(args, tracked));
      });
      if (!checkout || !dependencies.has('tree')) return outcome;
      return exclusively(checkout, () =>
        commitOrRollback(checkout, context, outcome, effect !== 'read' && !outcome.interrupted),
      );
    },
  };
}

export function adaptBuiltInTool(name: string, tool: BuiltInTool, role: LocalRole): RegisteredTool {
  const { files, shell } = BUILT_IN_TOOLS.get(name) ?? {};
  return {
    name,
    description: tool.description,
    parameters: toArgumentSchema(tool.parameters),
    effect: typeof tool.effect === 'function' ? tool.effect(role) : tool.effect,
    approvalByDefault: false,
    timeoutMs: (byDefault) => Math.min(tool.timeoutMs ?? byDefault, byDefault),
    cache: files === 'read' ? { dependencies: new Set(['tree']) } : undefined,
    async run(args, context, limit) {
      const work = async (signal: AbortSignal) =>
        tool.run?.(args, { ...context, signal }) ?? failed(`${name} is served by the supervisor, and cannot run here.`);
      if (!files) return limit(work);
      const checkout = await context.files();
      return exclusively(checkout, async () => {
        // Installing dependencies does not count against the call's time. If it fails, the call says so.
        if (shell) await checkout.prepare({ env: context.loop.env, signal: context.signal }).catch(() => {});
        const outcome = await limit(work, { waitForStop: files !== 'read' });
        if (files === 'read') return outcome;
        const paths = isObject(args) && typeof args.path === 'string' ? [args.path] : undefined;
        const halfDone = outcome.interrupted || (paths && outcome.status === 'error');
        return commitOrRollback(checkout, context, outcome, files === 'write' && !halfDone, paths);
      });
    },
  };
}
