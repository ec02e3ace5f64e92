/** Reads a model's reply, in either mode, as one typed action. */
import type { Conversation } from '../../../../actors/prompts/conversation.ts';
import { namesOf } from '../../../../actors/prompts/names.ts';
import { BOUNDS } from '../../../../protocol/bounds.ts';
import type { AssistantMessage, RequestSetup } from '../../../../protocol/chat.ts';
import { isObject, nestsDeeperThan, parseExternalJson } from '../../../../protocol/json.ts';
import type { Call } from '../../../../protocol/steps.ts';
import { asText, clip } from '../../../../protocol/text.ts';
import { ACTION_NAMES } from '../../../../protocol/tool-names.ts';
import type { Fields } from '../apis/api.ts';
import {
  answerInText,
  type CheckedAnswer,
  checkAnswer,
  checkAnswerField,
  pickSingleValue,
  TOO_DEEP,
} from './answer.ts';
import { findJson } from './find-json.ts';
import { splitThinking } from './thinking.ts';

type ActionChoice =
  | { action: 'call_tool'; calls: Call[] }
  | { action: 'final_answer'; answer: unknown; confidence?: number }
  | { action: 'need_reflection'; reason: string }
  | { action: 'handoff'; next_agent_id: string; handover_context: unknown }
  | { action: 'invalid'; problem: string };

export type ParsedAction = ActionChoice & { thought: string };

interface ParseContext {
  conversation: Conversation;
  /** The reply used its whole output cap, whatever the endpoint says of how it ended. */
  mayBeCut: boolean;
}

/** How chat templates write a call. In a reply's text, it means that the server did not parse it. */
const CALL_MARKUP =
  /<tool_call>|<function=|\[TOOL_CALLS\]|<｜tool▁call|<\|tool_call|<\|python_tag\|>|<\/?[|｜‖]+\s*DSML/;
/** Fenced blocks, indented blocks and inline code. Markup there is quoted, and is no call. */
const MARKDOWN_CODE =
  /^[ \t>]*(?:(?:[-*+]|\d+[.)]) +)?(`{3,}|~{3,})[\s\S]*?(?:^[ \t>]*\1|\1[ \t]*$)|(?<=\n\n)(?:(?: {4}|\t).*\n?)+|(`{1,3})[^`\n]+\2/gm;
const CALL_NOT_PARSED =
  "It has a tool call written as text, which was not run. Use function calling. (If this keeps happening, the server's tool-call parser does not match the model: mend that, or set mode: json.)";
const MUST_DISPATCH_PROBLEM = 'You give no answer yourself: call dispatch.';
const JSON_ACTIONS = ['call_tool', ...ACTION_NAMES];

const hasUnparsedCall = (text: string) => CALL_MARKUP.test(text) && CALL_MARKUP.test(text.replace(MARKDOWN_CODE, ''));

const invalid = (problem: string): ActionChoice => ({ action: 'invalid', problem });

function toAnswerAction(checked: CheckedAnswer, confidence?: unknown): ActionChoice {
  if ('problem' in checked) return invalid(checked.problem);
  const sure = typeof confidence === 'string' ? parseExternalJson(confidence) : confidence;
  const stated = typeof sure === 'number' && sure >= 0 && sure <= 1 && { confidence: sure };
  return { action: 'final_answer', answer: checked.answer, ...stated };
}

function parseFinalAnswer(args: Fields, { conversation: { answer }, mayBeCut }: ParseContext): ActionChoice {
  if (answer === 'dispatch') return invalid(MUST_DISPATCH_PROBLEM);
  const checked = checkAnswerField(answer, args.answer, mayBeCut);
  if ('answer' in checked || answer === 'text') return toAnswerAction(checked, args.confidence);
  // Models often leave out the wrapper, and give the answer's own fields as the arguments.
  const { properties } = answer;
  const known = isObject(properties) && Object.keys(args).some((key) => key !== 'confidence' && key in properties);
  const bare = known ? checkAnswer(answer, args) : checked;
  return toAnswerAction('answer' in bare ? bare : checked, args.confidence);
}

function handoff({ next_agent_id, handover_context = '' }: Fields, { conversation }: ParseContext): ActionChoice {
  const next = conversation.handoff.find((role) => role === next_agent_id);
  if (next !== undefined) return { action: 'handoff', next_agent_id: next, handover_context };
  if (conversation.handoff.length === 0) return invalid('You may not hand off.');
  const given = clip(JSON.stringify(next_agent_id ?? null), 100);
  return invalid(
    `You may not hand off to ${given}: "next_agent_id" must be one of ${conversation.handoff.join(', ')}.`,
  );
}

function parseFinalAction(name: string, args: unknown, context: ParseContext): ActionChoice {
  if (!isObject(args)) {
    return invalid(`The arguments of ${name} must be one complete JSON object, not: ${clip(asText(args), 200)}`);
  }
  if (name === 'need_reflection') return { action: name, reason: asText(args.reason ?? 'No reason was given.') };
  return name === 'handoff' ? handoff(args, context) : parseFinalAnswer(args, context);
}

/** Arguments are never repaired: invalid JSON stays text, and fails the validation of the tool. */
function decodeArguments(given: unknown): unknown {
  if (typeof given !== 'string') return given ?? {};
  if (given.trim() === '') return {};
  const once = parseExternalJson(given) ?? given;
  return typeof once === 'string' ? (parseExternalJson(once) ?? given) : once;
}

/** A final action beside tool calls is ignored: the model has not seen their results yet. */
function actionFromCalls(calls: Call[], context: ParseContext): ActionChoice {
  if (calls.some(({ args }) => nestsDeeperThan(args, BOUNDS.nesting))) return invalid(TOO_DEEP);
  const work = calls.filter(({ tool }) => !ACTION_NAMES.includes(tool));
  const [only, ...more] = calls;
  if (work.length > 0 || only === undefined) return { action: 'call_tool', calls: work };
  if (more.some((call) => asText(call) !== asText(only))) return invalid('It ends your work twice. Make one call.');
  return parseFinalAction(only.tool, only.args, context);
}

function actionFromText(
  said: string,
  thinking: string,
  { conversation: { answer }, mayBeCut }: ParseContext,
): ActionChoice {
  // A model that quotes the markup in its answer has thought about it too, and there it uses no quotes.
  const suspect = CALL_MARKUP.test(said) ? said : thinking;
  if (hasUnparsedCall(suspect) && parseExternalJson(said) === undefined) return invalid(CALL_NOT_PARSED);
  if (answer === 'dispatch') return invalid(MUST_DISPATCH_PROBLEM);
  return toAnswerAction(answer === 'text' ? { answer: said } : answerInText(answer, said, mayBeCut));
}

/** The call that a reply of `json` mode stands for, or what is wrong with it. */
function callFromJsonReply(reply: Fields): Call | string {
  const { action, thought, tool_name, tool_parameters, answer, confidence } = reply;
  const args = decodeArguments(tool_parameters);
  const stated = {
    ...(isObject(args) && args),
    ...Object.fromEntries(Object.entries(reply).filter(([, value]) => value !== null)),
  };
  switch (action) {
    case 'call_tool':
      return typeof tool_name === 'string' && tool_name ? { tool: tool_name, args } : 'It lacks "tool_name".';
    case 'final_answer':
      return { tool: action, args: { answer: stated.answer ?? answer, confidence } };
    case 'need_reflection':
      return { tool: action, args: { reason: stated.reason || answer || thought } };
    case 'handoff':
      return { tool: action, args: { next_agent_id: tool_name, handover_context: answer ?? thought, ...stated } };
    default:
      return `"action" must be one of ${JSON_ACTIONS.join(', ')}.`;
  }
}

function actionFromJsonReply(said: string, thinking: string, context: ParseContext): ParsedAction {
  const { answer } = context.conversation;
  const isAnswerField = (key: string) => isObject(answer) && isObject(answer.properties) && key in answer.properties;
  const isEnvelope = (value: unknown) =>
    isObject(value) &&
    (JSON_ACTIONS.some((action) => action === value.action) ||
      ['thought', 'action', 'tool_name'].some((key) => key in value && !isAnswerField(key)));
  const found = findJson(said, context.mayBeCut);
  if (found.some(({ value }) => nestsDeeperThan(value, BOUNDS.nesting))) return { thought: '', ...invalid(TOO_DEEP) };
  const chosen = pickSingleValue(found.filter(({ value }) => [value].flat().some(isEnvelope)));
  if (chosen === undefined) {
    const choice =
      isObject(answer) && found.length > 0
        ? actionFromText(said, thinking, context)
        : invalid('It must be one complete JSON object with "thought" and "action".');
    return { thought: thinking, ...choice };
  }
  if ('problem' in chosen) return { thought: thinking, ...invalid(chosen.problem) };
  const replies = [chosen.answer].flat().filter(isObject);
  const calls = replies.map(callFromJsonReply);
  const problem = calls.find((call) => typeof call === 'string');
  const valid = calls.filter((call) => typeof call !== 'string');
  const choice = problem ? invalid(problem) : actionFromCalls(valid, context);
  return { thought: asText(replies[0]?.thought ?? thinking), ...choice };
}

export function parseAction(message: AssistantMessage, setup: RequestSetup, context: ParseContext): ParsedAction {
  const { thinking, said } = splitThinking(message);
  if (message.tool_calls?.length) {
    const { real } = namesOf(setup.tools);
    const calls = message.tool_calls.map((call) => ({
      tool: real(call.function.name),
      args: decodeArguments(call.function.arguments),
    }));
    return { thought: said || thinking, ...actionFromCalls(calls, context) };
  }
  if (said === '') {
    const problem = CALL_MARKUP.test(thinking) ? CALL_NOT_PARSED : 'It is empty: it has no answer and no tool call.';
    return { thought: thinking, ...invalid(problem) };
  }
  if (setup.mode === 'json') return actionFromJsonReply(said, thinking, context);
  return { thought: thinking, ...actionFromText(said, thinking, context) };
}
