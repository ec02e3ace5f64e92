/** What a coding agent is told beside its brief. */
import { promptGroup } from './group.ts';

export const CODING_PROMPTS = promptGroup('coding', {
  earlierWork: 'What was done so far',
  cutOff:
    'Earlier work on this was cut off. The files hold what these calls changed. Check them, and go on from there.',
  goOn: 'You were interrupted. Go on with your work from where it stopped.',
  rework: 'Your work has been reviewed. The files may have changed since, so read them again before you edit them.',
  approved:
    'A person has approved this call, which has not run yet. Make it again, with exactly these arguments: {call}',
  denied: 'This call was denied, so go on without it: {call}',
  reason: 'They said: {text}',
  invalid: 'Your answer could not be used. {problem}',
  schema: 'End with your answer, as JSON that fits this schema: {schema}',
});
