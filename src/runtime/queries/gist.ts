/** A message in one line, for logs and for the analyst. */

import { describeFinding } from '../../actors/roles/sections.ts';
import { activityText } from '../../protocol/activity.ts';
import { Review } from '../../protocol/answers.ts';
import type { Body, MessageType, Payload } from '../../protocol/envelope.ts';
import type { Action } from '../../protocol/steps.ts';
import { asText, clip } from '../../protocol/text.ts';

const GIST_CHARS = 240;

function ofAction(action: Action): string {
  switch (action.action) {
    case 'call_tool':
      return action.calls.map(({ tool, args }) => `${tool} ${clip(asText(args), GIST_CHARS / 2)}`).join('; ');
    case 'final_answer':
      return 'final_answer';
    case 'need_reflection':
      return `need_reflection: ${action.reason}`;
    case 'handoff':
      return `handoff to ${action.next_agent_id}`;
    case 'invalid':
      return `invalid reply: ${action.problem}`;
  }
}

const none = () => '';
const goal = ({ goal }: { goal: string }) => goal;
const reason = ({ reason }: { reason: string }) => reason;
const answer = ({ question, decision, args = '', text = '' }: Payload<'answer'>) =>
  `${question}: ${decision} ${asText(args)} ${text}`;

/** What follows the message's type. */
const DETAILS: { [T in MessageType]: (payload: Payload<T>) => string } = {
  submit: goal,
  start: goal,
  assignment: goal,
  action: ofAction,
  observation: ({ tool, status, error_message, data }) => `${tool} ${status}: ${error_message ?? asText(data)}`,
  check: ({ name, pass, output }) => `${name} ${pass ? 'passed' : `failed: ${output}`}`,
  result({ output, error, handoff }) {
    const review = Review.safeParse(output).data;
    if (review) return review.pass ? 'passed' : `rejected: ${review.findings?.map(describeFinding).join('; ')}`;
    return error == null ? asText(handoff ?? output) : `error: ${asText(error)}`;
  },
  activity: (activity) => `${activity.kind}: ${activityText(activity)}`,
  model_call: ({ model, error }) => error ?? model,
  failure: ({ kind, reason }) => `${kind}: ${reason}`,
  trouble: ({ trigger, evidence }) => `${trigger}: ${evidence}`,
  reflection: ({ trigger, strategy, decided_by, root_cause, instruction }) =>
    `${trigger}, so ${strategy} (by ${decided_by}) ${root_cause ?? instruction ?? ''}`,
  transition: ({ refused, from, to, reason = '' }) =>
    `${refused ? 'refused: ' : ''}${from ?? 'start'} to ${to} ${reason}`,
  attempt: ({ attempt, status, reason = '' }) => `${attempt} ${status} ${reason}`,
  question: ({ text }) => text,
  feedback: ({ text }) => text,
  answer,
  decision: answer,
  note: ({ key }) => key,
  entry: ({ key }) => key,
  refusal: reason,
  revoke: reason,
  interrupted: reason,
  outcome: ({ status, reason }) => `${status} ${reason ?? ''}`,
  amend: none,
  cancel: none,
  check_in: none,
  claim: none,
  evidence: none,
  expired: none,
  fork: none,
  late: none,
  limits: none,
  merge: none,
  outage: none,
  signal: ({ name }) => name,
  sleep: ({ until }) => `until ${until}`,
  child: ({ task_id, status, reason }) => `${task_id} ${status} ${reason ?? ''}`,
  directive: ({ action }) => action,
  pruned: none,
  remembered: none,
  reopen: none,
  resume: none,
  branch: ({ name }) => name,
  retry: none,
  revision: none,
  summary: none,
  timer: none,
  wait: none,
};

export function gistOf<T extends MessageType>({ type, payload }: Body<T>): string {
  return clip(`${type} ${DETAILS[type](payload)}`, GIST_CHARS)
    .replace(/\s+/g, ' ')
    .trim();
}
