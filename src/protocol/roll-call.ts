/** What `status` asks a loop's workers on `workers.<loop>`, and what each answers. */
import { z } from 'zod';

/** One `serve`. */
export const WorkerStatus = z.object({
  /** Its host's name and its process id. */
  id: z.string(),
  loop: z.string(),
  roles: z.array(z.string()),
  /** The assignments that it works on, and how many it may. A supervisor's short turns do not count. */
  busy: z.number(),
  slots: z.number(),
});
export type WorkerStatus = z.infer<typeof WorkerStatus>;

export const StatusRequest = z.object({ report: z.string() });
export const StatusReply = z.object({ reporting: z.string(), worker: WorkerStatus });
