/** The JSON Schema that a model is given for a built-in kind of answer. */

import { z } from 'zod';
import { Dispatch } from '../../protocol/answers.ts';
import { JsonSchema } from '../../protocol/json-schema.ts';
import type { Conversation } from '../prompts/conversation.ts';
import { memo } from '../prompts/memo.ts';

/** As text, since it is part of the prompt. */
export function schemaText(answer: z.ZodType): string {
  const { $schema: _, ...schema } = z.toJSONSchema(answer, { io: 'input' });
  return JSON.stringify(schema);
}

export const schemaIn = memo((texts: { schema: string }): JsonSchema => JsonSchema.parse(JSON.parse(texts.schema)));

/** What a program's answer must fit, if it is not text. */
export function schemaOfAnswer(answer: Conversation['answer']): JsonSchema | undefined {
  if (answer === 'text') return undefined;
  return answer === 'dispatch' ? schemaIn({ schema: schemaText(Dispatch) }) : answer;
}
