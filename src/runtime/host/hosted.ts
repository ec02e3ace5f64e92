/** A loop that this process hosts, with the model clients and tools that all its tasks share. */
import type { Core } from '../core.ts';
import type { Loop } from '../loop/loop.ts';
import type { Mind } from '../model/mind.ts';
import { openMind } from '../model/open.ts';
import { type Redactor, redactor } from '../secrets.ts';
import { openToolbox } from '../tools/toolbox.ts';
import type { Toolbox } from '../tools/toolbox-contract.ts';
import { openWebhook, type Webhook } from './webhook.ts';

export interface Hosted {
  loop: Loop;
  name: string;
  leaseMs: number;
  mind: Mind;
  toolbox: Toolbox;
  webhook: Webhook;
  redactor: Redactor;
}

export function hostedOf(core: Core, loop: Loop): Hosted {
  const { bus, log } = core;
  return {
    loop,
    name: loop.definition.name,
    leaseMs: loop.leaseMs ?? bus.defaultLeaseMs,
    mind: openMind(loop, { log }),
    toolbox: openToolbox(loop, { log }),
    webhook: openWebhook(core, loop),
    redactor: redactor(loop.secrets),
  };
}
