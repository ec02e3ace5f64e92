/**
 * Lists a server's tools. The SDK's own list is refused whole for one malformed tool, and never ends on a server that
 * marks its last page with an empty cursor.
 */
import { type Client, ProtocolError } from '@modelcontextprotocol/client';
import { z } from 'zod';
import type { ServerSetup } from './setup.ts';

const MAX_PAGES = 100;
const PAGE_TIMEOUT_MS = 30_000;

const Page = z.object({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });

const ListedTool = z.object({
  name: z.string().min(1),
  description: z.string().catch(''),
  inputSchema: z.looseObject({ type: z.literal('object').default('object') }).prefault({}),
  annotations: z.object({ readOnlyHint: z.boolean().optional() }).catch({}),
  execution: z.object({ taskSupport: z.string().optional() }).catch({}),
});
export type ListedTool = z.infer<typeof ListedTool>;

export async function listTools(client: Client, { name, log, redactor }: ServerSetup): Promise<ListedTool[]> {
  const tools = new Map<string, ListedTool>();
  const followed = new Set<string>();
  let cursor: string | undefined;
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    // An empty cursor is a cursor, by the standard. A server that means "no more" by it starts again, or refuses it.
    const page = await client
      .request({ method: 'tools/list', params: { cursor } }, Page, { timeout: PAGE_TIMEOUT_MS })
      .catch((error) => (cursor === '' && error instanceof ProtocolError ? undefined : Promise.reject(error)));
    const before = tools.size;
    for (const listed of page?.tools ?? []) {
      const { data: tool, error } = ListedTool.safeParse(listed);
      if (tool) tools.set(tool.name, tool);
      else log.warn({ server: name, problem: redactor.text(z.prettifyError(error)) }, 'an MCP tool is left out');
    }
    const next = page?.nextCursor ?? undefined;
    if (next === undefined || (followed.has(next) && tools.size === before)) return [...tools.values()];
    cursor = next;
    followed.add(next);
  }
  throw new Error(`its list of tools has more than ${MAX_PAGES} pages`);
}
