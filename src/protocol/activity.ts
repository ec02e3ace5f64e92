/** What a coding agent does beside its tool calls, which are journaled as any role's are. */
import { z } from 'zod';
import { Usage } from './usage.ts';

/** The kinds of tool in the Agent Client Protocol. A call is named `<role>.<kind>`. */
export const TOOL_KINDS = [
  'read',
  'edit',
  'delete',
  'move',
  'search',
  'execute',
  'think',
  'fetch',
  'switch_mode',
  'other',
] as const;
export type ToolKind = (typeof TOOL_KINDS)[number];

/** One call that the gateway passed on. */
export const ModelCall = z.object({
  model: z.string(),
  usage: Usage.partial(),
  /** Why it gave no whole reply. */
  error: z.string().optional(),
  duration_ms: z.number(),
});
export type ModelCall = z.infer<typeof ModelCall>;

/** The agent's id for a conversation, and the blob with the files from which it can load it. */
export const SavedConversation = z.object({ id: z.string(), hash: z.string() });
export type SavedConversation = z.infer<typeof SavedConversation>;

/** A call that needs approval, and the id of the question about it. */
export const Permission = z.object({ question: z.string(), tool: z.string(), args: z.unknown() });
export type Permission = z.infer<typeof Permission>;

const Paths = z.array(z.string());
const Timed = z.object({ duration_ms: z.number() });
/** All that another process needs to go on from here. */
const Saved = Timed.extend({ tree: z.string().optional(), conversation: SavedConversation.optional() });

export const Activity = z.discriminatedUnion('kind', [
  /** `prompt` is what it was told, and `loaded` whether that went into an earlier conversation. */
  Timed.extend({ kind: z.literal('started'), agent: z.string(), loaded: z.boolean(), prompt: z.string() }),
  Timed.extend({ kind: z.enum(['message', 'thought']), text: z.string() }),
  Timed.extend({ kind: z.literal('plan'), entries: z.array(z.object({ content: z.string(), status: z.string() })) }),
  Saved.extend({ kind: z.literal('permission'), ...Permission.shape }),
  /** An approval is used up before the agent hears of it, so that it never covers two calls. */
  Timed.extend({ kind: z.literal('permitted'), question: z.string() }),
  Saved.extend({ kind: z.literal('stopped'), changed_files: Paths.optional(), reverted: Paths.optional() }),
]);
export type Activity = z.infer<typeof Activity>;

/** What follows the activity's kind, wherever it is shown in a line. */
export function activityText(activity: Activity): string {
  switch (activity.kind) {
    case 'started':
      return `${activity.agent}, in ${activity.loaded ? 'its earlier' : 'a new'} conversation`;
    case 'message':
    case 'thought':
      return activity.text;
    case 'plan':
      return activity.entries
        .map(({ content, status }) => `[${status === 'completed' ? 'x' : ' '}] ${content}`)
        .join(' ');
    case 'permission':
      return activity.tool;
    case 'permitted':
      return activity.question;
    case 'stopped':
      return activity.reverted ? `its changes to protected files were undone: ${activity.reverted.join(', ')}` : '';
  }
}
