/** The judge of a debate: says whether the sides agree, and gives the answer. */
import { Judgement } from '../../protocol/answers.ts';
import { promptGroup } from '../prompts/group.ts';
import type { RolePrompt } from './kind.ts';
import { schemaIn, schemaText } from './schema.ts';
import { answersSoFar, earlierTasks, goalAndInput, instructions } from './sections.ts';

const PROMPTS = promptGroup('judge', {
  system:
    'You judge a debate. Set `consensus` only if the positions agree in substance, however they are worded. Either ' +
    'way, give beside it, as `answer`, the best answer to the goal, by the strength of the arguments and not by their number.',
  schema: schemaText(Judgement),
  positions: 'The positions',
});

export const judge: RolePrompt = {
  prompts: PROMPTS,

  brief: (source) => [
    ...goalAndInput(source),
    earlierTasks(source),
    answersSoFar(PROMPTS.from(source.prompts).positions, source),
    instructions(source),
  ],

  // A judge's `output` describes the task's answer, which is one field of its own.
  answer: ({ output }, prompts) => {
    if (!output) return schemaIn(PROMPTS.from(prompts));
    const { $defs, definitions, ...answer } = output;
    const properties = { consensus: { type: 'boolean' }, answer };
    return { type: 'object', properties, required: ['consensus', 'answer'], $defs, definitions };
  },
  lookups: () => [],
};
