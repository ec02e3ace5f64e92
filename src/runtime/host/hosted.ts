/** A loop that this process hosts, with the model clients and tools that all its tasks share. */
import type { Core } from '../core.ts';
import type { Loop } from '../loop/loop.ts';
import type { Mind } from '../model/mind.ts';
import { openMind } from '../model/open.ts';
import { type Redactor, redactor } from '../secrets.ts';
import { openToolbox } from '../tools/toolbox.ts';
import type { Toolbox } from '../tools/toolbox-contract.ts';

export interface Hosted {
  loop: Loop;
  name: string;
  leaseMs: number;
  mind: Mind;
  toolbox: Toolbox;
  redactor: Redactor;
}

export function hostedOf({ bus, log }: Core, loop: Loop): Hosted {
  return {
    loop,
    name: loop.definition.name,
    leaseMs: loop.leaseMs ?? bus.defaultLeaseMs,
    mind: openMind(loop, { log }),
    toolbox: openToolbox(loop, { log }),
    redactor: redactor(loop.secrets),
  };
}
