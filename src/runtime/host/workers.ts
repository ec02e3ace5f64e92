/** Runs roles' assignments in this process. */

import { LRUCache } from 'lru-cache';
import { agentActor } from '../../actors/agent/actor.ts';
import { unknownOutcomeId } from '../../actors/agent/calls.ts';
import type { AgentState } from '../../actors/agent/machine.ts';
import { type Agent, address, currentCall } from '../../actors/agent/state.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { parseRecord } from '../../protocol/record.ts';
import { journals, type Mailbox, SUPERVISOR } from '../../protocol/subjects.ts';
import type { Delivery, Position, Settlement } from '../bus/bus.ts';
import { sleep } from '../common/clock.ts';
import type { Core } from '../core/core.ts';
import { Journal } from '../journal/journal.ts';
import { storePrompts } from '../journal/prompts.ts';
import { EffectRunner } from './effect-runner.ts';
import { type Requirements, requirementsOf, whatIsMissing } from './fit.ts';
import { type DeliveryResult, deadLetterReason, Host } from './host.ts';
import type { HostedLoop } from './hosted.ts';
import { KeyedQueue } from './keyed-queue.ts';
import { ACK, deadLetter, mailTo } from './mail.ts';
import type { Slot } from './pacing/slots.ts';
import { RollCalls } from './roll-call.ts';

/** Most waits are for the supervisor, and short. A longer one costs a read of the journal. */
const CACHED_WAITERS = 200;
const ROOM_POLL_MS = 3000;
/** Mail that this worker does not fit comes round at least this often, and for a lease, before a person is asked. */
const MIN_REDELIVERIES = 4;
const LONGEST_HAND_BACK_MS = 1000;

/** The runners of one group of consumers, by journal, so that a revocation or a shutdown can reach them. */
export type EffectRunners = Map<string, EffectRunner>;

/** Where in this process a message is worked on. */
export interface Place {
  runners: EffectRunners;
  slot: Slot;
}

/** Keeps the agent of an assignment that waits with its turn still open. */
function parkAgent({ id, head, state }: Journal<AgentState>, runner: EffectRunner): void {
  const isMidTurn = state.value === 'waiting' && state.context.agent?.coding.phase === 'running';
  if (!runner.agentRun || runner.stopped || !isMidTurn) return;
  runner.hosted.parkedAgents.park(id, head, runner.agentRun);
  runner.agentRun = undefined;
}

export class Workers {
  readonly #core: Core;
  readonly #queue = new KeyedQueue();
  readonly #waiters = new LRUCache<string, Journal<AgentState>>({ max: CACHED_WAITERS });
  /** By assignment's journal: where in the supervisor's its latest answers were found. */
  readonly #answeredAt = new LRUCache<string, Position>({ max: CACHED_WAITERS });
  readonly #rollCalls: RollCalls;
  #promptsStored: Promise<void> | undefined;

  constructor(core: Core) {
    this.#core = core;
    this.#rollCalls = new RollCalls(core);
  }

  /** `isService` is false under `run`, where a person is watching: a full store or a mismatch is not waited out. */
  receive(
    hosted: HostedLoop,
    mailbox: Mailbox,
    message: Envelope,
    delivery: Delivery,
    { runners, slot }: Place,
    isService: boolean,
  ): Promise<Settlement> {
    const id = journals.of(message.task_id, message.assignment_id ?? '');
    // The message ahead of it may need this slot, once its wait for a rate is over.
    if (hosted.rateLimiters.size > 0 && this.#queue.has(id)) return Promise.resolve(this.#handBack(delivery));
    return this.#queue.take(id, async () => {
      const journal = this.#waiters.get(id) ?? new Journal(this.#core, id, agentActor);
      this.#waiters.delete(id);
      if (journal.length === 0 && (message.type !== 'assignment' || delivery.count > 1)) await journal.catchUp();
      const needs = requirementsOf(message, journal.state.context.agent);
      const lack = needs && (await whatIsMissing(hosted, needs));
      if (lack && (await this.#shouldHandBack(hosted, needs, message, delivery, isService)))
        return this.#handBack(delivery);
      if (needs && ['model', 'command', 'agent'].includes(needs.runs)) await this.#storePrompts();
      const runner = new EffectRunner(this.#core, hosted, { lack, isService, slot });
      runner.agentRun = hosted.parkedAgents.take(id);
      runners.set(id, runner);
      const stopWatching = this.#watchForRevocation(journal, runner);
      try {
        await runner.waitBeforeClaim(journal.state);
        if (runner.stopped === 'closing') return { kind: 'retry', delayMs: 0 };
        const receipt = await this.#work(journal, runner, message, delivery.sequence);
        if (journal.state.value === 'waiting') this.#waiters.set(id, journal);
        const reason = deadLetterReason(receipt);
        if (reason !== undefined && !(await this.#isPruned(message.task_id)))
          await this.#core.bus.send([deadLetter(this.#core, hosted, mailbox, JSON.stringify(message), reason)]);
        return await this.#settlementOf(receipt, journal, runner);
      } finally {
        stopWatching();
        runners.delete(id);
        parkAgent(journal, runner);
        await runner.release(journal.state);
      }
    });
  }

  /** Whether mail that this worker does not fit should wait for one that does. */
  async #shouldHandBack(
    hosted: HostedLoop,
    needs: Requirements,
    message: Envelope,
    delivery: Delivery,
    isService: boolean,
  ) {
    if (message.type === 'resume' && message.payload.may_adopt) return false;
    const isRecent = delivery.count < MIN_REDELIVERIES || this.#core.clock.now() - delivery.storedAt < hosted.leaseMs;
    return (isService && isRecent) || this.#rollCalls.anyFits(hosted.name, needs);
  }

  /** The delay varies, or this worker could be the first to look each time that the mail is due. */
  #handBack({ count }: Delivery): Settlement {
    const share = Number.parseInt(this.#core.clock.unique().slice(-2), 16) / 256;
    return { kind: 'retry', delayMs: Math.min(25 * count, LONGEST_HAND_BACK_MS) * (0.5 + share) };
  }

  #storePrompts(): Promise<void> {
    this.#promptsStored ??= storePrompts(this.#core.bus).catch((error) => {
      this.#promptsStored = undefined;
      throw error;
    });
    return this.#promptsStored;
  }

  async #settlementOf(
    receipt: DeliveryResult,
    journal: Journal<AgentState>,
    runner: EffectRunner,
  ): Promise<Settlement> {
    if (receipt.kind !== 'stopped' && receipt.kind !== 'fenced') return ACK;
    if (receipt.kind === 'stopped' && runner.stopped === 'closing') return { kind: 'retry', delayMs: 0 };
    if (receipt.kind === 'stopped') await journal.catchUp();
    // A revocation that a retry has undone leaves the work open. Otherwise another worker has taken over, and an
    // acknowledgement would delete the message from under it.
    const isRevoked = receipt.kind !== 'fenced' || receipt.records.some(({ input }) => input.type === 'revoke');
    return isRevoked && journal.state.value === 'closed' ? ACK : { kind: 'abandon' };
  }

  async #work(
    journal: Journal<AgentState>,
    runner: EffectRunner,
    message: Envelope,
    claim: number,
  ): Promise<DeliveryResult> {
    const { type, payload } = message.type === 'reopen' ? message.payload : message;
    if (type === 'resume' && payload.answers && !(await this.wasSentBySupervisor(journal.id, message))) {
      return { kind: 'refused', reason: 'the supervisor did not send these answers' };
    }
    // Pruning erases the journal that would show a copy for what it is. Only mail that has lain a while can be that old.
    const isOld = this.#core.clock.now() - Date.parse(message.timestamp) > runner.hosted.leaseMs;
    if (isOld && (await this.#isPruned(message.task_id))) return { kind: 'duplicate' };
    const { name } = runner.hosted;
    let worked: Agent | undefined;
    const host = new Host(this.#core, journal, {
      exclusive: true,
      writes: ({ output }) =>
        output.filter(({ to }) => to === SUPERVISOR).map((mail) => mailTo(name, SUPERVISOR, mail)),
      announce: () => {},
      awaitRoom: async ({ message: problem }) => {
        if (!runner.isService) return false;
        const { trace_id, task_id } = message;
        this.#core.log.error({ trace_id, task_id, problem }, 'a result waits for room');
        await sleep(this.#core.clock, Math.min(runner.hosted.leaseMs, ROOM_POLL_MS));
        return !runner.stopped;
      },
      effect: (state) => {
        worked = state.context.agent;
        return runner.effect(state);
      },
    });
    const receipt = await host.deliver(message, claim);
    if (receipt.kind === 'fenced' && worked) await this.#mailLateResult(runner.hosted, worked, receipt);
    return receipt;
  }

  async #isPruned(taskId: string): Promise<boolean> {
    const [first] = await this.#core.bus.read(journals.of(taskId, SUPERVISOR), 0, 1);
    return first !== undefined && parseRecord(first.journal, first.data).input.type === 'pruned';
  }

  /** An approval counts only if it is on the supervisor's record. */
  async wasSentBySupervisor(assignment: string, message: Envelope): Promise<boolean> {
    const sent = JSON.stringify(message);
    for (const after of new Set([this.#answeredAt.get(assignment) ?? 0, 0])) {
      const stored = await this.#core.bus.read(journals.of(message.task_id, SUPERVISOR), after);
      const found = stored.find(
        ({ journal, data }) =>
          data.includes(sent) && parseRecord(journal, data).output.some(({ id }) => id === message.id),
      );
      if (!found) continue;
      this.#answeredAt.set(assignment, found.position);
      return true;
    }
    return false;
  }

  /** What an external call returned is worth having even from a worker that has been fenced off. */
  async #mailLateResult(
    { name }: HostedLoop,
    agent: Agent,
    { lost, records }: Extract<DeliveryResult, { kind: 'fenced' }>,
  ): Promise<void> {
    if (lost.type !== 'observation' || !agent.pending || currentCall(agent)?.effect !== 'external') return;
    const question = unknownOutcomeId(agent, agent.pending.interruptions + 1);
    const wait = records.flatMap(({ output }) => output).find(({ type }) => type === 'wait');
    const body = { type: 'late', payload: { question, observation: lost.payload } } as const;
    const id = `${question}-late`;
    const header = {
      id,
      idempotency_key: `${agent.assignment.task_id}/${id}`,
      depends_on: [(wait ?? agent.assignment).id],
    };
    await this.#core.bus.send([
      mailTo(name, SUPERVISOR, { ...address(agent, body, this.#core.clock.now(), SUPERVISOR), ...header }),
    ]);
  }

  /** The broadcast of a revocation can be lost, so long work also looks for one. */
  #watchForRevocation(journal: Journal<AgentState>, runner: EffectRunner): () => void {
    let cancelTimer = () => {};
    const look = async () => {
      schedule();
      const records = await journal.read(journal.head).catch(() => []);
      if (records.some(({ input }) => input.type === 'revoke')) runner.stop('revoked');
    };
    const schedule = () => {
      cancelTimer = this.#core.clock.after(runner.hosted.leaseMs, look);
    };
    schedule();
    return () => cancelTimer();
  }
}
