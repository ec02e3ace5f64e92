/** What each of an agent's effects is given by the worker that performs it. */

import type { Agent } from '../../../actors/agent/state.ts';
import type { Body } from '../../../protocol/envelope.ts';
import type { Call, Failure } from '../../../protocol/steps.ts';
import type { LocalRole } from '../../config/loop.ts';
import type { Core } from '../../core/core.ts';
import type { LoopMemory } from '../../effects/memory/memory.ts';
import type { Turn } from '../../effects/model/client.ts';
import type { Checkout } from '../../effects/workspace/workspace.ts';
import type { AgentRun } from '../agents/run.ts';
import type { HostedLoop } from '../hosted.ts';

export interface StepContext {
  readonly core: Core;
  readonly hosted: HostedLoop;
  /** Aborts at the deadline, on a revocation, and when the worker shuts down. */
  readonly signal: AbortSignal;
  /** How long the current effect has taken. */
  readonly elapsedMs: number;
  /** The calls that were checked here, against this process's tools. */
  readonly checkedCalls: WeakSet<Call>;
  /** The assignment's coding agent, if this worker has started one. */
  agentRun: AgentRun | undefined;
  /** Waits for the model's rate, if it has one, with no slot held and the role's clock stopped. */
  takeTurn(agent: Agent, alias: string, estimatedTokens: number): Promise<Turn> | undefined;
  failure(kind: Failure['kind'], reason: string): Body<'failure'>;
  /** The assignment's private folder. It starts from the last tree on record, so a crashed step leaves no trace. */
  files(agent: Agent): Promise<Checkout>;
  /** Where the assignment's memories are kept, and how they are searched. */
  memoryOf(agent: Agent): LoopMemory;
}

export type EffectHandler = (step: StepContext, agent: Agent, role: LocalRole) => Promise<Body>;
