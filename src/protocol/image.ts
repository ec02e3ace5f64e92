/** An image that a model is shown. Its bytes are on the bus once, under their hash; records hold only this. */
import { z } from 'zod';

export const Image = z.object({
  hash: z.string(),
  media_type: z.enum(['image/png', 'image/jpeg', 'image/gif', 'image/webp']),
  /** The file's name, or the tool that gave it. */
  name: z.string(),
  width: z.number(),
  height: z.number(),
});
export type Image = z.infer<typeof Image>;
