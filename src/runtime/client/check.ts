/** Draws a loop's statechart, and finds what this machine lacks to run the loop. */

import type { Logger } from 'pino';
import { chartOf } from '../../actors/supervisor/flow/chart.ts';
import { mermaidOf } from '../../actors/supervisor/flow/mermaid.ts';
import { RefusedError } from '../../protocol/errors.ts';
import { serverVersion } from '../bus/nats/server.ts';
import { checkLoop, descendantsOf, type Loop } from '../config/loop.ts';
import { type RuntimeOptions, settingsOf } from '../core/open.ts';
import { whyAgentCannotRun } from '../effects/agents/locate.ts';
import { whyModelIsUnusable } from '../effects/model/access.ts';
import { probe } from '../effects/model/probe.ts';
import { sandboxProblem } from '../effects/workspace/sandbox.ts';
import { localRolesOf, runsCommands } from '../host/served-roles.ts';

export interface CheckOptions extends Pick<RuntimeOptions, 'nats' | 'log'> {
  /** Makes two small calls to each model, to see which mode works. */
  probe?: boolean;
}

export interface CheckReport {
  loop: string;
  /** The definition's hash. */
  definition: string;
  /** In Mermaid. */
  statechart: string;
  warnings: readonly string[];
  needs: Need[];
}

/** Something that the loop needs of this machine. `text` says what was found, or what to do. */
interface Need {
  need: 'model' | 'agent' | 'sandbox' | 'server';
  ok: boolean;
  text: string;
}

async function modelNeeds(loop: Loop, probing: boolean): Promise<Need[]> {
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

function agentNeeds({ roles }: Loop): Need[] {
  return [...roles].flatMap(([name, { agent }]) => {
    const problem = agent && whyAgentCannotRun(agent);
    return agent ? { need: 'agent', ok: !problem, text: problem ?? `The agent of "${name}" is installed.` } : [];
  });
}

async function childNeeds(child: Loop, probing: boolean): Promise<Need[]> {
  const needs = [...(await modelNeeds(child, probing)), ...agentNeeds(child)];
  return needs.map((need) => ({ ...need, text: `In the loop "${child.definition.name}": ${need.text}` }));
}

async function sandboxNeeds(loop: Loop): Promise<Need[]> {
  if (!localRolesOf(loop).some(runsCommands)) return [];
  const problem = await sandboxProblem();
  return [{ need: 'sandbox', ok: !problem, text: problem ?? 'The sandbox works.' }];
}

async function serverNeed(nats: string | undefined, log: Logger): Promise<Need> {
  try {
    if (!nats)
      return { need: 'server', ok: true, text: `nats-server ${await serverVersion()} is installed, for \`up\`.` };
    const { openNatsBus } = await import('../bus/nats/bus.ts');
    await (await openNatsBus(nats, process.env, log)).close();
    return { need: 'server', ok: true, text: 'The NATS server answers.' };
  } catch (error) {
    if (!(error instanceof RefusedError)) throw error;
    return { need: 'server', ok: false, text: nats ? error.message : `For \`up\` only: ${error.message}` };
  }
}

export async function check(loop: Loop, options: CheckOptions = {}): Promise<CheckReport> {
  checkLoop(loop);
  const { definition, warnings } = loop;
  const { nats, log } = settingsOf(options);
  const needs = await Promise.all([
    modelNeeds(loop, options.probe === true),
    agentNeeds(loop),
    ...descendantsOf(loop).map((child) => childNeeds(child, options.probe === true)),
    sandboxNeeds(loop),
    serverNeed(nats, log),
  ]);
  const statechart = mermaidOf(chartOf(definition));
  return { loop: definition.name, definition: definition.hash, statechart, warnings, needs: needs.flat() };
}

/** Whether each role's model has a name and a key here. */
export function canCallModels(loop: Loop): boolean {
  return [loop, ...descendantsOf(loop)].every((each) => {
    const used = [...each.models].filter(([alias]) => each.definition.roles.some(({ model }) => model === alias));
    return !used.some(([alias, config]) => whyModelIsUnusable(each, alias, config));
  });
}
