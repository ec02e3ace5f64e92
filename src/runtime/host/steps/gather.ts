/** Looks up what a role must know before its first step. It is journaled, so a replay sees the same. */

import { lookupsOf } from '../../../actors/agent/opening.ts';
import type { Agent } from '../../../actors/agent/state.ts';
import type { Lookup } from '../../../actors/roles/kind.ts';
import type { Evidence } from '../../../protocol/steps.ts';
import { clip } from '../../../protocol/text.ts';
import type { LocalRole } from '../../config/loop.ts';
import { sensitiveFiles } from '../../effects/workspace/test-files/sensitive.ts';
import { digestOf, fetchedUrls } from '../../queries/for-roles.ts';
import type { EffectHandler, StepContext } from './step.ts';

/** A validator reads the rest of a longer diff in the files. */
const DIFF_CHARS = 60_000;
const QUERY_CHARS = 2000;

const LOOKUPS: Record<Lookup, (step: StepContext, agent: Agent, role: LocalRole) => Promise<Evidence>> = {
  async memories(step, agent) {
    const { core, hosted } = step;
    const { goal, context } = agent.assignment.payload;
    const latest =
      context.incident?.evidence ??
      context.rounds
        ?.at(-1)
        ?.findings.map(({ problem }) => problem)
        .join('\n');
    const query = [goal, latest ?? '']
      .map((part) => part.slice(0, QUERY_CHARS).toWellFormed())
      .join('\n')
      .trim();
    const found = await (await core.memory()).recall(query, step.memoryOf(agent));
    const { value } = hosted.redactor;
    return { memories: found.map((memory) => ({ ...memory, text: value(memory.text), source: value(memory.source) })) };
  },

  async changes({ core, hosted }, { assignment, role: { runs, guard } }, role) {
    const { tree = '', base_tree = tree } = assignment.payload;
    const workspaces = await core.workspaces();
    const changed_files = await workspaces.changedFiles(base_tree, tree);
    const work = { workspaces, loop: hosted.loop, guard, base: base_tree, tree };
    const install_changes =
      guard && (await (await import('../../effects/checks/validator-check.ts')).installChangesOf(work));
    const found = { changed_files, ...(install_changes && { install_changes }) };
    if (runs === 'rules') return found;
    const commands = [...role.checks.map(({ run }) => run), ...Object.values(hosted.loop.commands)];
    const diff = clip(hosted.redactor.text(String(await workspaces.diff(base_tree, tree))), DIFF_CHARS);
    return { ...found, diff, sensitive_files: sensitiveFiles(changed_files, commands) };
  },

  sources: async ({ core }, { assignment }) => ({ fetched_urls: await fetchedUrls(core.bus, assignment.task_id) }),
  digest: async ({ core }, { assignment }) => ({ digest: await digestOf(core.bus, assignment.task_id) }),
};

export const gather: EffectHandler = async (step, agent, role) => {
  const found = await Promise.all(lookupsOf(agent).map((lookup) => LOOKUPS[lookup](step, agent, role)));
  return { type: 'evidence', payload: Object.assign({}, ...found) };
};
