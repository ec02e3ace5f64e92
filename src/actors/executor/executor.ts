/** The executor: does the work with its tools, and answers. */
import type { Behaviour } from '../agent/behaviour.ts';
import { fence } from '../agent/fence.ts';
import {
  answersSoFar,
  earlierRounds,
  earlierTasks,
  goalAndInput,
  instructions,
  recalled,
  section,
} from '../agent/sections.ts';

export const executor: Behaviour = {
  charter:
    'Work toward the goal in small steps, and look before you change anything. Check your work with your tools where ' +
    'you can: others will check it too, and saying that it is done does not make it so. Your final answer is all that ' +
    'they see of this conversation, so make it complete in itself.',

  brief: (assignment, evidence) => {
    const { context } = assignment;
    const isRework = context.rounds?.at(-1)?.findings.length;
    return [
      ...goalAndInput(assignment),
      earlierTasks(context),
      answersSoFar('What other roles have answered', context),
      context.handover &&
        section(`Handed over to you by ${context.handover.from}`, fence('handover', context.handover.context)),
      recalled(evidence),
      ...earlierRounds(context),
      isRework
        ? 'The last round was rejected. Mend every finding, keep what was right, and give the whole answer again.'
        : undefined,
      instructions(context),
    ];
  },

  answer: (role) => role.output ?? 'text',
  lookups: ({ recall }) => (recall ? ['memories'] : []),
};
