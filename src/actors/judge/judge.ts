/** The judge of a debate: says whether the sides agree, and gives the answer. */
import { Judgement } from '../../protocol/answers.ts';
import type { Behaviour } from '../agent/behaviour.ts';
import { answerSchema } from '../agent/schema.ts';
import { answersSoFar, earlierTasks, goalAndInput, instructions } from '../agent/sections.ts';

const SCHEMA = answerSchema(Judgement);

export const judge: Behaviour = {
  charter:
    'You judge a debate. Set `consensus` only if the positions agree in substance, however they are worded. Either ' +
    'way, give beside it, as `answer`, the best answer to the goal, by the strength of the arguments and not by their number.',

  brief: (assignment) => [
    ...goalAndInput(assignment),
    earlierTasks(assignment.context),
    answersSoFar('The positions', assignment.context),
    instructions(assignment.context),
  ],

  // A judge's `output` describes the task's answer, which is one field of its own.
  answer: ({ output }) => {
    if (!output) return SCHEMA;
    const { $defs, definitions, ...answer } = output;
    const properties = { consensus: { type: 'boolean' }, answer };
    return { type: 'object', properties, required: ['consensus', 'answer'], $defs, definitions };
  },
  lookups: () => [],
};
