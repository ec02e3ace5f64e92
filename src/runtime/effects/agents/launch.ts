/** Starts an agent's process in the sandbox, with its settings and its way to the gateway. */
import { TOOL_KINDS, type ToolKind } from '../../../protocol/activity.ts';
import { AGENT_PRESETS } from '../../config/agent-presets.ts';
import type { Loop, SandboxPolicy } from '../../config/loop.ts';
import { pathInside, realPath } from '../workspace/paths.ts';
import { forwardTo, listenOnLoopback } from '../workspace/sandbox/network.ts';
import type { Checkout, Command, CommandResult } from '../workspace/workspace.ts';
import type { Gateway } from './gateway/gateway.ts';
import { writeFiles } from './home.ts';
import { type AgentConfig, locateCommand, resolveFiles } from './locate.ts';

export interface Launch extends Required<Pick<Command, 'home' | 'onSpawn' | 'signal'>> {
  agent: AgentConfig;
  loop: Loop;
  policy: SandboxPolicy;
  isConfined: boolean;
  files: Checkout;
  gateway: Gateway | undefined;
  needsApproval(kind: ToolKind): boolean;
}

/** On the sandbox's own loopback, where no other program has it yet. */
const GATEWAY_PORT = 24_747;
/** Its first line of output says where it sees the task's files, which only the sandbox knows. */
const PRINT_FOLDER = ['/bin/sh', '-c', 'pwd -P; exec "$@"', 'sh'];

async function listen({ server }: Gateway, hasOwnLoopback: boolean) {
  return hasOwnLoopback ? { port: GATEWAY_PORT, ...(await forwardTo(server, GATEWAY_PORT)) } : listenOnLoopback(server);
}

function configure({ agent, gateway, home, needsApproval, files: copy, loop }: Launch, origin: string) {
  if (typeof agent !== 'string') return { ...agent, command: resolveFiles(agent.command, copy.folder, loop.folder) };
  const preset = AGENT_PRESETS[agent];
  const { model = '', api = 'chat', contextTokens } = gateway?.upstream.config ?? {};
  const {
    args = [],
    env,
    files = {},
  } = preset.configure({
    gateway: gateway && { origin, model, api, contextTokens },
    asks: TOOL_KINDS.filter(needsApproval).flatMap((kind) => preset.asks[kind] ?? []),
  });
  writeFiles(home, files);
  return { command: [...preset.command, ...args], env };
}

/** Resolves once the agent and all that it started have ended. */
export async function launchAgent(launch: Launch): Promise<CommandResult> {
  const { loop, policy, gateway, files, home, onSpawn, signal } = launch;
  const door = gateway && (await listen(gateway, launch.isConfined && process.platform === 'linux' && !policy.network));
  try {
    const origin = `http://127.0.0.1:${door?.port}`;
    const { command, env } = configure(launch, origin);
    const { argv, readable } = locateCommand(command);
    const workspace = realPath(loop.workspace?.path ?? loop.folder);
    const outside = [...readable, ...(door?.readable ?? [])].filter(
      (path) => pathInside(workspace, path) === undefined,
    );
    const keyName = gateway?.upstream.config.apiKeyEnv;
    const addresses = gateway && {
      OPENAI_BASE_URL: `${origin}/v1`,
      OPENAI_API_KEY: gateway.key,
      ANTHROPIC_BASE_URL: origin,
      ANTHROPIC_API_KEY: gateway.key,
    };
    return await files.exec({
      argv: [...(door?.prefix ?? []), ...PRINT_FOLDER, ...argv],
      policy: { ...policy, read: [...policy.read, ...outside], env: policy.env.filter((name) => name !== keyName) },
      env: loop.env,
      variables: { ...env, ...addresses },
      port: door?.port,
      home,
      onSpawn,
      signal,
    });
  } finally {
    door?.remove();
  }
}
