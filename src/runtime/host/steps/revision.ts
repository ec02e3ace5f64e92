/** A call may wait for days, and its tool may change meanwhile. An approval holds only for the tool as it was shown. */
import type { Agent } from '../../../actors/agent/state.ts';
import type { ToolSpec } from '../../../protocol/chat.ts';
import { canonicalJson, isSameJson } from '../../../protocol/json.ts';
import type { Call } from '../../../protocol/steps.ts';
import { sha256 } from '../../common/hash.ts';
import type { ToolSet } from '../../effects/tools/tool-set.ts';

function hashOf(specs: ToolSpec[] | undefined, tool: string): string {
  const spec = specs?.find(({ name }) => name === tool) ?? null;
  return sha256(canonicalJson(spec), 16);
}

/** The call as it would run now, if that differs. A built-in tool is the same tool however a release describes it. */
export async function revisionOf(
  call: Call,
  agent: Agent,
  toolSet: ToolSet,
  isBuiltIn: boolean,
): Promise<Call | undefined> {
  const now = await toolSet.validate(call.tool, call.args);
  const tool = hashOf(toolSet.specs, call.tool);
  const isSameTool = isBuiltIn || tool === (call.revision?.tool ?? hashOf(agent.setup?.tools, call.tool));
  if (isSameTool && now.effect === call.effect && isSameJson(now.args, call.args)) return undefined;
  const revision = { count: (call.revision?.count ?? 0) + 1, tool };
  return { ...now, needs_approval: call.needs_approval ?? now.needs_approval, revision };
}
