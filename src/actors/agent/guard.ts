/** When a validator's guard needs a person: the guards and actions of the chart's `deciding` state. */

import type { Answer } from '../../protocol/control.ts';
import type { GuardedChange } from '../../protocol/evidence.ts';
import { withApproval } from '../../protocol/outcome.ts';
import { type Agent, ask } from './state.ts';

const questionId = ({ assignment }: Agent, { hash }: GuardedChange) => `${assignment.id}-${hash.slice(0, 6)}`;

export const answerAbout = (agent: Agent, change: GuardedChange | undefined): Answer | undefined =>
  change && agent.answers[questionId(agent, change)];

function askAbout(agent: Agent, change: GuardedChange | undefined, question: string): void {
  if (!change) return;
  const text = `${question} Reject, and the worker is sent back with your remark.\n\n${change.diff}`;
  ask(agent, [{ id: questionId(agent, change), kind: 'approval', text, change: change.hash }]);
}

/** Nobody is asked about work that fails for another reason too. */
function pendingTestChange({ checks }: Agent): GuardedChange | undefined {
  const failed = checks.filter(({ pass }) => !pass);
  return failed.every(({ change }) => change) ? failed[0]?.change : undefined;
}

export const GUARD_GUARDS = {
  installChangesNeedApproval: (agent) =>
    agent.role.guard?.on_change === 'ask' &&
    agent.evidence?.install_changes !== undefined &&
    !answerAbout(agent, agent.evidence.install_changes),
  testChangesNeedApproval: (agent) => !!pendingTestChange(agent) && !answerAbout(agent, pendingTestChange(agent)),
  testChangesWereApproved: (agent) => answerAbout(agent, pendingTestChange(agent))?.decision === 'approve',
} satisfies Record<string, (agent: Agent) => boolean>;

export const GUARD_ACTIONS = {
  askAboutInstallChanges: (agent) =>
    askAbout(agent, agent.evidence?.install_changes, 'The work changes what an install runs. May setup run it?'),
  askAboutTestChanges: (agent) =>
    askAbout(
      agent,
      pendingTestChange(agent),
      'The work passes only with these changes to tests, or to how they run. Does the goal need them?',
    ),

  passApprovedChecks(agent) {
    const hash = pendingTestChange(agent)?.hash;
    agent.checks = agent.checks.map((check) => (check.change?.hash === hash ? withApproval(check) : check));
  },
} satisfies Record<string, (agent: Agent) => void>;

/** What people said when they rejected a guarded change. */
export function remarksOf(agent: Agent): string[] {
  const changes = [agent.evidence?.install_changes, ...agent.checks.map(({ change }) => change)];
  const rejections = new Set(
    changes.flatMap((change) => answerAbout(agent, change) ?? []).filter(({ decision }) => decision === 'reject'),
  );
  return [...rejections].map(({ by, text }) =>
    by === 'timeout'
      ? 'Nobody approved that change in time.'
      : `A person rejected that change${text ? `: ${text}` : '.'}`,
  );
}
