/** A message in one line, for logs and for the analyst. */
import { describeFinding } from '../../actors/roles/sections.ts';
import { Review } from '../../protocol/answers.ts';
import type { Envelope } from '../../protocol/envelope.ts';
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

function detailOf({ type, payload }: Envelope): string {
  switch (type) {
    case 'submit':
    case 'start':
    case 'assignment':
      return payload.goal;
    case 'action':
      return ofAction(payload);
    case 'observation':
      return `${payload.tool} ${payload.status}: ${payload.error_message ?? asText(payload.data)}`;
    case 'check':
      return `${payload.name} ${payload.pass ? 'passed' : `failed: ${payload.output}`}`;
    case 'result': {
      const review = Review.safeParse(payload.output).data;
      if (review) return review.pass ? 'passed' : `rejected: ${review.findings?.map(describeFinding).join('; ')}`;
      return payload.error == null ? asText(payload.handoff ?? payload.output) : `error: ${asText(payload.error)}`;
    }
    case 'failure':
      return `${payload.kind}: ${payload.reason}`;
    case 'trouble':
      return `${payload.trigger}: ${payload.evidence}`;
    case 'reflection':
      return `${payload.trigger}, so ${payload.strategy} (by ${payload.decided_by}) ${payload.root_cause ?? payload.instruction ?? ''}`;
    case 'transition':
      return `${payload.refused ? 'refused: ' : ''}${payload.from ?? 'start'} to ${payload.to} ${payload.reason ?? ''}`;
    case 'question':
    case 'feedback':
      return payload.text;
    case 'answer':
    case 'decision':
      return `${payload.question}: ${payload.decision} ${payload.text ?? ''}`;
    case 'note':
    case 'entry':
      return payload.key;
    case 'refusal':
    case 'revoke':
    case 'interrupted':
      return payload.reason;
    case 'outcome':
      return `${payload.status} ${payload.reason ?? ''}`;
    default:
      return '';
  }
}

export function gistOf(message: Envelope): string {
  return clip(`${message.type} ${detailOf(message)}`, GIST_CHARS)
    .replace(/\s+/g, ' ')
    .trim();
}
