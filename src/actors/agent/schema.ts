/** The JSON Schema that a model is given for a built-in kind of answer. */
import { z } from 'zod';
import type { JsonSchema } from '../../protocol/json-schema.ts';

export function answerSchema(answer: z.ZodType): JsonSchema {
  const { $schema: _, ...schema } = z.toJSONSchema(answer, { io: 'input' });
  return schema;
}
