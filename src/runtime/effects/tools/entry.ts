/** The one form in which the registry holds a tool, and how users' and built-in tools are put into it. */

import { parseDuration } from '../../../protocol/duration.ts';
import { isObject } from '../../../protocol/json.ts';
import { type Effect, failed, type ToolResult } from '../../../protocol/steps.ts';
import { BUILT_IN_TOOLS } from '../../../protocol/tool-names.ts';
import type { LocalRole } from '../../config/loop.ts';
import { type ArgumentSchema, toArgumentSchema } from '../../config/parameters.ts';
import type { Tool, ToolContext } from '../../config/tool.ts';
import { exclusively } from '../workspace/lock.ts';
import { asResult } from './result.ts';
import { keepChanges } from './task-files.ts';
import type { BuiltIn, CallSite, Outcome } from './tool.ts';

/** What a result can depend on beside the arguments. */
type Fact = 'tree' | 'input' | 'taskId';

/** Runs work under the call's time limit and cancellation. `interrupted`: one of those ended it. Never rejects. */
export type Limit = (
  work: (signal: AbortSignal) => Promise<ToolResult>,
  options?: { windDown: boolean },
) => Promise<Outcome & { interrupted?: true }>;

export interface Entry {
  name: string;
  description: string;
  parameters: ArgumentSchema;
  effect: Effect;
  /** Whether a call needs approval when neither the loop nor the tool says. */
  gated: boolean;
  needsApproval?: Tool['needsApproval'];
  polls?: boolean;
  timeoutMs(byDefault: number): number;
  /** Without `ms`, a result stays good for as long as its facts do. */
  cache?: { ms?: number; facts: ReadonlySet<Fact> };
  run(args: unknown, site: CallSite, limit: Limit): Promise<Outcome>;
}

/** Records which parts of the context the tool reads, so that only those go into its cache key. */
function watchedContext(
  site: CallSite,
  signal: AbortSignal,
  folder: string | undefined,
  saw: (fact: Fact) => void,
): ToolContext {
  return {
    signal,
    idempotencyKey: site.idempotencyKey,
    get taskId() {
      saw('taskId');
      return site.taskId;
    },
    get input() {
      saw('input');
      return site.input;
    },
    get workspace() {
      saw('tree');
      return folder;
    },
  };
}

export function userEntry(tool: Tool): Entry {
  const effect = tool.effect ?? 'external';
  const cacheMs = effect === 'read' ? parseDuration(tool.cache ?? '') : undefined;
  const timeoutMs = parseDuration(tool.timeout ?? '');
  const facts = new Set<Fact>();
  return {
    name: tool.name,
    description: tool.description,
    parameters: toArgumentSchema(tool.parameters),
    effect,
    gated: effect !== 'read',
    needsApproval: typeof tool.needsApproval === 'function' ? tool.needsApproval.bind(tool) : tool.needsApproval,
    polls: tool.polls,
    timeoutMs: (byDefault) => timeoutMs ?? byDefault,
    cache: cacheMs ? { ms: cacheMs, facts } : undefined,
    async run(args, site, limit) {
      const checkout = site.tree === undefined ? undefined : await site.files();
      const outcome = await limit(async (signal) => {
        const context = watchedContext(site, signal, checkout?.folder, (fact) => facts.add(fact));
        return asResult(await tool.run(args, context));
      });
      if (!checkout || !facts.has('tree')) return outcome;
      return exclusively(checkout, () =>
        keepChanges(checkout, site, outcome, effect !== 'read' && !outcome.interrupted),
      );
    },
  };
}

export function builtInEntry(name: string, tool: BuiltIn, role: LocalRole): Entry {
  const files = BUILT_IN_TOOLS.get(name)?.files;
  return {
    name,
    description: tool.description,
    parameters: toArgumentSchema(tool.parameters),
    effect: typeof tool.effect === 'function' ? tool.effect(role) : tool.effect,
    gated: false,
    timeoutMs: (byDefault) => Math.min(tool.timeoutMs ?? byDefault, byDefault),
    cache: files === 'read' ? { facts: new Set(['tree']) } : undefined,
    async run(args, site, limit) {
      const work = async (signal: AbortSignal) =>
        tool.run?.(args, { ...site, signal }) ?? failed(`${name} is served by the supervisor, and cannot run here.`);
      if (!files) return limit(work);
      const checkout = await site.files();
      return exclusively(checkout, async () => {
        const outcome = await limit(work, { windDown: files !== 'read' });
        if (files === 'read') return outcome;
        const paths = isObject(args) && typeof args.path === 'string' ? [args.path] : undefined;
        const halfDone = outcome.interrupted || (paths && outcome.status === 'error');
        return keepChanges(checkout, site, outcome, files === 'write' && !halfDone, paths);
      });
    },
  };
}
