/** The parts that several roles' briefs share. Whatever a user's input, a tool or a model wrote is fenced as data. */

import type { Finding } from '../../protocol/answers.ts';
import type { RoleSpec } from '../../protocol/definition.ts';
import type { Prompts } from '../../protocol/prompts.ts';
import { asText } from '../../protocol/text.ts';
import { fence } from '../prompts/fence.ts';
import { fill } from '../prompts/group.ts';
import { SHARED_PROMPTS } from '../prompts/shared.ts';
import type { BriefSource, Section } from './kind.ts';

export const joinSections = (sections: Section[]): string => sections.filter(Boolean).join('\n\n');

export const bullets = (lines: readonly string[]): string => lines.map((line) => `- ${line}`).join('\n');

export function section(title: string, parts: Section | Section[]): Section {
  const body = Array.isArray(parts) ? joinSections(parts) : parts;
  return body && `## ${title}\n${body}`;
}

export function describeFinding({ problem, location, item }: Finding): string {
  return `${location ? `${location}: ` : ''}${problem}${item ? ` (${item})` : ''}`;
}

export function goalAndInput({ goal, input, context, prompts }: BriefSource): Section[] {
  const texts = SHARED_PROMPTS.from(prompts);
  return [
    section(texts.goal, goal),
    section(texts.wholeTask, context.task_goal),
    section(texts.input, input !== null && fence('input', input, prompts)),
    section(texts.item, context.item !== undefined && fence('item', context.item, prompts)),
    ...(context.signals ?? []).map(({ name, input }) =>
      section(fill(texts.signal, { name }), input === null ? texts.noSignalInput : fence('signal', input, prompts)),
    ),
  ];
}

export function earlierTasks({ context: { thread = [] }, prompts }: BriefSource): Section {
  const texts = SHARED_PROMPTS.from(prompts);
  return section(
    texts.thread,
    thread.map(({ goal, output }) =>
      fence('earlier task', fill(texts.earlierTask, { goal, output: asText(output) }), prompts),
    ),
  );
}

export function answersSoFar(title: string, { context: { answers = [] }, prompts }: BriefSource): Section {
  return section(
    title,
    answers.map(({ role, output }) => fence(`answer of ${role}`, output, prompts)),
  );
}

export function earlierRounds({ context, prompts }: BriefSource, label = 'answer given'): Section[] {
  const texts = SHARED_PROMPTS.from(prompts);
  const { rounds = [], earlier_rounds } = context;
  return [
    section(texts.olderRounds, earlier_rounds && fence('older rounds', earlier_rounds, prompts)),
    ...rounds.map(({ round, answer, findings }) =>
      section(fill(texts.round, { round }), [
        answer !== undefined && fence(label, answer, prompts),
        findings.length > 0 &&
          `${texts.findings}\n${fence('findings', bullets(findings.map(describeFinding)), prompts)}`,
      ]),
    ),
  ];
}

export function instructions({ context, prompts }: BriefSource): Section {
  return section(SHARED_PROMPTS.from(prompts).instructions, bullets(context.instructions ?? []));
}

export function recalledMemories({ evidence: { memories = [] }, prompts }: BriefSource): Section {
  const texts = SHARED_PROMPTS.from(prompts);
  const lines = memories.map(({ kind, text, source, confidence }) =>
    fill(texts.memory, { text, kind, source: source ?? 'unknown', confidence: confidence.toFixed(2) }),
  );
  return section(texts.memories, lines.length > 0 && fence('memory', bullets(lines), prompts));
}

export function journalDigest({ evidence, prompts }: BriefSource): Section {
  return section(SHARED_PROMPTS.from(prompts).digest, evidence.digest && fence('record', evidence.digest, prompts));
}

export function examples(role: RoleSpec, prompts?: Prompts): Section {
  const texts = SHARED_PROMPTS.from(prompts);
  return section(
    texts.examples,
    (role.examples ?? []).map(({ good, input, output, why }) =>
      [
        good ? texts.goodExample : texts.badExample,
        input !== undefined && fill(texts.exampleInput, { input: asText(input) }),
        fill(texts.exampleAnswer, { output: asText(output) }),
        why && fill(texts.exampleWhy, { why }),
      ]
        .filter(Boolean)
        .join('\n'),
    ),
  );
}
