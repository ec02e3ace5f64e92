/**
 * The part of a loop that a task is pinned to: flow, prompts and limits. It travels on the bus, so it holds no
 * capability: no command, endpoint, key or tool code.
 */

import { z } from 'zod';
import { Guard } from './evidence.ts';
import { JsonSchema } from './json-schema.ts';
import { ALL_KINDS } from './role-kinds.ts';

export const Strategy = z.enum(['retry', 'adjust_and_retry', 'decompose', 'escalate', 'human', 'abort']);
export type Strategy = z.infer<typeof Strategy>;

const Example = z.object({
  good: z.boolean(),
  input: z.unknown().optional(),
  output: z.unknown(),
  why: z.string().optional(),
});

export const RoleSpec = z.object({
  name: z.string(),
  kind: z.enum(ALL_KINDS),
  /** `rules` is a role that no model or program serves: a validator that is its checks, or a memory role without a model. */
  runs: z.enum(['model', 'function', 'command', 'agent', 'loop', 'external', 'rules']),
  /** For a role that is another loop: its name, and the signals that it or its own children wait for. */
  loop: z.object({ name: z.string(), signals: z.array(z.string()) }).optional(),
  description: z.string().optional(),
  model: z.string().optional(),
  prompt: z.string().optional(),
  /** As listed, so an entry may be `<server>.*`. */
  tools: z.array(z.string()),
  examples: z.array(Example).optional(),
  output: JsonSchema.optional(),
  /** The role that `output` was taken from, when this one took its work over. */
  output_of: z.string().optional(),
  handoff: z.array(z.string()).optional(),
  /** The names of its checks, each unique. */
  checks: z.array(z.string()).optional(),
  guard: Guard.optional(),
  checklist: z.array(z.string()).optional(),
  /** Orchestrator: the roles from which it may define new ones. */
  spawn: z.array(z.string()).optional(),
  /** A role defined on the fly: the role whose mailbox and tools it uses. */
  based_on: z.string().optional(),
});
export type RoleSpec = z.infer<typeof RoleSpec>;

/** A role defined on the fly is served from the mailbox of the role that it is based on. */
export const mailboxOf = (role: RoleSpec): string => role.based_on ?? role.name;

export const ForEach = z.object({
  /** `input.<field>` or `<role>.<field>`. */
  source: z.string(),
  concurrency: z.number(),
  on_error: z.enum(['fail', 'continue']),
});
export type ForEach = z.infer<typeof ForEach>;

/** Whose list a `for_each` runs over, and the fields that lead to it. A name may hold dots, so the longest that fits counts. */
export function locateList(source: string, roles: readonly string[]): { owner: string; fields: string[] } {
  const [head = ''] = source.split('.');
  const [owner = head] = roles.filter((name) => source.startsWith(`${name}.`)).sort((a, b) => b.length - a.length);
  return { owner, fields: source.slice(owner.length).split('.').slice(1) };
}

/** Roles that work at the same time, or one role over the items of a list. */
export const Stage = z.object({ roles: z.array(z.string()), for_each: ForEach.optional() });
export type Stage = z.infer<typeof Stage>;

export const MachineState = Stage.extend({
  name: z.string(),
  /** A person's yes or no. Such a state has no roles. */
  ask: z.string().optional(),
  /** The name of a signal, and how long to wait for it. Such a state has no roles, nor has one that sleeps. */
  wait: z.string().optional(),
  timeout: z.number().optional(),
  sleep: z.number().optional(),
  next: z.union([z.string(), z.array(z.string()), z.object({ pass: z.string(), fail: z.string() })]),
});
export type MachineState = z.infer<typeof MachineState>;

/** Defaults are filled in: `stages` of a review are its executors alone. */
export const Flow = z.discriminatedUnion('type', [
  z.object({ type: z.enum(['pipeline', 'review']), stages: z.array(Stage) }),
  z.object({ type: z.literal('debate') }),
  z.object({ type: z.literal('machine'), initial: z.string(), states: z.array(MachineState) }),
]);
export type Flow = z.infer<typeof Flow>;

/** Durations are in milliseconds. */
export const Limits = z.object({
  max_rounds: z.number(),
  max_steps: z.number(),
  max_task_steps: z.number(),
  max_tokens: z.number().optional(),
  max_cost: z.number().optional(),
  max_retries: z.number(),
  /** Read it with `outageLimit`. */
  max_outage: z.number().optional(),
  max_reflections: z.number(),
  max_depth: z.number(),
  tool_timeout: z.number(),
  role_timeout: z.number(),
  task_timeout: z.number().optional(),
});
export type Limits = z.infer<typeof Limits>;

export const DEFAULT_RETRIES = 3;
const DEFAULT_OUTAGE_MS = 600_000;

/** A loop that sets `max_retries` has said how often to try, so it waits out no outage unless it asks to. */
export function outageLimit({ max_outage, max_retries }: Pick<Limits, 'max_outage' | 'max_retries'>): number {
  return max_outage ?? (max_retries === DEFAULT_RETRIES ? DEFAULT_OUTAGE_MS : 0);
}

/** The value in force. Undefined is no limit. */
export const limitOf = (limits: Limits, key: keyof Limits): number | undefined =>
  key === 'max_outage' ? outageLimit(limits) : limits[key];

/** The limits, with each that is wanted lower at that value. */
export function lowerLimits(limits: Limits, wanted: Partial<Limits> = {}): Limits {
  const lower = Limits.keyof().options.filter(
    (key) => Number(wanted[key]) < (limitOf(limits, key) ?? Number.POSITIVE_INFINITY),
  );
  return { ...limits, ...Object.fromEntries(lower.map((key) => [key, wanted[key]])) };
}

export const Definition = z.object({
  name: z.string(),
  /** Of everything else here, but for the model names that come from the environment. */
  hash: z.string(),
  /** As declared, then the analyst (kind `analyst`) if `supervisor.model` is set. */
  roles: z.array(RoleSpec),
  flow: Flow,
  /** A task whose answer does not fit it has not succeeded. */
  output: JsonSchema.optional(),
  /** How many times the flow is run side by side, if more than once. */
  attempts: z.number().optional(),
  limits: Limits,
  /** By alias, for the aliases in use. `model` is the endpoint's name for it, where that is known. */
  models: z.record(
    z.string(),
    z.object({ model: z.string().optional(), fallback: z.string().optional(), escalate_to: z.string().optional() }),
  ),
  supervisor: z.object({
    strategies: z.array(Strategy),
    checkpoint_every: z.number().optional(),
    on_exhausted: z.enum(['abort', 'human']),
    /** Set when the file itself says `on_exhausted: abort`. Otherwise a person is asked about a mismatch. */
    on_mismatch: z.literal('abort').optional(),
  }),
  /** How long an approval stays open before it is denied. */
  approval_timeout: z.number().optional(),
});
export type Definition = z.infer<typeof Definition>;

/** The names of the signals that a task of this loop can use. */
export function signalsOf({ flow, roles }: Definition): string[] {
  const own = flow.type === 'machine' ? flow.states.flatMap(({ wait }) => wait ?? []) : [];
  return [...new Set([...own, ...roles.flatMap(({ loop }) => loop?.signals ?? [])])];
}
