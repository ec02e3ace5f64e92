/** A loop that this process hosts, with the model clients and tools that all its tasks share. */

import { type Redactor, redactor } from '../common/secrets.ts';
import type { Loop } from '../config/loop.ts';
import type { Core } from '../core/core.ts';
import type { ModelClient } from '../effects/model/client.ts';
import { openModelClient } from '../effects/model/open.ts';
import { openToolRegistry, type ToolRegistry } from '../effects/tools/registry.ts';
import { ParkedRuns } from './agents/parked.ts';
import { Lanes } from './pacing/lanes.ts';
import { openRateLimiters, type RateLimiter } from './pacing/rate-limiter.ts';
import { WaitingFiles } from './waiting-files.ts';
import { openWebhook, type Webhook } from './webhook.ts';

export interface HostedLoop {
  loop: Loop;
  name: string;
  leaseMs: number;
  modelClient: ModelClient;
  /** By alias, for the models that have a rate. */
  rateLimiters: ReadonlyMap<string, RateLimiter>;
  lanes: Lanes;
  toolRegistry: ToolRegistry;
  webhook: Webhook;
  parkedAgents: ParkedRuns;
  waitingFiles: WaitingFiles;
  redactor: Redactor;
}

export function hostLoop(core: Core, loop: Loop): HostedLoop {
  const { bus, log } = core;
  return {
    loop,
    name: loop.definition.name,
    leaseMs: loop.leaseMs ?? bus.defaultLeaseMs,
    modelClient: openModelClient(loop, { log }),
    rateLimiters: openRateLimiters(core, loop),
    lanes: new Lanes(core, loop.definition),
    toolRegistry: openToolRegistry(loop, { log }),
    parkedAgents: new ParkedRuns(core),
    waitingFiles: new WaitingFiles(),
    webhook: openWebhook(core, loop),
    redactor: redactor(loop.secrets),
  };
}
