/** The built-in prompt text of one engine, as it is stored. */
import { z } from 'zod';

/** By group, then by name. A `{name}` in a text is filled in when it is used. */
export const Prompts = z.record(z.string(), z.record(z.string(), z.string()));
export type Prompts = z.infer<typeof Prompts>;
