/** `check`: validates a loop file, draws its statechart, and says what this machine lacks to run it. */
import { z } from 'zod';
import { chartOf } from '../../actors/supervisor/flow/chart.ts';
import { mermaidOf } from '../../actors/supervisor/flow/mermaid.ts';
import { RefusedError } from '../../protocol/errors.ts';
import { serverVersion } from '../../runtime/bus/nats/server.ts';
import { loadLoop } from '../../runtime/config/load.ts';
import type { Loop } from '../../runtime/config/loop.ts';
import { whyModelIsUnusable } from '../../runtime/effects/model/endpoint/access.ts';
import { probe } from '../../runtime/effects/model/probe.ts';
import { sandboxProblem } from '../../runtime/effects/workspace/sandbox.ts';
import { runsCommands } from '../../runtime/host/served-roles.ts';
import { action, Switch } from '../action.ts';
import { EXIT } from '../exit.ts';
import { paragraphs } from '../present/outcome.ts';
import type { Session } from '../session.ts';
import { plural } from '../terminal/figures.ts';
import { stdout } from '../terminal/streams.ts';
import { oneLine } from '../terminal/text.ts';

interface Need {
  need: 'model' | 'sandbox' | 'server';
  ok: boolean;
  text: string;
}

async function models(loop: Loop, probing: boolean): Promise<Need[]> {
  const inUse = [...loop.models].filter(([alias]) => alias in loop.definition.models || alias === loop.summariser);
  const needs = inUse.map(async ([alias, config]) => {
    // A model without a name may lack a key too, and the user should hear of both at once.
    const obstacles = new Set(
      [config, { ...config, model: alias }].flatMap((it) => whyModelIsUnusable(loop, alias, it) ?? []),
    );
    if (obstacles.size > 0) return [...obstacles].map((text) => ({ ok: false, text }));
    if (probing) return [await probe(loop, alias)];
    return [{ ok: true, text: `Model "${alias}" is ${config.model} at ${new URL(config.baseUrl).host}.` }];
  });
  return (await Promise.all(needs)).flat().map(({ ok, text }) => ({ need: 'model', ok, text }));
}

async function sandbox(loop: Loop): Promise<Need[]> {
  if (!runsCommands(loop)) return [];
  const problem = await sandboxProblem();
  return [{ need: 'sandbox', ok: !problem, text: problem ?? 'The sandbox works.' }];
}

async function server({ nats, log }: Session): Promise<Need> {
  try {
    if (!nats)
      return { need: 'server', ok: true, text: `nats-server ${await serverVersion()} is installed, for \`up\`.` };
    const { openNatsBus } = await import('../../runtime/bus/nats/bus.ts');
    await (await openNatsBus(nats, process.env, log)).close();
    return { need: 'server', ok: true, text: 'The NATS server answers.' };
  } catch (error) {
    if (!(error instanceof RefusedError)) throw error;
    return { need: 'server', ok: false, text: nats ? error.message : `For \`up\` only: ${error.message}` };
  }
}

export const check = action({ file: z.string(), probe: Switch }, async (given, session) => {
  const loop = await loadLoop(given.file, { lenient: true });
  const { definition, warnings } = loop;
  const needs = (await Promise.all([models(loop, given.probe), sandbox(loop), server(session)])).flat();
  const statechart = mermaidOf(chartOf(definition));
  const { green, red, yellow } = stdout.colours;
  const report = { loop: definition.name, definition: definition.hash, statechart, warnings, needs };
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
