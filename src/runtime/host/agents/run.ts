/** Turns what a coding agent does into its assignment's messages, one for each effect. */
import { sliceLeft, stepsLeft } from '../../../actors/agent/limits.ts';
import { conversationOf } from '../../../actors/agent/opening.ts';
import type { Agent } from '../../../actors/agent/state.ts';
import { schemaOfAnswer } from '../../../actors/roles/schema.ts';
import type { Activity } from '../../../protocol/activity.ts';
import { BOUNDS } from '../../../protocol/bounds.ts';
import type { Body } from '../../../protocol/envelope.ts';
import { isSameJson } from '../../../protocol/json.ts';
import { type Observation, succeeded } from '../../../protocol/steps.ts';
import { byteLength, clip } from '../../../protocol/text.ts';
import type { LocalRole } from '../../config/loop.ts';
import type { Step } from '../../effects/agents/acp/updates.ts';
import type { MeteredCall } from '../../effects/agents/gateway/gateway.ts';
import type { AgentEvent, AgentProcess, PermissionRequest, SavedRun } from '../../effects/agents/process.ts';
import { storeContent } from '../../effects/attachments/store.ts';
import { answerInText } from '../../effects/model/reply/answer.ts';
import { sanitizeMessage, sanitizeResult } from '../../effects/tools/result.ts';
import { PROMPTS_HASH } from '../../journal/prompts.ts';
import { type AgentHost, startAgent, toolName } from './start.ts';

/** The effect under way. */
interface Effect {
  readonly signal: AbortSignal;
  readonly elapsedMs: number;
}

const MAX_PLAN_ENTRIES = 100;

const activity = (payload: Activity): Body => ({ type: 'activity', payload });

export class AgentRun {
  /** Which of the assignment's starts this is. */
  readonly start: number;
  readonly #host: AgentHost;
  readonly #process: AgentProcess;
  /** The result of the call that was journaled last. */
  observation: Observation | undefined;
  /** It is looked at again once a person has answered. */
  #request: PermissionRequest | undefined;
  /** What the agent may hear only when the last message is on record, as it is by the next effect. */
  #onceJournaled: (() => void) | undefined;

  static async start(host: AgentHost, agent: Agent, role: LocalRole): Promise<AgentRun> {
    return new AgentRun(host, await startAgent(host, agent, role), agent.coding.starts + 1);
  }

  private constructor(host: AgentHost, process: AgentProcess, start: number) {
    this.#host = host;
    this.#process = process;
    this.start = start;
  }

  async next(effect: Effect, agent: Agent): Promise<Body> {
    this.#onceJournaled?.();
    this.#onceJournaled = undefined;
    const slice = sliceLeft(agent);
    const left = { ...slice, steps: Math.min(slice.steps, stepsLeft(agent)) };
    for (;;) {
      const event = this.#request ?? (await this.#process.next(left, effect.signal));
      this.#request = undefined;
      const body = await this.#bodyOf(event, effect, agent);
      if (body) return body;
    }
  }

  /** The calls that the stop cut short come first. */
  async stop(effect: Effect, agent: Agent): Promise<Body> {
    const saved = await this.#process.stop().catch((): SavedRun => ({}));
    const call = this.#process.takeMeteredCall();
    if (call) return this.#modelCall(call, effect, agent);
    const [from, to] = [agent.assignment.payload.base_tree, saved.tree ?? agent.tree];
    const changed_files = from && to ? await (await this.#host.core.workspaces()).changedFiles(from, to) : undefined;
    const stored = await this.#store(saved, agent);
    return activity({ kind: 'stopped', ...stored, changed_files, duration_ms: effect.elapsedMs });
  }

  close(): Promise<void> {
    return this.#process.close();
  }

  async #bodyOf(event: AgentEvent, effect: Effect, agent: Agent): Promise<Body | undefined> {
    const duration_ms = effect.elapsedMs;
    switch (event.kind) {
      case 'started': {
        const [name, prompt] = [this.#text(event.name), this.#text(event.prompt)];
        return activity({ kind: 'started', agent: name, loaded: event.loaded, prompt, duration_ms });
      }
      case 'message':
      case 'thought':
        return activity({ kind: event.kind, text: this.#text(event.text), duration_ms });
      case 'plan': {
        const entries = event.entries
          .slice(0, MAX_PLAN_ENTRIES)
          .map(({ content, status }) => ({ content: sanitizeMessage(content, this.#host.redactor), status }));
        return activity({ kind: 'plan', entries, duration_ms });
      }
      case 'model_call':
        return this.#modelCall(event, effect, agent);
      case 'call':
        return this.#toolCall(event, effect, agent);
      case 'permission':
        return this.#permission(event, effect, agent);
      case 'out_of_budget':
        return this.stop(effect, agent);
      case 'answered':
        return this.#answer(event.text, effect, agent);
      case 'failed': {
        const reason = sanitizeMessage(event.failure.reason, this.#host.redactor);
        return { type: 'failure', payload: { ...event.failure, reason, prompts: PROMPTS_HASH, duration_ms } };
      }
    }
  }

  #text(text: string): string {
    return clip(this.#host.redactor.text(text), BOUNDS.toolResultChars).toWellFormed();
  }

  async #store({ tree, reverted, conversation }: SavedRun, agent: Agent) {
    const hash = conversation && (await storeContent(this.#host.core.bus, conversation.archive));
    return {
      ...(tree !== agent.tree && { tree }),
      reverted,
      ...(conversation && hash && { conversation: { id: conversation.id, hash } }),
    };
  }

  #modelCall({ usage, failure, finish }: MeteredCall, { elapsedMs }: Effect, { role }: Agent): Body {
    this.#onceJournaled = finish;
    return {
      type: 'model_call',
      payload: { model: role.model ?? '', usage, error: failure?.reason, duration_ms: elapsedMs },
    };
  }

  async #toolCall(step: Extract<Step, { kind: 'call' }>, effect: Effect, agent: Agent): Promise<Body> {
    const tool = toolName(agent, step.call.kind);
    const tree = await this.#process.tree();
    const { elapsedMs } = effect;
    // Calls overlap with each other and with the model's, and the assignment's time must count only once.
    const own = Math.max(0, Math.min(step.durationMs, elapsedMs));
    this.observation = {
      ...sanitizeResult(step.result, this.#host.redactor),
      ...(tree !== agent.tree && { tree }),
      timed_out: step.timedOut,
      tool,
      call: 0,
      duration_ms: own,
    };
    const calls = [{ tool, args: sanitizeResult(succeeded(step.call.args), this.#host.redactor).data }];
    return {
      type: 'action',
      payload: { action: 'call_tool', thought: '', calls, prompts: PROMPTS_HASH, duration_ms: elapsedMs - own },
    };
  }

  /** Undefined for a call that has been denied, which leaves nothing more to journal. */
  async #permission(request: PermissionRequest, effect: Effect, agent: Agent): Promise<Body | undefined> {
    const { status, data: args } = sanitizeResult(succeeded(request.call.args), this.#host.redactor);
    const tool = toolName(agent, request.call.kind);
    const known = agent.coding.permissions.find((some) => some.tool === tool && isSameJson(some.args, args));
    // Nobody can approve a call that is too long to be shown whole.
    if (status !== 'success' || (known && agent.answers[known.question]?.decision !== 'approve')) {
      request.decide(false);
      return undefined;
    }
    if (known) {
      this.#onceJournaled = () => request.decide(true);
      return activity({ kind: 'permitted', question: known.question, duration_ms: effect.elapsedMs });
    }
    this.#request = request;
    const question = `${agent.assignment.id}-${agent.sequence + 1}-permission`;
    const saved = await this.#store(await this.#process.save(), agent);
    return activity({ kind: 'permission', question, tool, args, ...saved, duration_ms: effect.elapsedMs });
  }

  async #answer(given: string, effect: Effect, agent: Agent): Promise<Body> {
    const { tree } = await this.#process.stop();
    const turn = {
      thought: '',
      prompts: PROMPTS_HASH,
      ...(tree !== agent.tree && { tree }),
      duration_ms: effect.elapsedMs,
    };
    if (byteLength(given) > BOUNDS.answerBytes) {
      const reason = `Its agent flooded its output, with an answer over the limit of ${BOUNDS.answerBytes} bytes`;
      return { type: 'failure', payload: { kind: 'agent_fault', reason, duration_ms: effect.elapsedMs } };
    }
    const text = this.#host.redactor.text(given).toWellFormed();
    const expected = conversationOf(agent).answer;
    const schema = expected !== 'dispatch' && schemaOfAnswer(expected);
    const found = schema ? answerInText(schema, text, false) : { answer: text };
    const action =
      'answer' in found ? { action: 'final_answer' as const, ...found } : { action: 'invalid' as const, ...found };
    return { type: 'action', payload: { ...turn, ...action } };
  }
}
