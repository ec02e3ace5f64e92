/** Writes the summary that stands for dropped turns: by rule, or by a small model with the rule to fall back on. */
import { plainConversation, type Turn } from '../../../actors/prompts/conversation.ts';
import { fence } from '../../../actors/prompts/fence.ts';
import { INSTRUCTION_MARK } from '../../../actors/prompts/summary.ts';
import type { Summary } from '../../../protocol/steps.ts';
import { asText, clip } from '../../../protocol/text.ts';
import type { Prompt } from './client.ts';
import { binarySearch, type CompactionPlan } from './compact.ts';
import type { Model } from './model.ts';
import { maxRequestTokens } from './window.ts';

const OMITTED_STEPS_NOTE = '(Older steps are left out.)';
const SUMMARISER_PROMPT =
  "You summarise an agent's earlier steps, so that it can go on without them. Keep what it learnt, what it changed and what failed, with exact names and numbers.";

const isInstruction = (line: string) => line.startsWith(INSTRUCTION_MARK);

/** On one line, so that nothing quoted can pass for an instruction's line. */
const excerpt = (value: unknown, limit: number) => clip(asText(value), limit).replace(/\s+/g, ' ');

function describeTurn(turn: Turn, limit: number): string[] {
  if ('instruction' in turn) return [INSTRUCTION_MARK + excerpt(turn.instruction, 1000)];
  const { step, action, results } = turn;
  const line = (words: string, value: unknown) => [`Step ${step}: ${words} ${excerpt(value, limit)}`];
  switch (action.action) {
    case 'call_tool':
      return action.calls.flatMap(({ tool, args }, index) => {
        const { status = 'error', error_message, data } = results[index] ?? {};
        return line(`${excerpt(tool, 100)} ${excerpt(args, limit)} -> ${status}:`, error_message ?? data);
      });
    case 'final_answer':
      return line('answered:', action.answer);
    case 'need_reflection':
      return line('asked for help:', action.reason);
    case 'handoff':
      return line('tried to hand off to', action.next_agent_id);
    case 'invalid':
      return line('reply not accepted:', action.problem);
  }
}

/** As many lines as fit. The oldest steps go first, and instructions last. */
function trimToFit(all: string[], fits: CompactionPlan['fits']): string {
  const lines = all.filter((line) => line !== OMITTED_STEPS_NOTE);
  if (fits(all.join('\n'))) return all.join('\n');
  const byWorth = [...lines.filter((line) => !isInstruction(line)), ...lines.filter(isInstruction)];
  const without = (count: number) => [OMITTED_STEPS_NOTE, ...byWorth.slice(count)].join('\n');
  const text = without(binarySearch(lines.length, (count) => fits(without(count))));
  return fits(text) ? text : '';
}

function summaryPrompt(summariser: Model, prompt: Prompt, lines: string[], plan: CompactionPlan): Prompt {
  const withSteps = (steps: string): Prompt => ({
    ...prompt,
    tools: [],
    onText() {},
    onRestart() {},
    conversation: plainConversation(
      SUMMARISER_PROMPT,
      `${fence('assignment', clip(prompt.conversation.brief, 1000))}\n${fence('steps', steps)}\nSummarise these steps in at most ${Math.floor(plan.summaryTokens / 3)} words.`,
    ),
  });
  const room = Math.min(maxRequestTokens(summariser.config), 32_000);
  return withSteps(trimToFit(lines, (steps) => summariser.prepare(withSteps(steps)).input.size.total <= room));
}

export async function summarise(prompt: Prompt, plan: CompactionPlan, summariser: Model | undefined): Promise<Summary> {
  const { summary, turns } = prompt.conversation;
  const dropped = turns.slice(0, plan.turns);
  const account = (limit: number) =>
    [...(summary?.split('\n') ?? []), ...dropped.flatMap((turn) => describeTurn(turn, limit))].filter(Boolean);
  const lines = account(120);
  const byRule = {
    turns: plan.turns,
    text: trimToFit(lines, plan.fits),
    ...(plan.clip !== undefined && { clip: plan.clip }),
    duration_ms: 0,
  };
  if (!summariser || dropped.length === 0) return byRule;

  const { type, payload } = await summariser.ask(summaryPrompt(summariser, prompt, account(1500), plan));
  const spent = { model: payload.model, usage: payload.usage, duration_ms: payload.duration_ms };
  if (type === 'failure' || payload.action !== 'final_answer') return { ...byRule, ...spent };
  for (let limit = plan.summaryTokens * 4; limit >= 40; limit = Math.floor(limit * 0.8)) {
    const text = [`Notes: ${excerpt(payload.answer, limit)}`, ...lines.filter(isInstruction)].join('\n');
    if (plan.fits(text)) return { ...byRule, text, ...spent };
  }
  return { ...byRule, ...spent };
}
