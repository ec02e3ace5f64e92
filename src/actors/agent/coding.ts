/** An assignment that a coding agent serves: what its activity changes, and when it must be stopped or a person asked. */
import type { Activity, ModelCall, Permission, SavedConversation } from '../../protocol/activity.ts';
import type { Action, Failure } from '../../protocol/steps.ts';
import { type Agent, addSpending, ask, type CodingAgentState } from './state.ts';

const isCodingAgent = ({ role }: Agent): boolean => role.runs === 'agent';

function update(agent: Agent, change: Partial<CodingAgentState>): void {
  agent.coding = { ...agent.coding, ...change };
}

function save(agent: Agent, { tree, conversation }: { tree?: string; conversation?: SavedConversation }): void {
  agent.tree = tree ?? agent.tree;
  update(agent, { conversation });
}

export function takeModelCall(agent: Agent, call: ModelCall): void {
  // As with any role, a call that the endpoint turned down is no step.
  const steps = call.usage.input_tokens ? 1 : 0;
  addSpending(agent, call, steps);
  update(agent, { modelCalls: agent.coding.modelCalls + steps });
  if (call.error === undefined) agent.streaks = { ...agent.streaks, failures: 0 };
}

export function takeActivity(agent: Agent, activity: Activity): void {
  const { starts, permissions } = agent.coding;
  const without = (id: string) => permissions.filter(({ question }) => question !== id);
  addSpending(agent, activity);
  if (activity.kind === 'started')
    update(agent, { phase: 'running', starts: starts + 1, changedFiles: undefined, conversation: undefined });
  if (activity.kind === 'permitted')
    update(agent, { permissions: without(activity.question), conversation: undefined });
  if (activity.kind === 'permission') {
    const { question, tool, args } = activity;
    save(agent, activity);
    update(agent, { permissions: [...without(question), { question, tool, args }] });
  }
  if (activity.kind === 'stopped') {
    save(agent, activity);
    update(agent, { phase: 'stopped', changedFiles: activity.changed_files });
  }
}

/** A saved conversation does not hold a call that came after it. Any other action ends the agent's turn. */
export function noteAction(agent: Agent, { action }: Action): void {
  if (isCodingAgent(agent)) update(agent, action === 'call_tool' ? { conversation: undefined } : { phase: 'ending' });
}

/** How often it has failed. Its crashes all count, or one that dies after each step would be started for ever. */
export function countFailure(agent: Agent, { kind }: Failure, inARow: number): number {
  if (!isCodingAgent(agent) || kind !== 'error') return inARow;
  update(agent, { crashes: agent.coding.crashes + 1 });
  return agent.coding.crashes;
}

/** Its process is with a worker that no longer has the assignment. */
export function loseProcess(agent: Agent): void {
  if (agent.coding.phase !== 'stopped') update(agent, { phase: 'stopped' });
}

const unanswered = ({ coding, answers }: Agent): Permission[] =>
  coding.permissions.filter(({ question }) => !answers[question]);

export const CODING_GUARDS = {
  /** It hears an instruction only in a new turn, and nothing may be spent once the supervisor has its report. */
  mustStopAgent: ({ coding: { phase }, trouble, queuedInstructions }) =>
    phase === 'ending' || (phase === 'running' && (trouble !== undefined || queuedInstructions.length > 0)),
  lacksPermission: (agent) => unanswered(agent).length > 0,
  agentMadeCall: isCodingAgent,
} satisfies Record<string, (agent: Agent) => boolean>;

export const CODING_ACTIONS = {
  askForPermission(agent) {
    const questionOf = ({ question: id, tool, args }: Permission) =>
      ({ id, kind: 'approval', text: `May ${agent.role.name} call ${tool}?`, tool, args }) as const;
    ask(agent, unanswered(agent).map(questionOf));
  },
} satisfies Record<string, (agent: Agent) => void>;
