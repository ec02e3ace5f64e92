/** The analyst: finds the root cause of a failure that no rule covers, and advises the supervisor. */
import { Advice } from '../../protocol/answers.ts';
import { fence } from '../prompts/fence.ts';
import { fill, promptGroup } from '../prompts/group.ts';
import type { RolePrompt } from './kind.ts';
import { schemaIn, schemaText } from './schema.ts';
import { bullets, journalDigest, recalledMemories, section } from './sections.ts';

export const ANALYST_STEPS = 5;
export const ANALYST_TIMEOUT_MS = 120_000;

const PROMPTS = promptGroup('analyst', {
  system:
    `You find out why work went wrong, in at most ${ANALYST_STEPS} steps, and do not do the work yourself. Name the ` +
    'root cause as one of these, with what shows it: missing information, ambiguous goal, tool fault, beyond the ' +
    'model, vague or clashing criteria. Then advise the cheapest strategy that removes it. Name only roles, tools and ' +
    'steps that exist: other advice is thrown away.',
  schema: schemaText(Advice),
  goal: 'The goal that was being worked on',
  incident: 'What happened: {trigger}',
  assignment: 'In assignment {id}.',
  strategies: 'Strategies that you may advise',
  roles: 'Roles that could take over',
  retry: 'run the failed step again, unchanged; at a checkpoint, carry on',
  adjust_and_retry: 'go on with your `instruction`, which must say what to do differently',
  decompose: 'split the goal into `subtasks`, each complete in itself; they run in order',
  escalate: 'use a stronger model, or give the work to another `role`',
  human: 'ask a person; put the question in `instruction`',
  abort: 'stop, keeping what was finished',
});

export const analyst: RolePrompt = {
  prompts: PROMPTS,

  brief(source) {
    const texts = PROMPTS.from(source.prompts);
    const { incident } = source.context;
    return [
      section(texts.goal, source.goal),
      incident &&
        section(fill(texts.incident, { trigger: incident.trigger }), [
          incident.assignment_id && fill(texts.assignment, { id: incident.assignment_id }),
          fence('evidence', incident.evidence, source.prompts),
        ]),
      journalDigest(source),
      recalledMemories(source),
      section(texts.strategies, bullets((incident?.strategies ?? []).map((name) => `${name}: ${texts[name]}`))),
      section(texts.roles, bullets(incident?.roles ?? [])),
    ];
  },

  answer: (_, prompts) => schemaIn(PROMPTS.from(prompts)),
  lookups: ({ recall }) => (recall ? ['digest', 'memories'] : ['digest']),
};
