/** The parts that several roles' briefs share. Whatever a user's input, a tool or a model wrote is fenced as data. */
import type { Finding } from '../../protocol/answers.ts';
import type { RoleSpec } from '../../protocol/definition.ts';
import type { Evidence } from '../../protocol/steps.ts';
import { asText } from '../../protocol/text.ts';
import type { Assignment, Context } from '../../protocol/work.ts';
import type { Section } from './behaviour.ts';
import { fence } from './fence.ts';

export const joined = (sections: Section[]): string => sections.filter(Boolean).join('\n\n');

export const bullets = (lines: readonly string[]): string => lines.map((line) => `- ${line}`).join('\n');

export function section(title: string, parts: Section | Section[]): Section {
  const body = Array.isArray(parts) ? joined(parts) : parts;
  return body && `## ${title}\n${body}`;
}

export function describeFinding({ problem, location, item }: Finding): string {
  return `${location ? `${location}: ` : ''}${problem}${item ? ` (${item})` : ''}`;
}

export function goalAndInput({ goal, input, context }: Assignment): Section[] {
  return [
    section('Goal', goal),
    section('The whole task, of which this is a part', context.task_goal),
    section('Input', input !== null && fence('input', input)),
    section('Your item', context.item !== undefined && fence('item', context.item)),
  ];
}

export function earlierTasks({ thread = [] }: Context): Section {
  return section(
    'Earlier tasks in this thread, oldest first',
    thread.map(({ goal, output }) => fence('earlier task', `Goal: ${goal}\nOutput: ${asText(output)}`)),
  );
}

export function answersSoFar(title: string, { answers = [] }: Context): Section {
  return section(
    title,
    answers.map(({ role, output }) => fence(`answer of ${role}`, output)),
  );
}

export function earlierRounds({ rounds = [], earlier_rounds }: Context, label = 'answer given'): Section[] {
  return [
    section('Older rounds in brief', earlier_rounds && fence('older rounds', earlier_rounds)),
    ...rounds.map(({ round, answer, findings }) =>
      section(`Round ${round}`, [
        answer !== undefined && fence(label, answer),
        findings.length > 0 && `Findings:\n${fence('findings', bullets(findings.map(describeFinding)))}`,
      ]),
    ),
  ];
}

export function instructions(context: Context): Section {
  return section('Instructions from the supervisor', bullets(context.instructions ?? []));
}

export function recalled({ memories = [] }: Evidence): Section {
  const lines = memories.map(
    ({ kind, text, source, confidence }) =>
      `${text} (${kind}, source ${source ?? 'unknown'}, confidence ${confidence.toFixed(2)})`,
  );
  return section(
    'Remembered from earlier tasks; it may not apply',
    lines.length > 0 && fence('memory', bullets(lines)),
  );
}

export function examples(role: RoleSpec): Section {
  return section(
    'Examples',
    (role.examples ?? []).map(({ good, input, output, why }) =>
      [
        good ? 'A good answer:' : 'A bad answer, to avoid:',
        input !== undefined && `Input: ${asText(input)}`,
        `Answer: ${asText(output)}`,
        why && `Why: ${why}`,
      ]
        .filter(Boolean)
        .join('\n'),
    ),
  );
}
