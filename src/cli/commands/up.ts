/** `up`: a whole deployment on this machine. It keeps nats-server, a process per role and the web page running. */

import type { z } from 'zod';
import { UsageError } from '../../protocol/errors.ts';
import { productOf } from '../../protocol/role-kinds.ts';
import { SUPERVISOR } from '../../protocol/subjects.ts';
import { type Loop, loadLoop } from '../../runtime/index.ts';
import { action, Port } from '../action.ts';
import { untilStopSignal } from '../exit.ts';
import type { Session } from '../session.ts';
import { stderr } from '../terminal/streams.ts';
import { oneLine, shellWords } from '../terminal/text.ts';
import { type Child, natsServer, subcommandProcess } from '../up/children.ts';
import { keepRunning, type Restarted } from '../up/restart.ts';
import { ServeArgs } from './serve.ts';

const PAGE = 'the web page';

const Arguments = ServeArgs.extend({ natsPort: Port, uiPort: Port });
type Arguments = z.output<typeof Arguments>;

/** The table of children: each row is a `loopwright` command that keeps running. */
function childrenOf({ definition }: Loop, given: Arguments, session: Session): { name: string; args: string[] }[] {
  // The supervisor's process serves the analyst too.
  const own = definition.roles.filter(({ runs, kind }) => runs !== 'external' && productOf(kind) !== 'advice');
  const roles = [SUPERVISOR, ...own.map(({ name }) => name)];
  const sandbox = session.sandbox ? [] : ['--no-sandbox'];
  const serving = [
    `--drain=${given.drain}`,
    ...(given.concurrency ? [`--concurrency=${given.concurrency}`] : []),
    ...sandbox,
  ];
  const page = [...(given.uiPort ? [`--port=${given.uiPort}`] : []), ...sandbox];
  return [
    ...roles.map((name) => ({ name, args: ['serve', `--role=${name}`, ...serving, '--', given.file] })),
    { name: PAGE, args: ['ui', ...page, '--', given.file] },
  ];
}

export const up = action(Arguments.shape, async (given, session) => {
  if (session.nats && given.natsPort !== undefined) {
    throw new UsageError('--nats-port is for the server that up starts, and with --nats or NATS_URL it starts none.');
  }
  const stopped = untilStopSignal();
  const loop = await loadLoop(given.file);
  session.enableInfoLogs();
  const { data, log } = session;
  const server = session.nats
    ? undefined
    : keepRunning('nats-server', natsServer({ data, log, port: given.natsPort }), log);
  const children: Restarted<Child>[] = [];
  try {
    const url = session.nats ?? (await server?.ready)?.url;
    // A URL may hold a password, and any user can read a process's arguments.
    const env = { ...process.env, NATS_URL: url, LOOP_DATA: data, LOG_LEVEL: log.level };
    const rows = childrenOf(loop, given, session);
    children.push(...rows.map(({ name, args }) => keepRunning(name, subcommandProcess(name, args, env), log)));
    const started = await Promise.race([Promise.all(children.map(({ ready }) => ready)), stopped]);
    if (typeof started === 'string') return;

    const submit = server
      ? shellWords(['loopwright', 'submit', given.file, '--nats', `${url}`])
      : session.suggest('submit', given.file);
    stderr.line(
      oneLine(
        `ready: ${rows.map(({ name }) => name).join(', ')} (${started.at(-1)?.readyText}). Send work with: ${submit}`,
      ),
    );
    await stopped;
  } finally {
    // The roles need the server while they drain.
    await Promise.all(children.map((child) => child.stop()));
    await server?.stop();
  }
});
