/** Shows the summary of dropped turns after the brief. */
import { fence } from '../fence.ts';

/** Opens a line of a summary that keeps an instruction. Other lines quote tools and models, so they are fenced. */
export const INSTRUCTION_MARK = 'Instruction: ';

export function openingOf(summary: string | undefined): string {
  if (!summary) return '';
  const lines = summary.toWellFormed().split('\n');
  const instructions = lines.filter((line) => line.startsWith(INSTRUCTION_MARK));
  const account = lines.filter((line) => !line.startsWith(INSTRUCTION_MARK)).join('\n');
  return ['\n\nSummary of your earlier steps:', fence('summary', account), ...instructions].join('\n');
}
