/** A file that comes with a task. Its content is on the bus once, under its hash; records hold only this. */
import { z } from 'zod';
import { Image } from './image.ts';

/** Text, or the text of a PDF. The hash is that of the text. */
const Document = z.object({ hash: z.string(), media_type: z.literal('text/plain'), name: z.string() });

export const Attachment = z.union([Image, Document]);
export type Attachment = z.infer<typeof Attachment>;

export const isImage = (attachment: Attachment): attachment is Image => attachment.media_type !== 'text/plain';

/** The text of each attached document, by hash. */
export type DocumentTexts = ReadonlyMap<string, string>;
