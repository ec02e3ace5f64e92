/** `login`: signs a person in to an MCP server. */
import { z } from 'zod';
import { loadLoop, login } from '../../runtime/index.ts';
import { action } from '../action.ts';
import { stderr } from '../terminal/streams.ts';
import { oneLine } from '../terminal/text.ts';

export const signIn = action({ file: z.string(), server: z.string() }, async (given, session) => {
  const open = (url: string) => stderr.line(`Open this address in a browser on this machine, and sign in:\n\n${url}\n`);
  const result = await login(await loadLoop(given.file), given.server, { open });
  await session.print(result, () => [oneLine(`Signed in to ${result.server}. The tokens are in ${result.file}.`)]);
});
