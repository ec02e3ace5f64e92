/** The memory role: turns a finished task's record into a few entries of long-term memory. */
import { type Finding, Memories } from '../../protocol/answers.ts';
import { asText, clipMiddle } from '../../protocol/text.ts';
import type { Assignment } from '../../protocol/work.ts';
import { fence } from '../prompts/fence.ts';
import { fill, promptGroup } from '../prompts/group.ts';
import type { RolePrompt } from './kind.ts';
import { schemaIn, schemaText } from './schema.ts';
import { describeFinding, earlierRounds, journalDigest, section } from './sections.ts';

export const MEMORY_STEPS = 3;
export const MAX_MEMORIES = 8;

const EXCERPT_CHARS = 180;

/** On one line, with both ends kept: a check's output names its error at one or the other. */
function brief(value: unknown): string {
  return clipMiddle(asText(value).replace(/\s+/g, ' ').trim(), EXCERPT_CHARS, ' … ');
}

/** A check's output varies from run to run, so findings about one check or item count as one. */
const areSimilar = (a: Finding, b: Finding) => a.problem === b.problem || (a.item !== undefined && a.item === b.item);

/** Without a model: which finding was fixed by what, and why a task did not succeed. */
export function memoriesByRule({ goal, context: { rounds = [], ending } }: Assignment): Memories {
  const lesson = (text: string, confidence: number) =>
    ({ kind: 'lesson', text: `In the task "${brief(goal)}", ${text}`, confidence }) as const;
  const succeeded = ending?.status === 'succeeded';
  const fixes = rounds.flatMap(({ findings }, index) => {
    const later = rounds.slice(index + 1);
    const [next] = later;
    if (!next) return [];
    return findings
      .filter((finding) => !later.some((round) => round.findings.some((other) => areSimilar(finding, other))))
      .map((finding) =>
        lesson(
          `the review found "${brief(describeFinding(finding))}". It was fixed by: ${brief(next.answer)}`,
          succeeded ? 0.7 : 0.5,
        ),
      );
  });
  const open = rounds.at(-1)?.findings.map(describeFinding).join('; ');
  const why = `${brief(ending?.reason)}${open ? ` Still not fixed: ${brief(open)}` : ''}`;
  const failure = !succeeded && ending?.reason ? [lesson(`the work ended ${ending.status}: ${why}`, 0.4)] : [];
  return { memories: [...failure, ...fixes].slice(0, MAX_MEMORIES) };
}

const PROMPTS = promptGroup('memory', {
  system:
    `From the record of a finished task, write at most ${MAX_MEMORIES} memories that would help with a similar task: ` +
    'a `fact` about the world or the project, a `procedure` that worked, or a `lesson` from what went wrong. Each ' +
    'must make sense alone, keep exact names and error codes, and rest on the record. `confidence` is 0 to 1. ' +
    'If there is nothing to learn, give none.',
  schema: schemaText(Memories),
  task: 'The task',
  ending: 'It ended {status}',
});

export const memory: RolePrompt = {
  prompts: PROMPTS,

  brief(source) {
    const texts = PROMPTS.from(source.prompts);
    const { ending, output } = source.context;
    return [
      section(texts.task, source.goal),
      section(
        fill(texts.ending, { status: ending?.status }),
        fence('ending', ending?.reason ?? output ?? '', source.prompts),
      ),
      ...earlierRounds(source),
      journalDigest(source),
    ];
  },

  answer: (_, prompts) => schemaIn(PROMPTS.from(prompts)),
  lookups: ({ role }) => (role.runs === 'rules' ? [] : ['digest']),
};
