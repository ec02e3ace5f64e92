/** Plays the people and the machines around one scenario's task, through the library of any build. */
import { setTimeout as sleep } from 'node:timers/promises';
import { hang, receiptOf } from './doubles.js';
import { openLedger } from './ledger.js';
import { keysOf } from './scenario-loop.js';

const POLL_MS = 20;
const MOST_TURNS = 20;

/** By kind of question. A call that was cut off did act, so it is given its result and not run again. */
const ANSWERS = {
  approval: () => ({ approve: true }),
  ask: () => ({ text: 'English' }),
  unknown_outcome: ({ tool }) => (tool ? { text: receiptOf(tool) } : { approve: true }),
  gate: () => ({ approve: true }),
  recovery: () => ({ approve: true }),
  breakpoint: () => ({ approve: true }),
};

export async function messagesOf(runtime, id) {
  const messages = [];
  for await (const message of runtime.tail(id, { follow: false })) messages.push(message);
  return messages;
}

export class Player {
  /** The kinds of the questions that it has answered. */
  answered = [];
  isHanging = false;
  #service;

  /** A model's reply that never comes. */
  hangUntilKilled = (context) => {
    this.isHanging = true;
    return hang(context);
  };

  /** `site` has the build's `library`, a `runtime`, the `ledger` file, a `workspace`, `patienceMs`, and perhaps `post`. */
  constructor(site, scenario, { id = scenario.name, isMaking = false, isTight = isMaking } = {}) {
    Object.assign(this, { site, scenario, id, isMaking, runtime: site.runtime });
    this.isTight = isTight && scenario.tight !== undefined;
    this.ledger = openLedger(site.ledger, scenario.name);
    this.signal = AbortSignal.timeout(site.patienceMs);
  }

  loop(change = (keys) => keys) {
    const { ledger, isMaking, isTight, site } = this;
    const keys = keysOf(this.scenario, { ledger, isMaking, isTight, workspace: site.workspace, player: this });
    return site.library.defineLoop(change(keys));
  }

  /** Replaces whatever served the loop, and cuts off what that was doing. */
  async serve(change) {
    await this.stopServing();
    this.#service = await this.runtime.serve(this.loop(change));
  }

  async stopServing(drain = '0s') {
    await this.#service?.stop({ drain });
    this.#service = undefined;
  }

  async until(condition) {
    for (;;) {
      const found = await condition();
      if (found) return found;
      await sleep(POLL_MS, undefined, { signal: this.signal });
    }
  }

  untilMessage(wanted) {
    return this.until(async () => (await messagesOf(this.runtime, this.id)).find(({ type }) => type === wanted));
  }

  untilEffect() {
    return this.until(() => this.ledger.entries().some(({ effect }) => effect));
  }

  async interruptEffect() {
    await this.untilEffect();
    await this.serve();
  }

  async reject(text) {
    await this.advanceTo('approval');
    await this.runtime.answer(this.id, { reject: true, text });
  }

  /** Mails the supervisor, as a program in another language would. */
  post(message) {
    return this.site.post(this.scenario.name, { task_id: this.id, ...message });
  }

  /** Answers questions and raises limits until the task is at `stop`: a kind of question, `limit` or `end`. */
  async advanceTo(stop) {
    for (let turn = 0; turn < MOST_TURNS; turn++) {
      const outcome = await this.runtime.wait(this.id, { signal: this.signal });
      const [question] = outcome.questions;
      if (stop === (question?.kind ?? (this.isTight ? 'limit' : 'end'))) return outcome;
      if (question) await this.#answer(question);
      else if (this.isTight) await this.#raiseLimits();
      else throw new Error(`It ended ${outcome.status} before ${stop}: ${outcome.reason}`);
    }
    throw new Error(`It did not reach ${stop} in ${MOST_TURNS} turns.`);
  }

  async #answer(question) {
    if (!ANSWERS[question.kind]) throw new Error(`It asks a question of kind ${question.kind}: ${question.text}`);
    this.answered.push(question.kind);
    await this.runtime.answer(this.id, { question: question.id, ...ANSWERS[question.kind](question) });
  }

  async #raiseLimits() {
    this.isTight = false;
    await this.serve();
    const timedOut = new Promise((_, reject) =>
      this.signal.addEventListener('abort', () => reject(this.signal.reason)),
    );
    await Promise.race([this.runtime.run(this.loop(), { id: this.id }), timedOut]);
  }
}
