/** What a task cost, by role and by model, and where it looks wasteful. */

import { Review } from '../../protocol/answers.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { addRoleUsage, NO_ROLE_USAGE, type RoleUsage } from '../../protocol/outcome.ts';
import { produces } from '../../protocol/role-kinds.ts';
import { NO_USAGE, type Usage } from '../../protocol/usage.ts';
import type { Report } from '../../protocol/work.ts';
import { groupBy } from '../common/lists.ts';
import { sinceFork, type TaskRecord } from '../journal/read.ts';
import { roundCounter } from './flow.ts';
import { spendingIn } from './show.ts';

/** `cache_hits` counts the tool calls that were answered from the cache. */
export type Spending = RoleUsage & { cache_hits: number };

interface CostFlag {
  kind: 'swelling_context' | 'idle_rounds' | 'large_model';
  text: string;
}

export interface CostReport {
  total: Spending;
  roles: Record<string, Spending>;
  /** By alias. `model` is the endpoint's name for it. */
  models: Record<string, RoleUsage & { model: string | null }>;
  flags: CostFlag[];
  rounds: { round: number; roles: Record<string, Spending> }[];
}

const CONTEXT_GROWTH = { times: 3, tokens: 8000 };
/** Tokens a call, on average. */
const TRIVIAL_TOKENS = { input: 2000, output: 100 };
/** A model is large if it is called so, or costs this many times as much a token as another that the task used. */
const LARGE_PRICE_RATIO = 3;

const NO_SPENDING: Spending = { ...NO_ROLE_USAGE, cache_hits: 0 };

/** What one step spent, or a child since its last report. */
interface Charge extends Pick<Report, 'usage' | 'duration_ms'> {
  message: Envelope;
  role: string;
  model?: string;
  cached?: boolean;
}

function chargesOf(messages: Envelope[]): Charge[] {
  return [...spendingIn(messages)].flatMap(([message, { usage, duration_ms }]) => {
    if (usage === undefined && duration_ms === undefined) return [];
    const { from: role, type, payload } = message;
    const model =
      type === 'action' || type === 'failure' || type === 'summary' || type === 'model_call'
        ? payload.model
        : undefined;
    return { message, role, usage, duration_ms, model, cached: type === 'observation' && payload.cached };
  });
}

const isOwn = ({ message }: Charge) => message.type !== 'child';

function sum(charges: Charge[]): Spending {
  return charges.reduce(
    (total, charge) => ({ ...addRoleUsage(total, charge), cache_hits: total.cache_hits + (charge.cached ? 1 : 0) }),
    NO_SPENDING,
  );
}

const sumByRole = (charges: Charge[]) =>
  Object.fromEntries([...groupBy(charges, ({ role }) => role)].map(([role, own]) => [role, sum(own)]));

function growingContexts(charges: Charge[]): CostFlag[] {
  const requests = charges.filter((charge) => isOwn(charge) && charge.usage?.input_tokens);
  return [...groupBy(requests, ({ role }) => role)].flatMap(([role, own]) => {
    const sizes = own.map(({ usage }) => usage?.input_tokens ?? 0);
    const [first = 0] = sizes;
    const peak = sizes.reduce((a, b) => Math.max(a, b));
    if (peak < CONTEXT_GROWTH.tokens || peak < first * CONTEXT_GROWTH.times) return [];
    return {
      kind: 'swelling_context',
      text:
        `The context of ${role} swelled: its requests grew from ${first} to ${peak} tokens, and each step pays for ` +
        "all of it again. Lower its model's context_tokens, have its tools return less, or split the work.",
    };
  });
}

/** A round is idle if a validator failed it and was shown the same work, or found the same, as the round before. */
function idleRounds(messages: Envelope[]): CostFlag[] {
  const reviews = new Map<string | undefined, { round: number; work: string }>();
  const previous = new Map<string, { round: number; work: string; found: string }>();
  const idle = new Set<number>();
  let round = 1;
  for (const message of messages) {
    // A transition counts the rounds that are over.
    if (message.type === 'transition') round = message.payload.round + 1;
    if (message.type === 'assignment' && produces(message.payload.role, 'verdict')) {
      const { tree, context } = message.payload;
      reviews.set(message.assignment_id, { round, work: JSON.stringify([tree, context.output]) });
    }
    const review = message.type === 'result' && reviews.get(message.assignment_id);
    const verdict = review && Review.safeParse(message.payload.output).data;
    if (!review || !verdict || verdict.pass) continue;
    const found = JSON.stringify(verdict.findings?.map(({ problem, location }) => [problem, location]).sort() ?? []);
    const last = previous.get(message.from);
    const isSame = last && (last.work === review.work || (last.found === found && found !== '[]'));
    if (isSame && last.round < review.round) idle.add(review.round);
    previous.set(message.from, { ...review, found });
  }
  if (idle.size === 0) return [];
  const which = idle.size === 1 ? `Round ${[...idle]} was` : `Rounds ${[...idle].join(', ')} were`;
  const text =
    `${which} idle: the work or the findings were the same as in the round before. ` +
    'Make the findings easier to act on, give the executor what it lacks, or lower loop.max_rounds.';
  return [{ kind: 'idle_rounds', text }];
}

function largeModelsOnTrivialWork(
  charges: Charge[],
  { roles, models }: Pick<CostReport, 'roles' | 'models'>,
): CostFlag[] {
  const priceOf = ({ cost, input_tokens, output_tokens }: Usage = NO_USAGE) =>
    (cost ?? 0) / (input_tokens + output_tokens);
  const cheapest = Math.min(...Object.values(models).flatMap((spent) => priceOf(spent) || []));
  const isLarge = (alias: string) => alias === 'large' || priceOf(models[alias]) >= cheapest * LARGE_PRICE_RATIO;

  return [...groupBy(charges, ({ role }) => role)].flatMap(([role, own]) =>
    [...groupBy(own, ({ model }) => model)].flatMap(([alias, calls]) => {
      const { model_calls, input_tokens, output_tokens } = sum(calls);
      const [input, output] = [Math.round(input_tokens / model_calls), Math.round(output_tokens / model_calls)];
      const isTrivial =
        !roles[role]?.tool_calls && input < TRIVIAL_TOKENS.input && output > 0 && output < TRIVIAL_TOKENS.output;
      if (!isTrivial || !isLarge(alias)) return [];
      return {
        kind: 'large_model',
        text:
          `A large model ("${alias}") does trivial work for ${role}: no tools, and about ${input} tokens in and ` +
          `${output} out a call. Try a smaller one.`,
      };
    }),
  );
}

/** `own` leaves out what its children spent. */
export function totalSpending({ messages }: TaskRecord): { all: Spending; own: Spending } {
  const charges = chargesOf(messages);
  return { all: sum(charges), own: sum(charges.filter(isOwn)) };
}

/** Counts every journaled step, so also those of a memory role, which works after the outcome is made. */
export function costReport({ messages }: TaskRecord): CostReport {
  const definition = messages.findLast((message) => message.type === 'start' || message.type === 'fork')?.payload
    .definition;
  const charges = chargesOf(messages);
  const byModel = [...groupBy(charges, ({ model }) => model)].map(([alias, calls]) => {
    const { cache_hits: _, ...spent } = sum(calls);
    return [alias, { model: definition?.models[alias]?.model ?? null, ...spent }] as const;
  });
  const figures = {
    total: sum(charges),
    roles: sumByRole(charges),
    models: Object.fromEntries(byModel),
  };
  const flags = [...growingContexts(charges), ...idleRounds(messages), ...largeModelsOnTrivialWork(charges, figures)];
  const roundOf = roundCounter();
  const rounds = new Map(messages.map((message) => [message, roundOf(message)]));
  const byRound = groupBy(charges, ({ message }) => rounds.get(message));
  const numbers = new Set(sinceFork(messages).flatMap((message) => rounds.get(message) ?? []));
  return {
    ...figures,
    flags,
    rounds: [...numbers].map((round) => ({ round, roles: sumByRole(byRound.get(round) ?? []) })),
  };
}
