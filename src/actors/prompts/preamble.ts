/** Tells a model how to reply: the end of the system message, and the tools or the response format that go with it. */
import type { RequestSetup, ToolSpec } from '../../protocol/chat.ts';
import type { JsonSchema } from '../../protocol/json-schema.ts';
import type { Conversation } from './conversation.ts';
import { fill, promptGroup } from './group.ts';
import { memo } from './memo.ts';
import { namesOf } from './names.ts';
import { plainSchema, withObjectRoot } from './schema.ts';
import { SHARED_PROMPTS } from './shared.ts';
import { tokensIn } from './tokens.ts';
import { wireOf } from './wire.ts';

export type ResponseFormat = { type: 'json_object' } | { type: 'json_schema'; name: string; schema: JsonSchema };

/** It never has both `tools` and `format`: some endpoints then refuse the request, and others stop calling tools. */
export interface Preamble {
  system: string;
  /** Under their names on the wire. */
  tools?: ToolSpec[];
  format?: ResponseFormat;
  toolTokens: number;
}

export const REPLY_PROMPTS = promptGroup('reply', {
  needReflection: 'Ask the supervisor for help when you are unsure or stuck.',
  finalAnswer: 'Give your answer and end your work. Call it alone.',
  confidence: 'From 0 to 1',
  handoff: 'Pass this assignment to a role that suits it better, with all that it needs to know.',
  schema: 'Your answer must be JSON that fits this schema: {schema}',

  toolsStart: 'In each reply, first give your thought in a sentence or two, then act by calling a tool.',
  toolsDispatch: 'End your turn by calling dispatch.',
  toolsFinalAnswer: 'When you are done, call final_answer.',
  toolsNeedReflection: 'If you are unsure or stuck, do not guess: call need_reflection.',

  jsonStart:
    'Each reply is one json object and nothing else. It starts with "thought", a sentence or two. Then "action" is:',
  jsonCallTool: 'with "tool_name" and "tool_parameters". The result comes in the next message.',
  jsonFinalAnswer: 'when you are done, with "answer" and, if you like, "confidence" (0 to 1).',
  jsonNeedReflection: 'if you are unsure or stuck. Do not guess: say why in "thought".',
  jsonHandoff:
    'to pass the work on, with "tool_parameters": {"next_agent_id": one of {roles}, "handover_context": what it needs to know}.',
  jsonTools: 'Your tools:',
  jsonDispatch: 'End your turn by calling the tool dispatch.',
});

const TEXT: JsonSchema = { type: 'string' };

const object = (properties: JsonSchema, required: string[]) => ({ type: 'object', properties, required });

/** The actions that are offered as tools. Each is made once, so that its size is measured once. */
const actionTools = memo((texts: ReturnType<typeof REPLY_PROMPTS.from>) => {
  const confidence = { type: 'number', description: texts.confidence };
  return {
    confidence,
    needReflection: {
      name: 'need_reflection',
      description: texts.needReflection,
      parameters: object({ reason: TEXT }, ['reason']),
    },
    finalAnswer: memo((schema: JsonSchema) => ({
      name: 'final_answer',
      description: texts.finalAnswer,
      parameters: object({ answer: plainSchema(schema), confidence }, ['answer']),
    })),
    handoffTo: memo((roles: readonly string[]) => ({
      name: 'handoff',
      description: texts.handoff,
      parameters: object({ next_agent_id: { type: 'string', enum: roles }, handover_context: TEXT }, [
        'next_agent_id',
        'handover_context',
      ]),
    })),
  };
});

const textsOf = ({ prompts }: Conversation) => REPLY_PROMPTS.from(prompts);

const portableTool = memo(({ name, description, parameters }: ToolSpec) => {
  const spec = {
    name,
    description: description.toWellFormed(),
    parameters: { type: 'object', properties: {}, ...plainSchema(parameters) },
  };
  const json = JSON.stringify(spec);
  return { spec, json, tokens: tokensIn(json) + 10 };
});

const schemaText = memo((schema: JsonSchema) => JSON.stringify(schema));

const schemaRule = ({ answer, prompts }: Conversation) =>
  typeof answer === 'string' ? [] : [fill(REPLY_PROMPTS.from(prompts).schema, { schema: schemaText(answer) })];

const answerSchema = ({ answer }: Conversation) => (typeof answer === 'string' ? TEXT : answer);

function systemOf({ system, prompts }: Conversation, rules: string[]): string {
  const { dataRule } = SHARED_PROMPTS.from(prompts);
  const all = system.includes(dataRule) ? rules : [...rules, dataRule];
  return `${system}\n\n${all.join('\n')}`.toWellFormed();
}

function withTools(conversation: Conversation, setup: RequestSetup): Preamble {
  const { answer, handoff } = conversation;
  const texts = textsOf(conversation);
  const { finalAnswer, needReflection, handoffTo } = actionTools(texts);
  const names = namesOf(setup.tools);
  const tools = [
    ...setup.tools,
    ...(answer === 'dispatch' ? [] : [finalAnswer(answerSchema(conversation))]),
    needReflection,
    ...(handoff.length > 0 ? [handoffTo(handoff)] : []),
  ].map(portableTool);
  return {
    system: systemOf(conversation, [
      texts.toolsStart,
      answer === 'dispatch' ? texts.toolsDispatch : texts.toolsFinalAnswer,
      texts.toolsNeedReflection,
      ...schemaRule(conversation),
    ]),
    tools: tools.map(({ spec: { name, description, parameters } }) => ({
      name: names.onWire(name),
      description,
      parameters: wireOf(setup).object_roots ? withObjectRoot(parameters) : parameters,
    })),
    toolTokens: tools.reduce((sum, { tokens }) => sum + tokens, 0),
  };
}

/** The actions of `json` mode that this role may take, each with how to fill in the reply. */
function actionRules(conversation: Conversation, tools: ToolSpec[]): string[] {
  const { answer, handoff } = conversation;
  const texts = textsOf(conversation);
  const all: [allowed: boolean, action: string, rule: string][] = [
    [tools.length > 0, 'call_tool', texts.jsonCallTool],
    [answer !== 'dispatch', 'final_answer', texts.jsonFinalAnswer],
    [true, 'need_reflection', texts.jsonNeedReflection],
    [handoff.length > 0, 'handoff', fill(texts.jsonHandoff, { roles: JSON.stringify(handoff) })],
  ];
  return all.filter(([allowed]) => allowed).map(([, action, rule]) => `- "${action}" ${rule}`);
}

/** One shape per action and tool. Were the fields merely optional, a small model would leave out those it needs. */
function replySchema(conversation: Conversation, tools: ToolSpec[]): JsonSchema {
  const { answer, handoff } = conversation;
  const { confidence, handoffTo } = actionTools(textsOf(conversation));
  const only = (value: string) => ({ type: 'string', enum: [value] });
  const shape = (action: string, fields: JsonSchema, optional?: JsonSchema) => {
    const required = { thought: TEXT, action: only(action), ...fields };
    return object({ ...required, ...optional }, Object.keys(required));
  };
  const final = { answer: plainSchema(answerSchema(conversation)) };
  return {
    type: 'object',
    anyOf: [
      ...tools.map((tool) =>
        shape('call_tool', { tool_name: only(tool.name), tool_parameters: portableTool(tool).spec.parameters }),
      ),
      ...(answer === 'dispatch' ? [] : [shape('final_answer', final, { confidence })]),
      shape('need_reflection', {}),
      ...(handoff.length > 0 ? [shape('handoff', { tool_parameters: handoffTo(handoff).parameters })] : []),
    ],
  };
}

function withJson(conversation: Conversation, setup: RequestSetup): Preamble {
  const { tools } = setup;
  const texts = textsOf(conversation);
  const { format } = wireOf(setup);
  return {
    system: systemOf(conversation, [
      texts.jsonStart,
      ...actionRules(conversation, tools),
      ...(tools.length > 0 ? [texts.jsonTools, ...tools.map((tool) => portableTool(tool).json)] : []),
      ...(conversation.answer === 'dispatch' ? [texts.jsonDispatch] : []),
      ...schemaRule(conversation),
    ]),
    format:
      format === 'json_schema'
        ? { type: format, name: 'reply', schema: replySchema(conversation, tools) }
        : format && { type: format },
    toolTokens: 0,
  };
}

export function preambleOf(conversation: Conversation, setup: RequestSetup): Preamble {
  return setup.mode === 'tools' ? withTools(conversation, setup) : withJson(conversation, setup);
}
