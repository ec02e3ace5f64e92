/** The messages between the embedding process and its parent. Requests are answered in order. */
import { z } from 'zod';

/** Some models embed a question and a stored text differently. */
export const EmbedPurpose = z.enum(['query', 'entry']);
export type EmbedPurpose = z.infer<typeof EmbedPurpose>;

export const EmbedRequest = z.object({ texts: z.array(z.string()), purpose: EmbedPurpose });
export type EmbedRequest = z.infer<typeof EmbedRequest>;

export const Embedding = z.object({
  /** Identifies the weights. Only vectors of one model can be compared. */
  model: z.string(),
  /** Of length 1, or all zeros if the model cannot read the text: its vector would be noise. */
  vector: z.instanceof(Float32Array),
  /** The cosine that this model gives to unrelated texts. */
  baseline: z.number(),
  /** The share of the text's letters that are in a script which the model knows, or 0 if they are the minority. */
  legibility: z.number(),
});
export type Embedding = z.infer<typeof Embedding>;

export const WorkerReply = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('progress'), text: z.string() }),
  z.object({ kind: z.literal('ready'), model: z.string() }),
  z.object({ kind: z.literal('embedded'), embeddings: z.array(Embedding) }),
  z.object({ kind: z.literal('failed'), reason: z.string() }),
]);
export type WorkerReply = z.infer<typeof WorkerReply>;
