/** The coding agents that a role can name: how each is installed, started, pointed at the gateway and made to ask. */
import { stringify as toToml } from 'smol-toml';
import type { ToolKind } from '../../protocol/activity.ts';
import type { AgentName } from '../../protocol/loop-file-roles.ts';
import type { ApiName } from '../../protocol/message.ts';

export interface AgentSettings {
  /** Undefined for an agent that signs in by itself. `origin` has no path. */
  gateway: { origin: string; model: string; api: ApiName; contextTokens: number | undefined } | undefined;
  /** The agent's own names for the tools that it must ask about. */
  asks: string[];
}

export interface AgentPreset {
  package: string;
  /** The least major version of Node that its package needs. */
  node?: number;
  command: [string, ...string[]];
  /** By kind, its tools that it can be made to ask about. */
  asks: Partial<Record<ToolKind, string[]>>;
  /** How the paths start, in its home folder, of the files that hold its conversations. */
  conversations: string[];
  /** `files` go in its home folder. */
  configure(settings: AgentSettings): { args?: string[]; env?: Record<string, string>; files?: Record<string, string> };
}

const OPENCODE_PROVIDERS: Record<ApiName, string> = {
  chat: '@ai-sdk/openai-compatible',
  responses: '@ai-sdk/openai',
  anthropic: '@ai-sdk/anthropic',
};
const OPENCODE_OUTPUT_TOKENS = 32_000;

function opencodeProvider({ origin, model, api, contextTokens: context }: NonNullable<AgentSettings['gateway']>) {
  const limit = context && { context, output: Math.min(OPENCODE_OUTPUT_TOKENS, Math.ceil(context / 4)) };
  const options = { baseURL: `${origin}/v1`, apiKey: '{env:OPENAI_API_KEY}' };
  return {
    provider: { loopwright: { npm: OPENCODE_PROVIDERS[api], options, models: { [model]: { limit } } } },
    enabled_providers: ['loopwright'],
    model: `loopwright/${model}`,
  };
}

export const AGENT_PRESETS: Record<AgentName, AgentPreset> = {
  claude: {
    package: '@agentclientprotocol/claude-agent-acp',
    node: 22,
    command: ['claude-agent-acp'],
    asks: { execute: ['Bash'], edit: ['Edit', 'Write', 'NotebookEdit'], read: ['Read'], fetch: ['WebFetch'] },
    conversations: ['.claude/projects/'],
    configure: ({ gateway, asks }) => ({
      env: {
        ...(gateway && { ANTHROPIC_MODEL: gateway.model }),
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
        // A suggestion costs one more full call a turn.
        CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION: 'false',
      },
      files: { '.claude/settings.json': JSON.stringify({ permissions: { ask: asks, deny: ['WebSearch'] } }) },
    }),
  },

  codex: {
    package: '@agentclientprotocol/codex-acp',
    command: ['codex-acp'],
    // Its own sandbox cannot run inside ours, and without that it never asks.
    asks: {},
    conversations: ['.codex/sessions/'],
    configure: ({ gateway }) => ({
      env: { INITIAL_AGENT_MODE: 'agent-full-access', NO_BROWSER: '1' },
      files: gateway && {
        '.codex/config.toml': toToml({
          model: gateway.model,
          model_provider: 'loopwright',
          model_context_window: gateway.contextTokens,
          web_search: 'disabled',
          model_providers: {
            loopwright: { name: 'Loopwright', base_url: `${gateway.origin}/v1`, env_key: 'OPENAI_API_KEY' },
          },
        }),
      },
    }),
  },

  opencode: {
    package: 'opencode-ai',
    command: ['opencode', 'acp'],
    asks: { execute: ['bash'], edit: ['edit'], fetch: ['webfetch'] },
    conversations: ['.local/share/opencode/opencode.db'],
    configure: ({ gateway, asks }) => ({
      env: {
        OPENCODE_CONFIG_CONTENT: JSON.stringify({
          ...(gateway && opencodeProvider(gateway)),
          permission: Object.fromEntries(asks.map((tool) => [tool, 'ask'])),
          snapshot: false,
          agent: { title: { disable: true } },
        }),
        OPENCODE_DISABLE_AUTOUPDATE: '1',
        OPENCODE_DISABLE_LSP_DOWNLOAD: '1',
        ...(gateway && { OPENCODE_DISABLE_MODELS_FETCH: '1', OPENCODE_DISABLE_DEFAULT_PLUGINS: '1' }),
      },
    }),
  },

  qwen: {
    package: '@qwen-code/qwen-code',
    node: 22,
    command: ['qwen', '--acp'],
    asks: { execute: ['run_shell_command'], edit: ['edit', 'write_file'] },
    conversations: ['.qwen/projects/'],
    configure: ({ gateway, asks }) => ({
      ...(gateway && { args: ['--auth-type', 'openai'], env: { OPENAI_MODEL: gateway.model } }),
      files: {
        '.qwen/settings.json': JSON.stringify({
          permissions: { ask: asks },
          tools: { approvalMode: 'default' },
          privacy: { usageStatisticsEnabled: false },
        }),
      },
    }),
  },
};
