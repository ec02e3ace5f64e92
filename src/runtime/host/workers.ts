/** Runs roles' assignments in this process. */
import { LRUCache } from 'lru-cache';
import { doubtId } from '../../actors/agent/act.ts';
import { type AgentState, agentActor } from '../../actors/agent/machine.ts';
import { currentCall } from '../../actors/agent/observe.ts';
import { type Agent, address } from '../../actors/agent/state.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { parseRecord } from '../../protocol/record.ts';
import { journals, type Mailbox, mailboxSubject, SUPERVISOR } from '../../protocol/subjects.ts';
import type { Settlement } from '../bus/bus.ts';
import { sleep } from '../clock.ts';
import type { Core } from '../core.ts';
import { Desk } from './desk.ts';
import { Host, type Receipt, refusalIn } from './host.ts';
import type { Hosted } from './hosted.ts';
import { Journal } from './journal.ts';
import { deadLetter, mailTo } from './mail.ts';
import { Turns } from './turns.ts';

/** Most waits are for the supervisor, and short. A longer one costs a read of the journal. */
const CACHED_WAITERS = 200;
const ROOM_POLL_MS = 3000;

const ACK: Settlement = { kind: 'ack' };

/** The desks of one group of consumers, by journal, so that a revocation or a shutdown can reach them. */
export type Desks = Map<string, Desk>;

export class Workers {
  readonly #core: Core;
  readonly #turns = new Turns();
  readonly #waiters = new LRUCache<string, Journal<AgentState>>({ max: CACHED_WAITERS });

  constructor(core: Core) {
    this.#core = core;
  }

  /** `isPatient`: a full store is waited out, and not thrown. */
  receive(
    hosted: Hosted,
    mailbox: Mailbox,
    message: Envelope,
    claim: number,
    desks: Desks,
    isPatient: boolean,
  ): Promise<Settlement> {
    const id = journals.of(message.task_id, message.assignment_id ?? '');
    return this.#turns.take(id, async () => {
      const journal = this.#waiters.get(id) ?? new Journal(this.#core, id, agentActor);
      const desk = new Desk(this.#core, hosted);
      this.#waiters.delete(id);
      desks.set(id, desk);
      const stopWatching = this.#watch(journal, desk);
      try {
        const receipt = await this.#work(journal, desk, message, claim, isPatient);
        if (journal.state.value === 'waiting') this.#waiters.set(id, journal);
        const reason = refusalIn(receipt);
        if (reason !== undefined) {
          const letter = deadLetter(
            this.#core,
            hosted.redactor,
            mailboxSubject(mailbox),
            JSON.stringify(message),
            reason,
          );
          await this.#core.bus.send([letter]);
        }
        if (receipt.kind === 'stopped') return desk.stopped === 'revoked' ? ACK : { kind: 'retry', delayMs: 0 };
        const isTakenOver = receipt.kind === 'fenced' && !receipt.records.some(({ input }) => input.type === 'revoke');
        // Its acknowledgement would delete the message from under the worker that holds it now.
        return isTakenOver ? { kind: 'abandon' } : ACK;
      } finally {
        stopWatching();
        desks.delete(id);
        await desk.release();
      }
    });
  }

  async #work(
    journal: Journal<AgentState>,
    desk: Desk,
    message: Envelope,
    claim: number,
    isPatient: boolean,
  ): Promise<Receipt> {
    if (message.type === 'resume' && message.payload.answers && !(await this.#isSupervisors(message))) {
      return { kind: 'refused', reason: 'the supervisor did not send these answers' };
    }
    // Pruning erases the journal that would show a copy for what it is. Only mail that has lain a while can be that old.
    const isOld = this.#core.clock.now() - Date.parse(message.timestamp) > desk.hosted.leaseMs;
    if (isOld && (await this.#isPruned(message.task_id))) return { kind: 'duplicate' };
    const { name } = desk.hosted;
    let worked: Agent | undefined;
    const host = new Host(this.#core, journal, {
      exclusive: true,
      writes: ({ output }) =>
        output.filter(({ to }) => to === SUPERVISOR).map((mail) => mailTo(name, SUPERVISOR, mail)),
      announce: () => {},
      awaitRoom: async ({ message: problem }) => {
        if (!isPatient) return false;
        const { trace_id, task_id } = message;
        this.#core.log.error({ trace_id, task_id, problem }, 'a result waits for room');
        await sleep(this.#core.clock, Math.min(desk.hosted.leaseMs, ROOM_POLL_MS));
        return !desk.stopped;
      },
      effect: (state) => {
        worked = state.context.agent;
        return desk.effect(state);
      },
    });
    const receipt = await host.deliver(message, claim);
    if (receipt.kind === 'fenced' && worked) await this.#mailLate(desk.hosted, worked, receipt);
    return receipt;
  }

  async #isPruned(taskId: string): Promise<boolean> {
    const [first] = await this.#core.bus.read(journals.of(taskId, SUPERVISOR), 0, 1);
    return first !== undefined && parseRecord(first.journal, first.data).input.type === 'pruned';
  }

  /** An approval counts only if it is on the supervisor's record. */
  async #isSupervisors(resume: Envelope<'resume'>): Promise<boolean> {
    const stored = await this.#core.bus.read(journals.of(resume.task_id, SUPERVISOR));
    const sent = JSON.stringify(resume);
    return stored.some(
      ({ journal, data }) =>
        data.includes(sent) && parseRecord(journal, data).output.some(({ id }) => id === resume.id),
    );
  }

  /** What an external call returned is worth having even from a worker that has been fenced off. */
  async #mailLate(
    { name }: Hosted,
    agent: Agent,
    { lost, records }: Extract<Receipt, { kind: 'fenced' }>,
  ): Promise<void> {
    if (lost.type !== 'observation' || !agent.pending || currentCall(agent)?.effect !== 'external') return;
    const question = doubtId(agent, agent.pending.doubts + 1);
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
  #watch(journal: Journal<AgentState>, desk: Desk): () => void {
    let callOff = () => {};
    const look = async () => {
      schedule();
      const records = await journal.read(journal.head).catch(() => []);
      if (records.some(({ input }) => input.type === 'revoke')) desk.stop('revoked');
    };
    const schedule = () => {
      callOff = this.#core.clock.after(desk.hosted.leaseMs, look);
    };
    schedule();
    return () => callOff();
  }
}
