/** The keys of a loop file, with their types and fixed defaults. `loop.schema.json` is generated from this. */

import { z } from 'zod';
import { DEFAULT_RETRIES, Strategy } from './definition.ts';
import { JsonSchema } from './json-schema.ts';
import { FileFlow } from './loop-file-flow.ts';
import { FileMcpServer } from './loop-file-mcp.ts';
import { FileRole } from './loop-file-roles.ts';
import { Count, Duration, DurationText, Name, Sandbox, Text, Url, VariableName } from './loop-file-values.ts';
import { ApiName } from './message.ts';

export const ProviderName = z.enum([
  'openai',
  'anthropic',
  'gemini',
  'azure',
  'deepseek',
  'glm',
  'qwen',
  'kimi',
  'openrouter',
  'ollama',
  'llamacpp',
  'vllm',
]);
export type ProviderName = z.infer<typeof ProviderName>;

export const FileModel = z.strictObject({
  model: Text.optional().describe("The endpoint's name for the model. Default: LOOP_MODEL"),
  provider: ProviderName.optional().describe('A preset for base_url, api_key_env and api'),
  api: ApiName.optional().describe("The API that the endpoint speaks. Default: the provider's, else chat"),
  base_url: Url.optional().describe("The endpoint. Default: the provider's, else OPENAI_BASE_URL, else OpenAI"),
  api_key_env: VariableName.optional()
    .meta({ default: 'OPENAI_API_KEY' })
    .describe("The variable that holds the key. Default: the provider's, else OPENAI_API_KEY"),
  images: z.boolean().optional().describe('false for a model that cannot take images'),
  mode: z.enum(['tools', 'json']).default('tools').describe('json is for models without function calling'),
  stream: z.boolean().optional().describe('Whether replies are streamed'),
  timeout: DurationText.optional().describe('How long one call may take'),
  context_tokens: Count.optional().describe('The size of its context window'),
  max_concurrency: Count.optional().describe('The most calls at once to its endpoint'),
  rate: z
    .strictObject({
      requests: z.number().positive().optional().describe('Requests a minute'),
      tokens: Count.optional().describe('Input and output tokens a minute'),
    })
    .refine(({ requests, tokens }) => requests ?? tokens, 'must set requests or tokens, each a minute')
    .optional()
    .describe('The most that all processes together may ask of this endpoint and model'),
  price: z
    .strictObject({
      input: z.number().min(0).describe('Per million input tokens'),
      output: z.number().min(0).describe('Per million output tokens'),
      cached_input: z.number().min(0).optional().describe('Per million tokens read from the cache. Default: input'),
      cache_write: z.number().min(0).optional().describe('Per million tokens written to the cache. Default: input'),
    })
    .optional()
    .describe('For cost reports and max_cost'),
  params: z.record(z.string(), z.unknown()).default({}).describe('Extra request fields, such as temperature'),
  fallback: Name.optional().describe('The alias to use when this one is unavailable'),
  escalate_to: Name.optional().describe('The alias to use when the work is too hard for this one'),
});
export type FileModel = z.infer<typeof FileModel>;

const Setup = z.strictObject({
  run: Text.describe('A line for /bin/sh that installs the dependencies'),
  network: Sandbox.shape.network.describe('What it may reach, as in sandbox.network. Default: true'),
  inputs: z.array(Text).optional().describe('Globs whose change makes it run again. Default: manifests and lock files'),
});

const Workspace = z.strictObject({
  path: Text.optional().describe("Default: the loop file's folder"),
  protect: z.array(Text).optional().describe('Globs that no role may change. The loop file is always protected'),
  share: z
    .array(Text)
    .optional()
    .describe('Globs that are visible read-only, and not copied. Default: **/node_modules and .venv'),
  setup: z.union([Text, Setup]).optional().describe('Installs dependencies in the sandbox, once for all tasks'),
  include: z.array(Text).optional().describe('Globs of ignored files, .env* too, that commands can read'),
  git: z.boolean().optional().describe('Whether git status, diff, log, blame and describe work in the copy'),
  scratch: z.boolean().optional().describe("Whether ignored files that a command makes last for the role's later ones"),
});

const Commands = z.strictObject({
  test: Text.default('npm test').describe('What run_test runs'),
  lint: Text.default('npm run lint').describe('What lint runs'),
});

const Memory = z.strictObject({
  model: Text.optional().describe('The embedding model: a hub name or a folder'),
  scope: Name.optional().describe("Loops with one scope share their memory. Default: the loop's name"),
});

const Search = z.strictObject({
  provider: z.enum(['searxng', 'brave']).describe('The search service'),
  base_url: Url.optional().describe("The service's address. SearXNG needs it"),
  api_key_env: VariableName.optional().describe('The variable that holds its key. For Brave: BRAVE_API_KEY'),
});

const Fetch = z.strictObject({
  allow: z.array(Text).default([]).describe('Private addresses that it may reach: each a host, host:port or CIDR'),
});

const Approvals = z.strictObject({
  require: z.array(Text).default([]).describe('Tools whose every call needs approval'),
  allow: z.array(Text).default([]).describe("Users' and MCP tools that need none"),
  timeout: DurationText.optional().describe('How long an approval stays open before it is denied'),
  notify: Url.optional().describe('A webhook that is told of each question'),
});

const Supervisor = z.strictObject({
  model: Name.optional().describe("The analyst's model. Without it, failures are handled by rules alone"),
  strategies: z.array(Strategy).default(Strategy.options).describe('The ways to recover that are allowed'),
  checkpoint_every: Count.optional().describe("Review a role's progress every so many steps"),
  on_exhausted: z.enum(['abort', 'human']).default('abort').describe('What happens when recovery runs out'),
});

const Limits = z.strictObject({
  max_steps: Count.default(50).describe('Model turns in one assignment'),
  max_task_steps: Count.default(500).describe('Model turns in one task'),
  max_tokens: Count.optional().describe('Tokens for the task and its children'),
  max_cost: z.number().positive().optional().describe('Cost of the task and its children. Models need a price'),
  max_retries: z.int().min(0).default(DEFAULT_RETRIES).describe('Retries of one failure'),
  max_outage: Duration.optional().describe(
    'How long to wait for an endpoint that is down. Default: 10m, unless max_retries is set',
  ),
  max_reflections: z.int().min(0).default(3).describe('Reflections in a row'),
  max_depth: z.int().min(0).default(3).describe('How deep work may be delegated'),
  tool_timeout: DurationText.prefault('2m').describe('For one tool call'),
  role_timeout: DurationText.prefault('30m').describe('For one assignment'),
  task_timeout: DurationText.optional().describe('For one task. Time spent waiting for a person is not counted'),
  lease: DurationText.optional().describe(
    "How soon a dead worker's work is taken over. Default: 10s, or 30s with replicas",
  ),
});

const Schedule = z.strictObject({
  name: Name.describe("Unique in the loop, and part of its tasks' ids"),
  cron: Text.describe('Five fields, such as 0 2 * * *, or six with seconds first'),
  timezone: Text.default('UTC').describe('An IANA name, such as Europe/Berlin'),
  goal: Text.optional().describe("Default: the loop's task"),
  input: z.unknown().optional().describe("Each task's input"),
});

export const LoopFile = z.strictObject({
  name: Name.optional().describe("In subjects and listings. Default: the file's stem; for loop.yaml, its folder"),
  task: Text.optional().describe('The goal when none is given'),
  input: JsonSchema.optional().describe("JSON Schema of a task's input. Other input is refused at submission"),
  output: JsonSchema.optional().describe("JSON Schema of a task's answer"),
  models: z.record(Name, FileModel).default({}).describe('By alias. large, medium and small exist undeclared'),
  roles: z.array(FileRole).min(1).describe('The team'),
  loop: FileFlow.prefault({}).describe('How work moves between the roles'),
  schedules: z.array(Schedule).default([]).describe('Tasks that `serve` starts by the clock'),
  workspace: z.union([Text, Workspace]).optional().describe('The folder that each task gets a private copy of'),
  sandbox: Sandbox.default({}).describe('What commands and checks can reach'),
  commands: Commands.prefault({}).describe("The project's own checks"),
  modules: z.array(Text).default([]).describe('JS or TS files whose default export is { tools, roles }'),
  mcp: z.record(Name, FileMcpServer).default({}).describe('MCP servers, by name'),
  mcpServers: z.record(Name, FileMcpServer).optional().describe('The same as `mcp`, as READMEs give it'),
  memory: Memory.optional().describe('Long-term memory'),
  search: Search.optional().describe('For web_search'),
  fetch: Fetch.prefault({}).describe('For fetch_url'),
  approvals: Approvals.prefault({}).describe('Which tool calls wait for a person'),
  supervisor: Supervisor.prefault({}).describe('How failures are handled'),
  limits: Limits.prefault({}).describe('What a task may spend'),
});
export type LoopFile = z.infer<typeof LoopFile>;

/** Top-level keys that are passed over: a home for YAML anchors, and an editor's pointer to the schema. */
export const IGNORED_KEY = /^(x-|\$schema$)/;

/** Where a key that is easily put in the wrong place belongs. */
export const MISPLACED_KEYS: ReadonlyMap<string, string> = new Map(
  Object.entries({ loop: FileFlow, limits: Limits, supervisor: Supervisor }).flatMap(([home, { shape }]) =>
    Object.keys(shape).flatMap((key) => (key === 'model' ? [] : [[key, home] as const])),
  ),
);
