/** Says in a few words what a message means. The words are not yet printable. */
import { activityText } from '../../protocol/activity.ts';
import type { Body, MessageType, Payload } from '../../protocol/envelope.ts';
import { isObject } from '../../protocol/json.ts';
import type { Status } from '../../protocol/outcome.ts';
import { asText } from '../../protocol/text.ts';
import { elapsed, localTime, plural } from '../terminal/figures.ts';

export type Style = 'reset' | 'dim' | 'bold' | 'red' | 'green' | 'yellow' | 'cyan';
type Description = [text: string, tone?: Style];

export const STATUS_STYLES: Record<Status, Style> = {
  queued: 'dim',
  running: 'cyan',
  waiting: 'yellow',
  succeeded: 'green',
  incomplete: 'yellow',
  failed: 'red',
  cancelled: 'red',
};

const LONG_ARGUMENT = 60;

const joinWithColons = (...parts: (string | null | undefined)[]) => parts.filter(Boolean).join(': ');
const byWhom = (by: string | undefined) => (by ? ` by ${by}` : '');

export function callText(tool: string, args: unknown): string {
  if (tool === 'dispatch' && isObject(args))
    return joinWithColons(`dispatch ${asText(args.role)}`, asText(args.reason));
  const values = isObject(args) ? Object.values(args).map(asText) : [asText(args)];
  const short = values.filter((value) => value.length <= LONG_ARGUMENT);
  return [tool, ...(short.length > 0 ? short : values)].join(' ');
}

function action(action: Payload<'action'>): Description {
  switch (action.action) {
    case 'call_tool':
      return [action.calls.map(({ tool, args }) => callText(tool, args)).join(', ')];
    case 'final_answer':
      return [joinWithColons('final_answer', asText(action.answer))];
    case 'need_reflection':
      return [joinWithColons('need_reflection', action.reason), 'yellow'];
    case 'handoff':
      return [`handoff to ${action.next_agent_id}`, 'cyan'];
    case 'invalid':
      return [joinWithColons('invalid reply', action.problem), 'yellow'];
  }
}

/** `call` names the call, where its arguments are known. */
export function describeObservation(seen: Payload<'observation'>, call = seen.tool): Description {
  const took =
    (['pinned', 'mocked', 'reused', 'cached'] as const).find((mark) => seen[mark]) ?? elapsed(seen.duration_ms);
  if (seen.status === 'error') return [joinWithColons(`✗ ${call} (${took})`, seen.error_message), 'red'];
  return [`✓ ${call} (${took}${seen.status === 'partial' ? ', partial' : ''})`];
}

const decision = ({ question, decision, args, text, by }: Payload<'answer'>): Description => [
  joinWithColons(question, `${decision}${byWhom(by)}`, JSON.stringify(args), text),
  'cyan',
];

const DESCRIPTIONS: { [T in MessageType]: (payload: Payload<T>) => Description } = {
  submit: ({ goal }) => [goal],
  start: ({ goal }) => [goal, 'bold'],
  answer: decision,
  decision,
  feedback: ({ text, by }) => [`feedback${byWhom(by)}: ${text}`, 'yellow'],
  cancel: ({ by }) => [`cancelled${byWhom(by)}`, 'red'],
  limits: () => ['the limits were changed', 'cyan'],
  branch: ({ name, pull_request }) => [`committed to ${name}${pull_request ? `: ${pull_request}` : ''}`, 'cyan'],
  signal: ({ name, input, by }) => [joinWithColons(`signal ${name}${byWhom(by)}`, JSON.stringify(input)), 'cyan'],
  sleep: ({ until }) => [`sleeps until ${localTime(until)}`, 'dim'],
  child: ({ task_id, status, reason }) => [joinWithColons(`child task ${task_id} is ${status}`, reason ?? undefined)],
  directive: ({ action }) => [`from parent to child: ${action}`, 'dim'],
  retry: ({ by }) => [`retried${byWhom(by)}`, 'cyan'],
  outage: ({ until }) => [`waits for its model, until ${localTime(until)} at most`, 'yellow'],
  fork: ({ task_id, at }) => [`forked from ${task_id} at ${at}`, 'cyan'],
  timer: () => ['a deadline came', 'dim'],
  merge: ({ changed_files, conflicts }) =>
    conflicts.length > 0
      ? [joinWithColons('conflict', conflicts.flatMap(({ paths }) => paths).join(', ')), 'red']
      : [`${plural(changed_files.length, 'file')} changed`, 'dim'],
  transition: ({ from, to, reason, refused, attempt }) => [
    joinWithColons(
      attempt === undefined ? '' : `attempt ${attempt}`,
      refused && 'refused',
      `${from ?? 'start'} → ${to}`,
      reason,
    ),
    refused ? 'yellow' : 'cyan',
  ],
  attempt: ({ attempt, status, reason }) => [
    joinWithColons(`attempt ${attempt}`, status, reason),
    STATUS_STYLES[status],
  ],
  question: ({ id, kind, text }) => [`${id} (${kind}): ${text}`, 'yellow'],
  entry: ({ key, version, value }) => [`${key} (version ${version}) = ${asText(value)}`],
  note: ({ key, value }) => [`${key} = ${asText(value)}`],
  reflection: ({ trigger, strategy, decided_by, root_cause, evidence }) => [
    joinWithColons(`${trigger} → ${strategy} (${decided_by})`, root_cause ?? evidence),
    'yellow',
  ],
  refusal: ({ reason }) => [reason, 'yellow'],
  outcome: ({ status, reason }) => [joinWithColons(status, reason), STATUS_STYLES[status]],
  pruned: () => ['the task was deleted', 'dim'],
  assignment: ({ goal }) => [goal, 'bold'],
  resume: ({ instruction }) => [joinWithColons('go on', instruction), 'dim'],
  revoke: ({ reason }) => [reason, 'yellow'],
  amend: ({ role }) => [`goes on as ${role.name}`, 'dim'],
  reopen: () => ['goes on after a retry', 'dim'],
  result: ({ output, error, handoff }) => {
    if (handoff) return [`handoff to ${handoff.next_agent_id}`, 'cyan'];
    return error === undefined || error === null ? [asText(output)] : [asText(error), 'red'];
  },
  wait: ({ questions }) => [`needs ${plural(questions.length, 'answer')}`, 'yellow'],
  trouble: ({ trigger, evidence }) => [joinWithColons(trigger, evidence), 'yellow'],
  late: ({ observation }) => describeObservation(observation),
  claim: () => ['a worker took it up', 'dim'],
  expired: ({ duration_ms }) => [`out of time after ${elapsed(duration_ms)}`, 'red'],
  check_in: () => ['reports to the supervisor, which has news for it'],
  evidence: (evidence) => [`looked up ${Object.keys(evidence).join(', ') || 'nothing'}`, 'dim'],
  check: ({ name, pass, duration_ms }) => [
    `${pass ? '✓' : '✗'} check ${name} (${elapsed(duration_ms)})`,
    pass ? 'green' : 'red',
  ],
  action,
  observation: describeObservation,
  activity: (activity) => [
    joinWithColons(activity.kind, activityText(activity)),
    activity.kind === 'message' ? 'reset' : 'dim',
  ],
  model_call: ({ model, error, usage: { input_tokens = 0, output_tokens = 0 } }) =>
    error ? [error, 'red'] : [`${model}: ${input_tokens} tokens in, ${output_tokens} out`, 'dim'],
  interrupted: ({ reason }) => [`? ${reason}`, 'red'],
  revision: ({ tool, error }) => [joinWithColons(`${tool} has changed`, error), 'yellow'],
  failure: ({ kind, reason }) => [joinWithColons(kind, reason), 'red'],
  summary: ({ turns }) => [`summarised ${plural(turns, 'older step')}`, 'dim'],
  remembered: ({ ids }) => [`stored ${plural(ids.length, 'memory', 'memories')}`, 'dim'],
};

export function describeMessage<T extends MessageType>(body: Body<T>): Description {
  return DESCRIPTIONS[body.type](body.payload);
}
