/** `check`: validates a loop file, draws its statechart, and says what this machine lacks to run it. */
import { z } from 'zod';
import { check, loadLoop } from '../../runtime/index.ts';
import { action, Switch } from '../action.ts';
import { EXIT } from '../exit.ts';
import { paragraphs } from '../present/outcome.ts';
import { plural } from '../terminal/figures.ts';
import { stdout } from '../terminal/streams.ts';
import { oneLine } from '../terminal/text.ts';

export const checkFile = action({ file: z.string(), probe: Switch }, async (given, session) => {
  const loop = await loadLoop(given.file, { lenient: true });
  const { definition } = loop;
  const report = await check(loop, { probe: given.probe, nats: session.nats, log: session.log });
  const { statechart, warnings, needs } = report;
  const { green, red, yellow } = stdout.colours;
  await session.print(report, () =>
    paragraphs(
      [oneLine(`${given.file} is valid: a ${definition.flow.type} of ${plural(definition.roles.length, 'role')}.`)],
      [statechart],
      [
        ...warnings.map((warning) => `${yellow('warning')}  ${oneLine(warning)}`),
        ...needs.map(({ ok, text }) => `${ok ? green('ok     ') : red('missing')}  ${oneLine(text)}`),
      ],
    ),
  );
  return given.probe && needs.some(({ need, ok }) => need === 'model' && !ok) ? EXIT.failed : EXIT.ok;
});
