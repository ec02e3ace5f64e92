/** One run of a coding agent, from its start to its end: its process, its gateway and its copy of the task's files. */
import { mkdirSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { formatDuration } from '../../../protocol/duration.ts';
import type { Failure } from '../../../protocol/steps.ts';
import { clip, messageOf } from '../../../protocol/text.ts';
import { withTimeout } from '../../common/clock.ts';
import type { Redactor } from '../../common/secrets.ts';
import { AGENT_PRESETS } from '../../config/agent-presets.ts';
import { removePath } from '../workspace/disk.ts';
import { whilePaused } from '../workspace/sandbox/limits.ts';
import type { CommandResult, RunningProcess } from '../workspace/workspace.ts';
import { AgentClient, describeRequestError, type Prompt, ProtocolFault } from './acp/client.ts';
import { Transport } from './acp/transport.ts';
import { type AgentCall, type Step, Updates } from './acp/updates.ts';
import { type Allowance, Gateway, type MeteredCall } from './gateway/gateway.ts';
import type { Upstream } from './gateway/relay.ts';
import { packHome, unpackHome } from './home.ts';
import { type Launch, launchAgent } from './launch.ts';

export interface AgentOptions extends Omit<Launch, 'home' | 'onSpawn' | 'signal' | 'gateway'> {
  upstream: Upstream | undefined;
  redactor: Redactor;
  earlier: { id: string; archive: Uint8Array } | undefined;
  promptFor(isLoaded: boolean): Prompt;
  /** How long it may say nothing while no model call is under way. */
  silenceMs: number;
}

export type Ending =
  | { kind: 'answered'; text: string }
  | { kind: 'out_of_budget' }
  | { kind: 'failed'; failure: Pick<Failure, 'kind' | 'reason' | 'retry_after_ms' | 'model'> };

export interface PermissionRequest {
  kind: 'permission';
  call: AgentCall;
  decide(isAllowed: boolean): void;
}

export type AgentEvent =
  | Step
  | PermissionRequest
  | Ending
  | { kind: 'started'; name: string; loaded: boolean; prompt: string }
  | ({ kind: 'model_call' } & MeteredCall);

/** What a run leaves for the next one. */
export interface SavedRun {
  tree?: string;
  reverted?: string[];
  conversation?: { id: string; archive: Buffer };
}

const START_MS = 60_000;
/** For an agent to end its turn once it has been refused or cancelled, and again to exit. */
const GRACE_MS = 2000;
const MAX_STEPS = 10_000;
const STDERR_CHARS = 2000;
const QUOTED_CHARS = 200;

export class AgentProcess {
  readonly #options: AgentOptions;
  readonly #name: string;
  readonly #home: string;
  readonly #gateway: Gateway | undefined;
  readonly #updates = new Updates((step) => this.#push(step));
  readonly #kill = new AbortController();
  readonly #exited: Promise<void>;
  readonly #events: AgentEvent[] = [];
  #running: (RunningProcess & { transport: Transport; client: AgentClient; turn: Promise<void> }) | undefined;
  #ending: Ending | undefined;
  #stopping: Promise<SavedRun> | undefined;
  #steps = 0;
  #heardAt = Date.now();
  #refusedAt: number | undefined;
  #wake = () => {};

  constructor(options: AgentOptions) {
    const { agent, files, upstream } = options;
    this.#options = options;
    this.#name = typeof agent === 'string' ? agent : basename(agent.command[0] ?? '');
    this.#home = join(dirname(files.folder), 'agent-home');
    this.#gateway = upstream && new Gateway(upstream, () => this.#hear());
    this.#exited = this.#launch().then(
      (result) => this.#noteExit(result),
      (error) => this.#fail('error', `could not be started: ${messageOf(error)}`),
    );
  }

  /** What it does next. Model calls are let through only meanwhile, and only as far as `left` covers them. */
  async next(left: Allowance, signal: AbortSignal): Promise<AgentEvent> {
    const gateway = this.#gateway;
    this.#heardAt = Date.now();
    for (;;) {
      signal.throwIfAborted();
      const call = this.takeMeteredCall();
      const event = call ? { kind: 'model_call' as const, ...call } : this.#takeStep();
      if (event) {
        this.#running?.transport.noteStep();
        return event;
      }
      if (this.#ending) {
        await this.stop();
        if (!gateway?.metered.length) return this.#ending;
        continue;
      }
      if (gateway?.hasGivenUp) this.#fail('error', 'cannot reach its model');
      else if (this.#events.length === 0) gateway?.admit(left);
      if (gateway?.hasRefused) this.#refusedAt ??= Date.now();
      if (!this.#ending) await this.#waitForChange(signal);
    }
  }

  takeMeteredCall(): MeteredCall | undefined {
    return this.#gateway?.metered.shift();
  }

  /** The task's files now. Undefined if they cannot be recorded: the end of the run then says why. */
  async tree(): Promise<string | undefined> {
    return this.#whilePaused(() => this.#options.files.peek()).catch(() => undefined);
  }

  /** What it would leave if it were killed now. */
  async save(): Promise<SavedRun> {
    return { tree: await this.tree(), conversation: await this.#whilePaused(async () => this.#conversation()) };
  }

  /** Ends it and all that it started, after a moment in which it can write down its conversation. */
  stop(): Promise<SavedRun> {
    this.#stopping ??= this.#stop();
    return this.#stopping;
  }

  /** Kills it, and gives back its files. */
  async close(): Promise<void> {
    this.#kill.abort();
    await Promise.allSettled([this.#exited, this.#stopping, this.#gateway?.close()]);
    await removePath(this.#home, '');
    await this.#options.files.release();
  }

  /** The supervisor must know of all spending before a person is asked. */
  #takeStep(): AgentEvent | undefined {
    return this.#events[0]?.kind === 'permission' && this.#gateway?.isBusy ? undefined : this.#events.shift();
  }

  async #launch(): Promise<CommandResult> {
    const { earlier } = this.#options;
    const [home, gateway, signal] = [this.#home, this.#gateway, this.#kill.signal];
    mkdirSync(home);
    if (earlier) unpackHome(home, earlier.archive);
    return launchAgent({ ...this.#options, home, gateway, signal, onSpawn: (child) => this.#connect(child) });
  }

  #connect(child: RunningProcess): void {
    const transport = new Transport(child, {
      onOutput: () => {
        this.#heardAt = Date.now();
      },
      onFault: (what, line) =>
        this.#fail('agent_fault', line ? `${what}: ${clip(this.#options.redactor.text(line), QUOTED_CHARS)}` : what),
    });
    const client = new AgentClient(transport, this.#updates, (call) => this.#permits(call));
    const turn = this.#takeTurn(client).catch((error) => {
      if (error instanceof ProtocolFault) this.#fail('agent_fault', error.message);
      else this.#fail('error', `failed: ${describeRequestError(error)}`);
    });
    this.#running = { ...child, transport, client, turn };
    this.#hear();
  }

  async #takeTurn(client: AgentClient): Promise<void> {
    const { agent, earlier, promptFor } = this.#options;
    const { name = this.#name, loaded } = await client.open(earlier?.id);
    const prompt = promptFor(loaded);
    this.#push({ kind: 'started', name, loaded, prompt: prompt.text });
    const reason = await client.prompt(prompt);
    // Codex, for one, gives the error of a failed call as its answer.
    const isInDoubt = typeof agent === 'string' && this.#gateway?.failure !== undefined;
    if (reason === 'end_turn' && !isInDoubt) this.#end({ kind: 'answered', text: this.#updates.answer() });
    else this.#fail(reason === 'refusal' ? 'refused' : 'error', `ended its turn with "${reason}"`);
  }

  #permits(call: AgentCall): Promise<boolean> {
    if (!this.#options.needsApproval(call.kind)) return Promise.resolve(true);
    return new Promise((decide) => this.#push({ kind: 'permission', call, decide }));
  }

  async #noteExit({ code, stderr, killedBecause }: CommandResult): Promise<void> {
    const running = this.#running;
    this.#running = running && { ...running, pid: 0 };
    await running?.transport.drained();
    const said = this.#options.redactor.text(stripVTControlCharacters(stderr)).trim().slice(-STDERR_CHARS);
    // A shell or the sandbox reports death by a signal as 128 plus its number.
    const how = code === null || code > 128 ? 'was killed' : `exited with ${code}`;
    if (killedBecause) this.#fail('agent_fault', `was killed, since ${killedBecause}`);
    else this.#fail('error', `${how} before its turn was over${said && `: ${said}`}`);
    running?.client.close();
  }

  async #waitForChange(signal: AbortSignal): Promise<void> {
    const gateway = this.#gateway;
    const isOpen = this.#running?.client.sessionId !== undefined;
    const limit = isOpen ? this.#options.silenceMs : START_MS;
    const due = this.#refusedAt === undefined ? this.#heardAt + limit : this.#refusedAt + GRACE_MS;
    // A model call has a time limit of its own, and so has the setup that comes before the agent.
    const isTimed = this.#running !== undefined && !gateway?.isBusy;
    if (isTimed && due <= Date.now()) {
      const time = formatDuration(limit);
      if (this.#refusedAt !== undefined) this.#end({ kind: 'out_of_budget' });
      else if (!isOpen) this.#fail('agent_fault', `hung: it was not ready after ${time}`);
      else if (!this.#updates.timeOut(`It said nothing for ${time}, and was stopped.`))
        this.#fail('agent_fault', `hung: it said nothing for ${time} (limits.tool_timeout)`);
      return;
    }
    const changed = new Promise<void>((resolve) => {
      this.#wake = resolve;
    });
    const wake = this.#wake;
    signal.addEventListener('abort', wake);
    await (isTimed ? withTimeout(changed, due - Date.now()) : changed);
    signal.removeEventListener('abort', wake);
  }

  #hear(): void {
    this.#heardAt = Date.now();
    this.#wake();
  }

  #push(event: AgentEvent): void {
    if (this.#ending || this.#stopping) return;
    if (++this.#steps <= MAX_STEPS) this.#events.push(event);
    else {
      this.#events.length = 0;
      this.#fail('agent_fault', `flooded its output, with over ${MAX_STEPS} steps in one turn`);
    }
    this.#hear();
  }

  /** Whatever an agent does after a refusal or a failed call follows from that. */
  #fail(kind: Failure['kind'], what: string): void {
    if (this.#ending) return;
    const gateway = this.#gateway;
    const ofModel = kind === 'error' && gateway?.failure && { ...gateway.failure, model: gateway.upstream.alias };
    if (this.#steps <= MAX_STEPS) this.#updates.flush();
    if (kind === 'agent_fault') this.#kill.abort();
    this.#end({ kind: 'failed', failure: ofModel || { kind, reason: `Its agent ${what}` } });
  }

  #end(ending: Ending): void {
    if (this.#stopping) return;
    this.#ending ??= this.#gateway?.hasRefused ? { kind: 'out_of_budget' } : ending;
    this.#hear();
  }

  async #stop(): Promise<SavedRun> {
    const [running, ending] = [this.#running, this.#ending];
    if (running && !ending) running.client.cancel();
    if (running) await withTimeout(Promise.race([running.turn, this.#exited]), ending ? 0 : GRACE_MS);
    running?.stdin.end();
    if (running) await withTimeout(this.#exited, GRACE_MS);
    this.#kill.abort();
    await Promise.all([this.#exited, this.#gateway?.close()]);
    // An agent that failed by itself may have left a file half-written.
    if (ending?.kind === 'failed' && ending.failure.model === undefined) return {};
    const { tree, reverted } = await this.#options.files.commit();
    return { tree, ...(reverted.length > 0 && { reverted }), conversation: this.#conversation() };
  }

  #conversation(): SavedRun['conversation'] {
    const { agent, redactor } = this.#options;
    const { sessionId: id, canLoad } = this.#running?.client ?? {};
    if (id === undefined || !canLoad) return undefined;
    const archive = packHome(
      this.#home,
      typeof agent === 'string' ? AGENT_PRESETS[agent].conversations : [''],
      redactor,
    );
    return archive && { id, archive };
  }

  #whilePaused<T>(work: () => Promise<T>): Promise<T> {
    return this.#running?.pid ? whilePaused(this.#running.pid, work) : work();
  }
}
