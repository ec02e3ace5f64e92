/** Validates and runs the calls of one assignment. Every tool call goes through here, whatever the kind of tool. */

import { BOUNDS } from '../../../protocol/bounds.ts';
import type { ToolSpec } from '../../../protocol/chat.ts';
import { nestsDeeperThan } from '../../../protocol/json.ts';
import { type Call, failed, type Observation } from '../../../protocol/steps.ts';
import { clip } from '../../../protocol/text.ts';
import { includesTool } from '../../../protocol/tool-names.ts';
import type { Redactor } from '../../common/secrets.ts';
import { nearest } from '../../common/spelling.ts';
import type { ApprovalRules } from '../../config/loop.ts';
import { validateArguments } from '../../config/parameters.ts';
import type { ResultCache } from './cache.ts';
import type { RegisteredTool } from './registered-tool.ts';
import { describeThrown, sanitizeMessage, sanitizeResult } from './result.ts';
import { timeLimitFor } from './time-limit.ts';
import type { CallContext, CallOutcome } from './tool.ts';

type Observed = Omit<Observation, 'call'> & Pick<CallOutcome, 'lost'>;
type ObservedResult = Omit<Observed, 'tool' | 'duration_ms'>;

/** The tools of one assignment: those that its pinned role lists, none of which may exceed the local role's. */
export interface ToolSet {
  specs: ToolSpec[];
  /** Normalises and checks the arguments, and classes the call. Never rejects: a bad call gets `error`. */
  validate(tool: string, args: unknown): Promise<Call>;
  /**
   * Runs a validated call. Never rejects: a throw, a timeout or an abort is an error observation. The result is plain,
   * well-formed JSON within the size limit, and has `tree` if the call changed the task's files.
   */
  run(call: Call, context: CallContext, defaultTimeoutMs: number): Promise<Observed>;
}

export interface ToolSetServices {
  approvals: ApprovalRules;
  cache: ResultCache;
  redactor: Redactor;
}

function unknownToolMessage(name: string, known: string[]): string {
  const shown = clip(name, 100);
  if (known.length === 0) return `There is no tool "${shown}", nor any other.`;
  const near = nearest(shown, known);
  return `There is no tool "${shown}".${near ? ` Did you mean "${near}"?` : ''} The tools are: ${known.join(', ')}.`;
}

const badArgumentsMessage = (tool: string, problem: string) => `Bad arguments for ${tool}: ${problem}`;

/** Whether a person must approve a call. Where two rules disagree, the one that requires approval wins. */
async function needsApproval(entry: RegisteredTool, args: unknown, approvals: ApprovalRules): Promise<boolean> {
  if (includesTool(approvals.require, entry.name)) return true;
  if (entry.needsApproval === undefined) return entry.approvalByDefault && !includesTool(approvals.allow, entry.name);
  if (typeof entry.needsApproval === 'boolean') return entry.needsApproval;
  try {
    return Boolean(await entry.needsApproval(args));
  } catch {
    return true;
  }
}

export function createToolSet(entries: RegisteredTool[], { approvals, cache, redactor }: ToolSetServices): ToolSet {
  const byName = new Map(entries.map((entry) => [entry.name, entry]));
  const invalidCall = (tool: string, args: unknown, reason: string): Call => ({
    tool,
    args: nestsDeeperThan(args, BOUNDS.nesting) ? null : (args ?? null),
    error: sanitizeMessage(reason, redactor),
  });

  async function validate(tool: string, given: unknown): Promise<Call> {
    const entry = byName.get(tool);
    if (!entry) return invalidCall(tool, given, unknownToolMessage(tool, [...byName.keys()]));
    const read = await validateArguments(entry.parameters, given);
    if ('problem' in read) return invalidCall(tool, read.args, badArgumentsMessage(tool, read.problem));
    const call: Call = { tool, args: read.args, effect: entry.effect };
    if (await needsApproval(entry, read.value, approvals)) call.needs_approval = true;
    if (entry.polls) call.polls = true;
    return call;
  }

  async function execute(
    { tool, args, error }: Call,
    context: CallContext,
    defaultTimeoutMs: number,
  ): Promise<ObservedResult> {
    const entry = byName.get(tool);
    if (error !== undefined || !entry) return failed(error ?? unknownToolMessage(tool, [...byName.keys()]));
    const known = cache.get(entry, args, context);
    if (known) return { ...known, cached: true };
    // The call may come from a journal, and the tool may have changed since it was validated.
    const parsed = await entry.parameters.parse(args);
    if ('problem' in parsed) return sanitizeResult(failed(badArgumentsMessage(tool, parsed.problem)), redactor);
    const limit = timeLimitFor(entry, entry.timeoutMs(defaultTimeoutMs), context.signal);
    const outcome = await entry.run(parsed.value, context, limit);
    const seen: ObservedResult = sanitizeResult(outcome, redactor);
    // Pruning may delete an image, so a result that has one is not cached.
    if (outcome.images) seen.images = outcome.images.map((image) => ({ ...image, name: redactor.text(image.name) }));
    else cache.set(entry, args, context, seen);
    if (outcome.tree !== undefined) seen.tree = outcome.tree;
    if (outcome.timed_out) seen.timed_out = true;
    if (outcome.lost) seen.lost = true;
    return seen;
  }

  return {
    specs: entries.map(({ name, description, parameters }) => ({
      name,
      description: redactor.text(description),
      parameters: redactor.value(parameters.schema),
    })),
    validate: (tool, args) =>
      validate(tool, args).catch((error) => invalidCall(tool, args, badArgumentsMessage(tool, describeThrown(error)))),
    async run(call, context, defaultTimeoutMs) {
      const started = performance.now();
      const seen = await execute(call, context, defaultTimeoutMs).catch((error) =>
        sanitizeResult(failed(describeThrown(error)), redactor),
      );
      return { tool: call.tool, ...seen, duration_ms: Math.round(performance.now() - started) };
    },
  };
}
