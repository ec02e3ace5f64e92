/** Starts a role's coding agent on the last files on record, in its earlier conversation if there is one. */

import { codingPrompt } from '../../../actors/agent/coding-prompt.ts';
import { conversationOf } from '../../../actors/agent/opening.ts';
import type { Agent } from '../../../actors/agent/state.ts';
import { schemaOfAnswer } from '../../../actors/roles/schema.ts';
import type { SavedConversation, ToolKind } from '../../../protocol/activity.ts';
import { isSameJson } from '../../../protocol/json.ts';
import { includesTool } from '../../../protocol/tool-names.ts';
import type { Assignment } from '../../../protocol/work.ts';
import type { Redactor } from '../../common/secrets.ts';
import type { LocalRole, Loop } from '../../config/loop.ts';
import type { Core } from '../../core/core.ts';
import { AgentProcess } from '../../effects/agents/process.ts';
import { loadContent, loadDocuments } from '../../effects/attachments/store.ts';
import type { DirectAccess, ModelClient } from '../../effects/model/client.ts';
import { tokensUsed } from '../../effects/model/usage.ts';
import { readTask } from '../../journal/read.ts';
import { originOf } from '../origin.ts';
import { type RateLimiter, standingOf } from '../pacing/rate-limiter.ts';

export interface AgentHost {
  core: Core;
  loop: Loop;
  modelClient: ModelClient;
  rateLimiters: ReadonlyMap<string, RateLimiter>;
  redactor: Redactor;
}

export const toolName = ({ role }: Agent, kind: ToolKind) => `${role.name}.${kind}`;

/** On rework, the conversation in which the role last did this work. */
async function conversationToLoad({ bus }: Core, agent: Agent): Promise<SavedConversation | undefined> {
  const { task_id, payload } = agent.assignment;
  if (agent.coding.starts > 0 || !payload.context.rounds) return agent.coding.conversation;
  const isSameWork = ({ role, context }: Assignment) =>
    role.name === agent.role.name && isSameJson(context.item ?? null, payload.context.item ?? null);
  const { messages } = await readTask(bus, task_id);
  const earlier = new Set(messages.flatMap((it) => (it.type === 'assignment' && isSameWork(it.payload) ? it.id : [])));
  const last = messages.findLast(({ type, assignment_id = '' }) => type === 'activity' && earlier.has(assignment_id));
  return last?.type === 'activity' && last.payload.kind === 'stopped' ? last.payload.conversation : undefined;
}

/** The agent's process lives while its call waits for the rate, so it keeps its slot. */
function paced(access: DirectAccess, limiter: RateLimiter | undefined, { assignment }: Agent): DirectAccess {
  if (!limiter) return access;
  return {
    ...access,
    limited: (send, tokens) => async (request, options) => {
      const turn = await limiter
        .take({ ...standingOf(assignment), tokens, signal: options.signal })
        .catch(() => undefined);
      if (!turn) return { cause: 'aborted', text: 'the call was stopped' };
      const completion = await access.limited(send, tokens)(request, options);
      turn.settle(tokensUsed(completion, tokens));
      return completion;
    },
  };
}

export async function startAgent(host: AgentHost, agent: Agent, role: LocalRole): Promise<AgentProcess> {
  const { core, loop, modelClient, redactor } = host;
  const { attachments, tool_timeout } = agent.assignment.payload;
  if (!role.agent || !loop.workspace || agent.tree === undefined)
    throw new Error('The task and this loop file do not both have an agent and a workspace.');
  const { brief, answer, images = [] } = conversationOf(agent, undefined, await loadDocuments(core.bus, attachments));
  const pictures = await Promise.all(
    images.map(async (image) => ({
      data: (await loadContent(core.bus, image)).toString('base64'),
      mimeType: image.media_type,
    })),
  );
  const saved = await conversationToLoad(core, agent);
  const archive = saved && (await core.bus.getBlob(saved.hash));
  const alias = agent.role.model ?? '';
  const config = loop.models.get(alias);
  const origin = await originOf(core.bus, agent.assignment, loop.workspace);
  return new AgentProcess({
    agent: role.agent,
    loop,
    redactor,
    policy: role.sandbox,
    isConfined: core.sandbox,
    upstream: config && {
      alias,
      config,
      access: paced(modelClient.direct(config), host.rateLimiters.get(alias), agent),
      redactor,
    },
    earlier: saved && archive && { id: saved.id, archive },
    promptFor: (isLoaded) => ({
      text: codingPrompt(agent, brief, schemaOfAnswer(answer), isLoaded),
      images: isLoaded ? [] : pictures,
    }),
    needsApproval: (kind) => includesTool(loop.approvals.require, toolName(agent, kind)),
    silenceMs: tool_timeout,
    files: await (await core.workspaces()).checkout(agent.tree, loop.workspace, origin),
  });
}
