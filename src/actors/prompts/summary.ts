/** Shows the summary of dropped turns after the brief. */
import type { Conversation } from './conversation.ts';
import { fence } from './fence.ts';
import { promptGroup } from './group.ts';

/** Opens a line of a summary that keeps an instruction. Other lines quote tools and models, so they are fenced. */
export const INSTRUCTION_MARK = 'Instruction: ';

export const SUMMARY_PROMPTS = promptGroup('summary', { heading: 'Summary of your earlier steps:' });

export function summarySection({ summary, prompts }: Conversation): string {
  if (!summary) return '';
  const lines = summary.toWellFormed().split('\n');
  const instructions = lines.filter((line) => line.startsWith(INSTRUCTION_MARK));
  const account = lines.filter((line) => !line.startsWith(INSTRUCTION_MARK)).join('\n');
  return [`\n\n${SUMMARY_PROMPTS.from(prompts).heading}`, fence('summary', account, prompts), ...instructions].join(
    '\n',
  );
}
