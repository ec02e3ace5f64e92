/** `ui`: serves the web page until it is told to stop. */
import { z } from 'zod';
import { loadLoop } from '../../runtime/index.ts';
import { servePage } from '../../web/server.ts';
import { action, Port, Text } from '../action.ts';
import { untilStopSignal } from '../exit.ts';
import { userName } from '../live/prompt.ts';
import { stderr } from '../terminal/streams.ts';

/** 0 is any free port. */
const PagePort = z.union([z.literal('0').transform(Number), Port], 'must be a port from 0 to 65535').optional();

const Arguments = {
  file: Text,
  port: PagePort,
  host: z.string().min(1, 'needs an address').optional(),
  token: z.string().min(1, 'must not be empty').optional(),
};

export const ui = action(Arguments, async ({ file, port, host, ...given }, session) => {
  const stopped = untilStopSignal();
  const token = given.token ?? (process.env.LOOP_UI_TOKEN || undefined);
  const source = file === undefined ? undefined : { loop: await loadLoop(file), reload: () => loadLoop(file) };
  const runtime = await session.runtime();
  const { log, busFlags } = session;
  const { url, close } = await servePage({ runtime, log, source, by: userName(), busFlags, host, port, token });
  await session.print({ url }, () => [url]);
  stderr.line(`ready: ${url}${token === undefined ? '' : '?token=YOUR_TOKEN'}`);
  await stopped;
  session.isStopping = true;
  await close();
});
