/** The analyst: finds the root cause of a failure that no rule covers, and advises the supervisor. */
import { Advice } from '../../protocol/answers.ts';
import type { Strategy } from '../../protocol/definition.ts';
import type { Behaviour } from '../agent/behaviour.ts';
import { fence } from '../agent/fence.ts';
import { answerSchema } from '../agent/schema.ts';
import { bullets, recalled, section } from '../agent/sections.ts';

export const ANALYST_STEPS = 5;
export const ANALYST_TIMEOUT_MS = 120_000;

const SCHEMA = answerSchema(Advice);

const STRATEGIES: Record<Strategy, string> = {
  retry: 'run the failed step again, unchanged; at a checkpoint, carry on',
  adjust_and_retry: 'go on with your `instruction`, which must say what to do differently',
  decompose: 'split the goal into `subtasks`, each complete in itself; they run in order',
  escalate: 'use a stronger model, or give the work to another `role`',
  human: 'ask a person; put the question in `instruction`',
  abort: 'stop, keeping what was finished',
};

export const analyst: Behaviour = {
  charter:
    `You find out why work went wrong, in at most ${ANALYST_STEPS} steps, and do not do the work yourself. Name the ` +
    'root cause as one of these, with what shows it: missing information, ambiguous goal, tool fault, beyond the ' +
    'model, vague or clashing criteria. Then advise the cheapest strategy that removes it. Name only roles, tools and ' +
    'steps that exist: other advice is thrown away.',

  brief: ({ goal, context: { incident } }, evidence) => [
    section('The goal that was being worked on', goal),
    incident &&
      section(`What happened: ${incident.trigger}`, [
        incident.assignment_id && `In assignment ${incident.assignment_id}.`,
        fence('evidence', incident.evidence),
      ]),
    section('The record in brief', evidence.digest && fence('record', evidence.digest)),
    recalled(evidence),
    section(
      'Strategies that you may advise',
      bullets((incident?.strategies ?? []).map((name) => `${name}: ${STRATEGIES[name]}`)),
    ),
    section('Roles that could take over', bullets(incident?.roles ?? [])),
  ],

  answer: () => SCHEMA,
  lookups: ({ recall }) => (recall ? ['digest', 'memories'] : ['digest']),
};
