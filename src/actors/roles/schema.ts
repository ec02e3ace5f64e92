/** The JSON Schema that a model is given for a built-in kind of answer. */
import { z } from 'zod';
import { JsonSchema } from '../../protocol/json-schema.ts';
import { memo } from '../prompts/memo.ts';

/** As text, since it is part of the prompt. */
export function schemaText(answer: z.ZodType): string {
  const { $schema: _, ...schema } = z.toJSONSchema(answer, { io: 'input' });
  return JSON.stringify(schema);
}

export const schemaIn = memo((texts: { schema: string }): JsonSchema => JsonSchema.parse(JSON.parse(texts.schema)));
