/** The prompt that starts a coding agent's turn. */
import type { JsonSchema } from '../../protocol/json-schema.ts';
import { asText, clip } from '../../protocol/text.ts';
import { CODING_PROMPTS } from '../prompts/coding.ts';
import type { Turn } from '../prompts/conversation.ts';
import { fence } from '../prompts/fence.ts';
import { fill } from '../prompts/group.ts';
import { SHARED_PROMPTS } from '../prompts/shared.ts';
import { bullets, examples, joinSections, section } from '../roles/sections.ts';
import type { Agent } from './state.ts';

const SHOWN_CALLS = 40;
const SHOWN_CHARS = 300;

const TEXTS = CODING_PROMPTS.from(undefined);

const isCall = (turn: Turn) => 'action' in turn && turn.action.action === 'call_tool';

function callsSoFar({ turns }: Agent): string[] {
  const brief = (value: unknown) => clip(asText(value), SHOWN_CHARS);
  return turns.slice(-SHOWN_CALLS).flatMap((turn) => {
    if (!('action' in turn) || turn.action.action !== 'call_tool') return [];
    return turn.action.calls.map(({ args }, index) => {
      const { status, data, error_message } = turn.results[index] ?? {};
      return `${brief(args)} → ${status}: ${brief(error_message ?? data ?? '')}`;
    });
  });
}

const notices = (turns: readonly Turn[]) =>
  turns.map((turn) => {
    if ('instruction' in turn) return turn.instruction;
    return turn.action.action === 'invalid' && fill(TEXTS.invalid, { problem: turn.action.problem });
  });

const decisions = ({ coding, answers }: Agent) =>
  coding.permissions.flatMap(({ question, args }) => {
    const { decision, text } = answers[question] ?? {};
    return [
      fill(decision === 'approve' ? TEXTS.approved : TEXTS.denied, { call: asText(args) }),
      decision !== 'approve' && text && fill(TEXTS.reason, { text }),
    ];
  });

/** `isLoaded`: it has its earlier conversation, of this assignment or of the round before. Otherwise the prompt stands alone. */
export function codingPrompt(agent: Agent, brief: string, schema: JsonSchema | undefined, isLoaded: boolean): string {
  const { role, turns, coding } = agent;
  if (isLoaded && coding.starts > 0)
    return joinSections([TEXTS.goOn, ...notices(turns.slice(turns.findLastIndex(isCall) + 1)), ...decisions(agent)]);
  const calls = callsSoFar(agent);
  const text = joinSections([
    ...(isLoaded ? [TEXTS.rework] : [role.prompt, examples(role)]),
    brief,
    section(TEXTS.earlierWork, calls.length > 0 && [TEXTS.cutOff, fence('calls', bullets(calls), undefined)]),
    ...notices(turns),
    ...decisions(agent),
  ]);
  return joinSections([
    text,
    text.includes('</untrusted_data>') && SHARED_PROMPTS.from(undefined).dataRule,
    schema && fill(TEXTS.schema, { schema: JSON.stringify(schema) }),
  ]);
}
