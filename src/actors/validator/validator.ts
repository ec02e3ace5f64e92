/** The validator: its checks first, then its checklist. It sees the work, never how the work was made. */
import { type Finding, Review } from '../../protocol/answers.ts';
import type { CheckResult } from '../../protocol/outcome.ts';
import { bothEnds } from '../../protocol/text.ts';
import type { Behaviour, Lookup } from '../agent/behaviour.ts';
import { fence } from '../agent/fence.ts';
import { answerSchema } from '../agent/schema.ts';
import { bullets, earlierTasks, goalAndInput, instructions, section } from '../agent/sections.ts';

const SCHEMA = answerSchema(Review);

/** Of a failed check's output, the start and the end go into its finding: tools put the cause at one or the other. */
const EXCERPT_CHARS = 2000;
const LOCATION = /(?:^|[\s('"])((?:[\p{L}\w.@-]{1,80}\/){0,12}[\p{L}\w.@-]{1,80}\.[a-z]{1,5}):(\d+)/mu;

function findingOf({ name, output }: CheckResult): Finding {
  const excerpt = bothEnds(output.trim(), EXCERPT_CHARS, '\n[…]\n');
  const [, file, line] = LOCATION.exec(excerpt) ?? [];
  return {
    problem: `The check "${name}" failed${excerpt ? `:\n${excerpt}` : '.'}`,
    ...(file !== undefined && { location: `${file}:${line}` }),
    item: name,
  };
}

/** The review that the checks give by themselves. */
export function reviewOfChecks(checks: readonly CheckResult[]): Review {
  const findings = checks.filter(({ pass }) => !pass).map(findingOf);
  return { pass: findings.length === 0, findings };
}

export const validator: Behaviour = {
  charter:
    "You review another role's work, independently, and change nothing. Trust what you can see, not what the work " +
    'says of itself. Pass it only if it meets the goal and every item of your checklist. Otherwise give a finding for ' +
    'each fault: what is wrong, where (file and line, if there is one), and which item it breaks. `score` is 0 to 1.',

  brief: (assignment, { diff, sensitive_files = [] }, checks) => [
    ...goalAndInput(assignment),
    earlierTasks(assignment.context),
    section('The output under review', fence('output', assignment.context.output ?? '')),
    section('Changes to the files', diff !== undefined && (diff === '' ? 'No file was changed.' : fence('diff', diff))),
    section(
      'Warning',
      sensitive_files.length > 0 &&
        'The diff touches tests, or the commands that check the work. Make sure that no check was weakened:\n' +
          fence('files', bullets(sensitive_files)),
    ),
    section('Checks that the runtime ran, and that passed', bullets(checks.map(({ name }) => name))),
    section('Your checklist', bullets(assignment.role.checklist ?? [])),
    instructions(assignment.context),
  ],

  answer: () => SCHEMA,

  lookups: ({ tree, context }) => {
    const lookups: Lookup[] = tree === undefined ? [] : ['changes'];
    return context.cites_sources ? [...lookups, 'sources'] : lookups;
  },
};
