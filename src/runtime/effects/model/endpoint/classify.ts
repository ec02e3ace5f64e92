/** Sorts what went wrong with a call into the kinds of failure that the supervisor has rules for. */
import type { Failure } from '../../../../protocol/steps.ts';
import type { ModelConfig } from '../../../config/loop.ts';
import type { CallError, Reply } from './completion.ts';

interface FailureRule {
  kind: Failure['kind'];
  says?: RegExp;
  status?: number[];
  when?(error: CallError, config: ModelConfig): boolean;
  /** `<alias>` and `<key>` stand for the model's alias and its key's variable, and `<url>` for a hint on its address. */
  advice?: string;
}

const hasErrorCode = (...codes: (number | string)[]) => new RegExp(`"code":"?(${codes.join('|')})\\b`);
const cause = (wanted: CallError['cause']) => (error: CallError) => error.cause === wanted;
const isQwen = (_: CallError, { provider, baseUrl, model }: ModelConfig) =>
  /dashscope|qwen|qwq/i.test(`${provider} ${baseUrl} ${model}`);
const REJECTION_STATUSES = [400, 404, 422, 500];

const OVERFLOW_MESSAGE =
  /context[_ ](length|window|size|limit)|exceeded model token limit|input token length too long|maximum context|more than max tokens allowed|range of input length|input token count|prompt is too long|request too large/i;

/** These limits lie above what a task can attach, so the request passes once older steps have left with their images. */
const TOO_MANY_IMAGES_MESSAGE = /many-images? requests|too much media|exceeded maximum number of images/i;

/** An error inside a stream has no status, and only its type or code says that it will come again. */
const LASTING_ERROR =
  /"type":"(invalid_request|authentication|permission|not_found)_error"|"code":"(data_residency_mismatch|empty_image_file)"/;

const NO_CREDIT_MESSAGE =
  /insufficient_quota|arrearage|exceeded_current_quota_error|insufficient balance|credit balance is too low|billing_error|specified API usage limits/i;
const NO_IMAGES_MESSAGE =
  /(not|n't|no endpoints found that) support\w*\b[^.]{0,40}\b(image|vision|multi-?modal)|image\w*[^.]{0,40}\b(not|only) supported|unknown variant .?image|not a multi-?modal model|at most 0 image/i;

export const NO_IMAGES_ADVICE = 'Give this role a model that takes images, or leave the images out.';

/** The first rule that matches decides. Overflow comes early, since endpoints send it as 400, 429 and 500. */
const FAILURE_RULES: FailureRule[] = [
  { kind: 'error', when: cause('threw') },
  { kind: 'unavailable', when: cause('gave_up') },
  { kind: 'timeout', when: cause('timeout'), advice: 'If it is only slow, raise models.<alias>.timeout.' },
  { kind: 'transient', when: cause('unreachable'), advice: 'Is the server running, and is its base_url right?' },
  { kind: 'transient', when: (error) => error.cause !== 'status' },
  { kind: 'overflow', says: OVERFLOW_MESSAGE },
  { kind: 'overflow', says: hasErrorCode(1261) },
  { kind: 'overflow', says: TOO_MANY_IMAGES_MESSAGE },
  { kind: 'overflow', status: [413] },
  {
    kind: 'refused',
    says: /content_filter|content_policy|data_inspection_failed|invalid_prompt|bio_policy|"code":"?1301\b/,
  },
  {
    kind: 'no_credit',
    says: hasErrorCode(1113),
    advice: 'Either the account has no balance, or a Coding Plan key is being used with the general base_url.',
  },
  {
    kind: 'no_credit',
    says: hasErrorCode(1308, 1310),
    advice: "The plan's allowance is used up: carry on after it resets.",
  },
  { kind: 'transient', says: /insufficient_quota/, when: isQwen },
  { kind: 'transient', status: [402], when: (error) => error.retryAfterMs !== undefined },
  { kind: 'no_credit', status: [402], advice: 'Add credit to the account.' },
  { kind: 'no_credit', says: NO_CREDIT_MESSAGE, advice: 'Add credit to the account.' },
  { kind: 'unavailable', status: [429], says: /limit: 0\b/, advice: 'This key has no quota for the model.' },
  { kind: 'transient', status: [408, 409, 425, 429] },
  {
    kind: 'unavailable',
    says: NO_IMAGES_MESSAGE,
    advice: `This model cannot take images. ${NO_IMAGES_ADVICE} With models.<alias>.images: false, those from tools are left out.`,
  },
  { kind: 'unavailable', says: /"code":"(invalid_(base64_)?image|image_|unsupported_image)/ },
  { kind: 'unavailable', status: [401, 403], advice: 'Check the key in <key>.' },
  {
    kind: 'unavailable',
    status: REJECTION_STATUSES,
    says: /reasoning_effort/,
    advice: 'With tools it may need models.<alias>.api: responses, or else params: { reasoning_effort: none }.',
  },
  {
    kind: 'unavailable',
    status: REJECTION_STATUSES,
    says: /temperature/,
    advice: 'Remove temperature from models.<alias>.params.',
  },
  {
    kind: 'unavailable',
    status: REJECTION_STATUSES,
    says: /support (tools|tool use|function)|enable-auto-tool-choice|--jinja|parse grammar/i,
    advice: "Turn on the server's function calling, or set models.<alias>.mode: json.",
  },
  {
    kind: 'unavailable',
    status: REJECTION_STATUSES,
    says: /tool_choice/,
    advice: 'Remove tool_choice from models.<alias>.params.',
  },
  { kind: 'unavailable', status: [404], advice: "Check the model's name, and base_url (<url>)." },
  { kind: 'unavailable', when: ({ status }) => status !== undefined && status < 500 },
  { kind: 'transient', says: hasErrorCode('rate_limit_exceeded', 'server_error') },
  { kind: 'unavailable', says: LASTING_ERROR, when: ({ status }) => status === undefined },
];

export function classifyError(error: CallError, config: ModelConfig): Pick<FailureRule, 'kind' | 'advice'> {
  const matches = ({ says, status, when }: FailureRule) =>
    (says?.test(error.text) ?? true) &&
    (status?.includes(error.status ?? 0) ?? true) &&
    (when?.(error, config) ?? true);
  return FAILURE_RULES.find(matches) ?? { kind: 'transient' };
}

/** The context window that an overflow error names, in the endpoint's tokens. */
export function contextWindowInError({ text }: CallError): number | undefined {
  const found =
    /(?:"n_ctx":|context length is |input length should be \[1, |tokens allowed \(|Limit |token limit: |\d > |tokens > )(\d+)/.exec(
      text,
    );
  return found ? Number(found[1]) : undefined;
}

type FinishKind = 'complete' | 'cut' | 'malformed' | 'refused' | 'overflow' | 'transient';

const FINISH_KINDS: [RegExp, FinishKind][] = [
  [/^(stop|completed|tool_calls|tool_call|function_call|end_turn|tool_use|stop_sequence|eos|eos_token)$/i, 'complete'],
  [/^(length|max_tokens|max_output_tokens|model_length)$/i, 'cut'],
  [/malformed_function_call|schema_enforcement_failed/i, 'malformed'],
  [/content_filter|sensitive|safety|recitation|prohibited|refusal/i, 'refused'],
  [/context_window/i, 'overflow'],
];

/** Classifies `finish_reason`. An unknown one counts as a transient failure, never as a success. */
export function classifyFinish({ finish, message }: Reply): FinishKind {
  if (message.refusal) return 'refused';
  if (!finish) return 'complete';
  return FINISH_KINDS.find(([says]) => says.test(finish))?.[1] ?? 'transient';
}
