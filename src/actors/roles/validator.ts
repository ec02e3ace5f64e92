/** The validator: its checks first, then its checklist. It sees the work, never how the work was made. */
import { type Finding, Review } from '../../protocol/answers.ts';
import type { JudgedCheck } from '../../protocol/outcome.ts';
import { clipMiddle } from '../../protocol/text.ts';
import { fence } from '../prompts/fence.ts';
import { promptGroup } from '../prompts/group.ts';
import type { Lookup, RolePrompt } from './kind.ts';
import { schemaIn, schemaText } from './schema.ts';
import { bullets, earlierTasks, goalAndInput, instructions, section } from './sections.ts';

/** Of a failed check's output, the start and the end go into its finding: tools put the cause at one or the other. */
const EXCERPT_CHARS = 2000;
const FILE_AND_LINE = /(?:^|[\s('"])((?:[\p{L}\w.@-]{1,80}\/){0,12}[\p{L}\w.@-]{1,80}\.[a-z]{1,5}):(\d+)/mu;

function findingOf({ name, output, refusal }: JudgedCheck): Finding {
  const printed = refusal ? output.slice(0, -refusal.length) : output;
  const excerpt = clipMiddle(printed.trim(), EXCERPT_CHARS, '\n[…]\n');
  if (refusal)
    return { problem: `The guard refused the work on the check "${name}". ${refusal}\n${excerpt}`.trim(), item: name };
  const [, file, line] = FILE_AND_LINE.exec(excerpt) ?? [];
  return {
    problem: `The check "${name}" failed${excerpt ? `:\n${excerpt}` : '.'}`,
    ...(file !== undefined && { location: `${file}:${line}` }),
    item: name,
  };
}

/** The review that the checks give by themselves. */
export function reviewOfChecks(checks: readonly JudgedCheck[], remarks: string[] = []): Review {
  const findings = checks.filter(({ pass }) => !pass).map(findingOf);
  return { pass: findings.length === 0, findings: [...findings, ...remarks.map((problem) => ({ problem }))] };
}

const PROMPTS = promptGroup('validator', {
  system:
    "You review another role's work, independently, and change nothing. Trust what you can see, not what the work " +
    'says of itself. Pass it only if it meets the goal and every item of your checklist. Otherwise give a finding for ' +
    'each fault: what is wrong, where (file and line, if there is one), and which item it breaks. `score` is 0 to 1.',
  schema: schemaText(Review),
  output: 'The output under review',
  changes: 'Changes to the files',
  noChanges: 'No file was changed.',
  warning: 'Warning',
  sensitive: 'The diff touches tests, or the commands that check the work. Make sure that no check was weakened:',
  checks: 'Checks that the runtime ran, and that passed',
  checklist: 'Your checklist',
});

export const validator: RolePrompt = {
  prompts: PROMPTS,

  brief(source) {
    const texts = PROMPTS.from(source.prompts);
    const { diff, sensitive_files = [] } = source.evidence;
    return [
      ...goalAndInput(source),
      earlierTasks(source),
      section(texts.output, fence('output', source.context.output ?? '', source.prompts)),
      section(
        texts.changes,
        diff !== undefined && (diff === '' ? texts.noChanges : fence('diff', diff, source.prompts)),
      ),
      section(
        texts.warning,
        sensitive_files.length > 0 && `${texts.sensitive}\n${fence('files', bullets(sensitive_files), source.prompts)}`,
      ),
      section(texts.checks, bullets(source.checks.map(({ name }) => name))),
      section(texts.checklist, bullets(source.role.checklist ?? [])),
      instructions(source),
    ];
  },

  answer: (_, prompts) => schemaIn(PROMPTS.from(prompts)),

  lookups: ({ tree, context }) => {
    const lookups: Lookup[] = tree === undefined ? [] : ['changes'];
    return context.cites_sources ? [...lookups, 'sources'] : lookups;
  },
};
