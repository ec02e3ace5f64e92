/** Where one worker performs an assignment's effects: its private files, its deadline, and the means to stop it. */

import { type AgentEffect, effectOf } from '../../actors/agent/actor.ts';
import { deadlineOf } from '../../actors/agent/limits.ts';
import type { AgentState } from '../../actors/agent/machine.ts';
import type { Agent } from '../../actors/agent/state.ts';
import { mailboxOf } from '../../protocol/definition.ts';
import type { Body } from '../../protocol/envelope.ts';
import type { Call, Failure } from '../../protocol/steps.ts';
import { nestedScope } from '../../protocol/task-options.ts';
import type { Core } from '../core/core.ts';
import type { Turn } from '../effects/model/client.ts';
import { describeThrown, sanitizeMessage } from '../effects/tools/result.ts';
import type { Checkout } from '../effects/workspace/workspace.ts';
import type { AgentRun } from './agents/run.ts';
import type { HostedLoop } from './hosted.ts';
import { originOf } from './origin.ts';
import { type RateLimiter, standingOf } from './pacing/rate-limiter.ts';
import type { Slot } from './pacing/slots.ts';
import { act } from './steps/act.ts';
import { check } from './steps/check.ts';
import { stopAgent } from './steps/coding-agent.ts';
import { hasAnswered } from './steps/endpoint.ts';
import { gather } from './steps/gather.ts';
import { remember } from './steps/remember.ts';
import type { EffectHandler, StepContext } from './steps/step.ts';
import { think } from './steps/think.ts';

const EFFECTS: Record<Exclude<AgentEffect, 'remembering' | 'stopping'>, EffectHandler> = {
  gathering: gather,
  checking: check,
  thinking: think,
  acting: act,
};

export class EffectRunner implements StepContext {
  readonly core: Core;
  readonly hosted: HostedLoop;
  /** False under `run`. */
  readonly isService: boolean;
  readonly checkedCalls = new WeakSet<Call>();
  /** What the assignment needs that no worker has. */
  readonly #missing: string | undefined;
  /** Why its work was stopped. */
  stopped: 'revoked' | 'closing' | undefined;
  agentRun: AgentRun | undefined;
  #abort = new AbortController();
  #checkout: Promise<Checkout> | undefined;
  #started = 0;
  #mustCheckIn = false;
  #cancelDeadline = () => {};
  readonly #slot: Slot;
  #isWaitingForRate = false;
  #isDraining = false;
  /** A turn that was taken ahead of the next call. */
  #earlyTurn: Turn | undefined;

  constructor(
    core: Core,
    hosted: HostedLoop,
    { lack, isService, slot }: { lack: string | undefined; isService: boolean; slot: Slot },
  ) {
    this.#slot = slot;
    this.#missing = lack;
    this.isService = isService;
    this.core = core;
    this.hosted = hosted;
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  get elapsedMs(): number {
    return Math.max(0, this.core.clock.now() - this.#started);
  }

  stop(why: 'revoked' | 'closing'): void {
    this.stopped ??= why;
    this.#abort.abort(new Error(why === 'revoked' ? 'The assignment was revoked' : 'The worker is shutting down'));
  }

  /** Work in hand is finished, but a wait for a rate is left to another process. */
  drain(): void {
    this.#isDraining = true;
    if (this.#isWaitingForRate) this.stop('closing');
  }

  takeTurn(agent: Agent, alias: string, tokens: number): Promise<Turn> | undefined {
    const [limiter, early] = [this.hosted.rateLimiters.get(alias), this.#earlyTurn];
    if (!limiter) return undefined;
    this.#earlyTurn = undefined;
    if (early && alias === agent.role.model) return Promise.resolve(early);
    const { clock } = this.core;
    const askedAt = clock.now();
    this.#setDeadline(agent.budget.until);
    return this.#waitForRate(limiter, agent, tokens).finally(() => {
      this.#started += clock.now() - askedAt;
      this.#setDeadline(deadlineOf(agent, this.#started));
    });
  }

  /**
   * A claim counts as a crash, and an assignment may wait for its rate through many deploys. So one that has been taken
   * over before waits first, and is claimed only when its call can be made.
   */
  async waitBeforeClaim({ value, context: { agent } }: AgentState): Promise<void> {
    if (value !== 'thinking' || agent?.role.runs !== 'model' || agent.streaks.claims === 0) return;
    const limiter = this.hosted.rateLimiters.get(agent.role.model ?? '');
    if (limiter) this.#earlyTurn = await this.#waitForRate(limiter, agent, 0).catch(() => undefined);
  }

  #waitForRate(limiter: RateLimiter, { assignment }: Agent, tokens: number): Promise<Turn> {
    if (this.#isDraining) this.stop('closing');
    this.#isWaitingForRate = true;
    return limiter.take({ ...standingOf(assignment), tokens, signal: this.signal, slot: this.#slot }).finally(() => {
      this.#isWaitingForRate = false;
    });
  }

  #setDeadline(at: number | undefined): void {
    const { clock } = this.core;
    this.#cancelDeadline();
    if (at === undefined) return;
    // A timer can fire before the clock shows its time, and the agent would then blame the wrong limit.
    this.#cancelDeadline = clock.after(at - clock.now(), () =>
      clock.now() < at ? this.#setDeadline(at) : this.#abort.abort(new Error('The time is up')),
    );
  }

  /** Has the agent report to the supervisor before its next model call. Nothing in flight is cut off. */
  requestCheckIn(): void {
    this.#mustCheckIn = true;
  }

  failure(kind: Failure['kind'], reason: string): Body<'failure'> {
    const { redactor, loop } = this.hosted;
    const offer = kind === 'mismatch' && { definition: loop.definition };
    return {
      type: 'failure',
      payload: { kind, reason: sanitizeMessage(reason, redactor), ...offer, duration_ms: this.elapsedMs },
    };
  }

  files({ tree, assignment }: Agent): Promise<Checkout> {
    const { workspace } = this.hosted.loop;
    if (tree === undefined || !workspace)
      return Promise.reject(new Error('The task and this loop file do not both have a workspace.'));
    const open = async () =>
      (await this.hosted.waitingFiles.take(assignment, tree)) ??
      (await this.core.workspaces()).checkout(tree, workspace, await originOf(this.core.bus, assignment, workspace));
    this.#checkout ??= open();
    return this.#checkout;
  }

  memoryOf({ assignment }: Agent) {
    const { memory, env } = this.hosted.loop;
    const { memory_scope = memory?.scope, task_scope } = assignment.payload;
    if (task_scope === undefined) return { ...memory, scope: memory_scope, env };
    const parent = memory_scope ?? this.hosted.name;
    return { ...memory, scope: nestedScope(parent, task_scope), parent, env };
  }

  /** `state` is the one in which the assignment is left. */
  async release({ value, context: { agent } }: AgentState): Promise<void> {
    await this.agentRun?.close();
    const { loop, waitingFiles } = this.hosted;
    const checkout = await this.#checkout?.catch(() => undefined);
    const goesOn = value === 'waiting' && agent?.role.runs === 'model' && !this.stopped;
    if (agent && value === 'closed') await waitingFiles.take(agent.assignment, undefined);
    if (checkout && goesOn && (loop.workspace?.scratch || loop.workspace?.git))
      waitingFiles.hold(agent.assignment, checkout);
    else await checkout?.release();
  }

  effect(state: AgentState): (() => Promise<Body | undefined>) | undefined {
    const effect = effectOf(state);
    const { agent } = state.context;
    return effect && agent && (() => this.#perform(effect, agent));
  }

  /** Someone who has just typed `run` should hear of a wrong address at once, and not after `max_outage`. */
  async #markIfNeverAnswered(failure: Body<'failure'>, agent: Agent): Promise<Body<'failure'>> {
    const { kind, model } = failure.payload;
    if (this.isService || (kind !== 'transient' && kind !== 'timeout') || (await hasAnswered(this, agent, model)))
      return failure;
    return { ...failure, payload: { ...failure.payload, never_answered: true } };
  }

  async #perform(effect: AgentEffect, agent: Agent): Promise<Body | undefined> {
    if (this.stopped) return undefined;
    if (this.#mustCheckIn && effect === 'thinking' && (agent.role.runs === 'model' || agent.role.runs === 'agent'))
      return { type: 'check_in', payload: {} };
    const { clock } = this.core;
    const name = mailboxOf(agent.role);
    const role = this.hosted.loop.roles.get(name);
    this.#started = clock.now();
    // Nothing can take over from a failure to store memories, so that is left to a redelivery.
    if (effect === 'remembering') return remember(this, agent);
    // Neither the deadline nor a mismatch may keep an agent from being stopped.
    if (effect === 'stopping') return stopAgent(this, agent);
    if (this.#missing || !role) return this.failure('mismatch', this.#missing ?? `The task needs the role "${name}".`);

    this.#setDeadline(deadlineOf(agent, this.#started));
    const body = await EFFECTS[effect](this, agent, role).catch((error) =>
      this.failure('error', describeThrown(error)),
    );
    this.#setDeadline(undefined);
    if (!this.signal.aborted) return body.type === 'failure' ? this.#markIfNeverAnswered(body, agent) : body;
    if (this.stopped) return undefined;
    this.#abort = new AbortController();
    const usage = 'usage' in body.payload ? body.payload.usage : undefined;
    return { type: 'expired', payload: { duration_ms: this.elapsedMs, ...(usage && { usage }) } };
  }
}
