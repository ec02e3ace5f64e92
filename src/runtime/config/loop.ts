/** A loaded loop: the definition that tasks are pinned to, and the capabilities that never leave this process. */

import type { Attachment } from '../../protocol/attachment.ts';
import type { AssistantMessage, ChatRequest } from '../../protocol/chat.ts';
import type { ForkGuard, Submit } from '../../protocol/control.ts';
import type { Definition } from '../../protocol/definition.ts';
import { UsageError } from '../../protocol/errors.ts';
import type { FileModel, LoopFile, ProviderName } from '../../protocol/loop-file.ts';
import type { McpOAuth } from '../../protocol/loop-file-mcp.ts';
import type { FileRole, ReporterName } from '../../protocol/loop-file-roles.ts';
import type { ApiName } from '../../protocol/message.ts';
import { BUILT_IN_TOOLS } from '../../protocol/tool-names.ts';
import type { Context } from '../../protocol/work.ts';
import type { ArgumentSchema } from './parameters.ts';
import type { Tool, ToolContext } from './tool.ts';

/** A model in the process. `usage` on its reply is read as in Chat Completions. */
export type ModelFunction = (
  request: ChatRequest,
  context: { signal: AbortSignal },
) => AssistantMessage | Promise<AssistantMessage>;

/** `rate` is for each minute, and `price` for a million tokens. */
export interface ModelConfig extends Pick<FileModel, 'mode' | 'rate' | 'price' | 'params'> {
  /** Set for a function, in place of an endpoint. */
  call?: ModelFunction;
  /** Undefined when neither the file nor the environment names one. */
  model?: string;
  provider?: ProviderName;
  /** Without it, `chat`. */
  api?: ApiName;
  /** Empty when the provider has no address of its own, and none is given. */
  baseUrl: string;
  apiKeyEnv: string;
  /** Whether the key may be missing, unless the endpoint is known to need one. */
  keyOptional?: boolean;
  /** False for a model that cannot take images. */
  images?: boolean;
  stream?: boolean;
  timeoutMs?: number;
  contextTokens?: number;
  maxConcurrency?: number;
}

/** Paths are absolute. */
export interface SandboxPolicy {
  /** All of the network. */
  network: boolean;
  /** Or these hosts, through a proxy. A name may lead to a private address only if `allowPrivate` has that. */
  proxy?: { hosts: string[]; allowPrivate: string[] };
  memoryBytes?: number;
  env: string[];
  read: string[];
  write: string[];
}

/** Whether a command can do something that rolling back the task's files would not undo. */
export const reachesOutside = ({ network, proxy, write }: SandboxPolicy): boolean =>
  network || proxy !== undefined || write.length > 0;

export interface SetupConfig {
  run: string;
  /** The loop's own policy, with the setup's network and nothing to write to. */
  policy: SandboxPolicy;
  /** Undefined for the usual manifests and lock files. */
  inputs?: string[];
  /** Some validator's guard does not simply allow changes to install scripts. */
  isGuarded?: boolean;
}

export interface WorkspaceConfig {
  /** Absolute. */
  path: string;
  protect: string[];
  share: string[];
  setup?: SetupConfig;
  include?: string[];
  git?: boolean;
  scratch?: boolean;
  /** The folders of hidden checks. Absolute. */
  hidden?: string[];
}

export interface Check {
  name: string;
  run: string;
  timeoutMs?: number;
  /** Absolute. */
  hidden?: string;
  reporters?: ReporterName[];
}

/** Serves the role of its name with a function. What it returns is the answer. */
export interface FunctionRole {
  name: string;
  run(
    assignment: { goal: string; input: unknown; context: Context; attachments?: (Attachment & { data: Buffer })[] },
    context: ToolContext,
  ): unknown;
}

export interface LocalRole {
  tools: string[];
  checks: Check[];
  sandbox: SandboxPolicy;
  command?: string[];
  agent?: FileRole['agent'];
  run?: FunctionRole['run'];
  loop?: Loop;
  /** Its `output`, if that was zod, which can say more than the JSON Schema in the definition. */
  output?: ArgumentSchema;
}

/** Which tools need a person's approval, which are exempt, and the webhook that is told of each question. */
export type ApprovalRules = { require: string[]; allow: string[]; notify?: string };

export interface RemoteMcpServer {
  url: string;
  headers: Record<string, string>;
  oauth?: McpOAuth;
  /** It is known to speak only the HTTP transport of 2024. */
  sse?: boolean;
}

export type McpServer = { command: string[]; env: Record<string, string>; cwd?: string } | RemoteMcpServer;

export type Schedule = LoopFile['schedules'][number] & { goal: string };

/** What `loadLoop` and `defineLoop` give, and the runtime's methods take. Read it, and change nothing in it. */
export interface Loop {
  /** What a task is pinned to, as its journal has it. */
  readonly definition: Definition;
  /** The loop file, if it came from one. */
  readonly file?: string;
  /** The goal when none is given. */
  readonly task?: string;
  /** Advice, as `check` prints it. */
  readonly warnings: string[];
}

/** @internal The rest is the runtime's own, and is left out of the published types. */
export interface Loop {
  /** What relative paths start from. */
  folder: string;
  /** The process's variables over those of `.env`. */
  env: Readonly<Record<string, string | undefined>>;
  /** Values that must never be stored, logged or sent to a model. */
  secrets: string[];
  /** Every value that looks like a secret, the ordinary words and those in tracked files too. */
  suspectedSecrets: string[];
  /** By alias. */
  models: ReadonlyMap<string, ModelConfig>;
  /** The alias that summarises working memory: `small`, if the file or `LOOP_MODEL_SMALL` sets it. */
  summariser?: string;
  /** By name, the analyst included. */
  roles: ReadonlyMap<string, LocalRole>;
  /** The tools that the user wrote. */
  tools: ReadonlyMap<string, Tool>;
  mcp: ReadonlyMap<string, McpServer>;
  workspace?: WorkspaceConfig;
  commands: LoopFile['commands'];
  approvals: ApprovalRules;
  search?: { provider: string; baseUrl?: string; apiKeyEnv?: string };
  /** The private addresses that `fetch_url` may reach: each a host, `host:port` or CIDR. */
  fetch: { allow: string[] };
  /** Set when the loop has a role of kind `memory`, lists `recall`, or has the key. */
  memory?: { model?: string; scope: string };
  leaseMs?: number;
  schedules: Schedule[];
  /** What a task's input and its answer must fit. */
  schemas: { input?: ArgumentSchema; output?: ArgumentSchema };
  /** The limits and memory scope that the file sets explicitly. They are sent with each task submitted from it. */
  terms: Pick<Submit, 'limits' | 'memory_scope'>;
}

/** A loop with the types of its zod `input` and `output`. */
export interface TypedLoop<Input = unknown, Output = unknown> extends Loop {
  /** Only for the compiler. It is never set. */
  readonly '~types'?: { input: Input; output: Output };
}

/** The loops that these of its roles are, then their own children, and so on. Each name comes once. */
export function descendantsOf(loop: Loop, roles: Iterable<string> = loop.roles.keys()): Loop[] {
  const children = [...roles].flatMap((name) => loop.roles.get(name)?.loop ?? []);
  const all = children.flatMap((child) => [child, ...descendantsOf(child)]);
  return [...new Map(all.map((each) => [each.definition.name, each])).values()];
}

/** @internal */
export function forkGuardOf({ tools, roles }: Loop): ForkGuard {
  const outside = [...roles].filter(([, { command, agent, sandbox }]) => (command || agent) && reachesOutside(sandbox));
  return { tools: [...tools.keys()].filter((name) => BUILT_IN_TOOLS.has(name)), roles: outside.map(([name]) => name) };
}

/** Throws unless given a loop. The usual mistake is a `loadLoop` that was not awaited. */
export function checkLoop(loop: Loop): void {
  if (!loop?.definition) throw new UsageError('That is not a loop. Make one with defineLoop, or await loadLoop.');
}
