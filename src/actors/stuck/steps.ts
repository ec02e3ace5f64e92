/** Notices when an agent's tool calls have stopped bringing anything new. */
import type { ToolResult } from '../../protocol/steps.ts';
import { asText } from '../../protocol/text.ts';
import { hash } from './fingerprint.ts';

export interface Step {
  tool: string;
  args: unknown;
  result: ToolResult;
  polls?: boolean | undefined;
}

export interface StepWatch {
  readonly recent: readonly number[];
  readonly stale: number;
}

export const NO_STEPS: StepWatch = { recent: [], stale: 0 };

export function watchStep(
  watch: StepWatch,
  step: Step,
): { watch: StepWatch; novel: boolean; stuck: string | undefined } {
  const print = hash(asText([step.tool, step.args, step.result]));
  const times = watch.recent.filter((earlier) => earlier === print).length + 1;
  const novel = times === 1;
  const stale = novel || step.polls ? 0 : watch.stale + 1;
  const stuck =
    times >= 3 && stale >= 2 ? `${step.tool} gave the same result to the same call ${times} times` : undefined;
  return { watch: { recent: [...watch.recent.slice(-23), print], stale }, novel, stuck };
}
