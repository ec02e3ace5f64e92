/** What an agent does between steps: the guards and actions of the chart's `deciding` and `preparing` states. */

import { produces } from '../../protocol/role-kinds.ts';
import { SUPERVISOR } from '../../protocol/subjects.ts';
import { memoriesByRule } from '../roles/memory.ts';
import { reviewOfChecks } from '../roles/validator.ts';
import { loseProcess } from './coding.ts';
import { remarksOf } from './guard.ts';
import { countClaim, markInterrupted } from './handlers.ts';
import { endStep } from './observe.ts';
import { lookupsOf, openingOf } from './opening.ts';
import { type Agent, ask, currentCall, emit, nextCheck, reportResult, reportTrouble } from './state.ts';

const nextStepId = ({ assignment, step }: Agent) => `${assignment.id}-${step + 1}`;

export const TURN_GUARDS = {
  hasResult: ({ result }) => result !== undefined,
  hasTrouble: ({ trouble }) => trouble !== undefined,
  /** A memory role works after its task has ended, so nobody would recover it. */
  mustLearnByRule: ({ role, trouble, memories }) =>
    produces(role, 'memories') && (trouble !== undefined || (role.runs === 'rules' && !memories)),
  hasMemories: ({ memories }) => memories !== undefined,
  lacksEvidence: (agent) => lookupsOf(agent).length > 0,
  hasCalls: ({ pending }) => pending !== undefined,
  isStepDone: (agent) => currentCall(agent) === undefined,
  hasCheckToRun: (agent) => nextCheck(agent) !== undefined,
  checkFailed: ({ checks }) => checks.some(({ pass }) => !pass),
  hasOnlyChecks: ({ role }) => role.runs === 'rules',
  hitsStepBreakpoint: (agent) => agent.breaks.includes('step') && !agent.answers[`${nextStepId(agent)}-break`],
  commandLacksForkApproval: (agent) =>
    agent.guard?.roles.includes(agent.role.name) === true &&
    agent.coding.phase === 'stopped' &&
    agent.answers[`${nextStepId(agent)}-fork`]?.decision !== 'approve',
  wasWorking: ({ revokedWhile }) => revokedWhile === 'working',
  wasWaiting: ({ revokedWhile }) => revokedWhile === 'waiting',
} satisfies Record<string, (agent: Agent) => boolean>;

export const TURN_ACTIONS = {
  endStep,
  reportTrouble,
  reportResult,
  reportVerdictOfChecks: (agent) => reportResult(agent, { output: reviewOfChecks(agent.checks, remarksOf(agent)) }),
  checkIn: (agent) => ask(agent, []),

  learnByRule(agent) {
    agent.memories ??= { output: memoriesByRule(agent.assignment.payload) };
    agent.trouble = undefined;
  },

  /** Instructions wait for the calls of a step to end, and join working memory here. */
  updateWorkingMemory(agent) {
    agent.opening ??= openingOf(agent);
    if (agent.queuedInstructions.length === 0) return;
    agent.turns = [...agent.turns, ...agent.queuedInstructions.map((instruction) => ({ instruction }))];
    agent.queuedInstructions = [];
    agent.uselessTurns = 0;
  },

  pauseBeforeStep(agent) {
    const text = `Paused before step ${agent.step + 1} of ${agent.role.name}`;
    ask(agent, [{ id: `${nextStepId(agent)}-break`, kind: 'breakpoint', text }]);
  },

  askToRunCommand(agent) {
    const text = `This is a fork, and the command of ${agent.role.name} can act outside the task. May it run?`;
    ask(agent, [{ id: `${nextStepId(agent)}-fork`, kind: 'approval', text }]);
  },

  noteWorking(agent) {
    agent.revokedWhile = 'working';
  },
  noteWaiting(agent) {
    agent.revokedWhile = 'waiting';
  },

  /** Whatever was in flight is in doubt, as after a crash. */
  cutOffEffect(agent) {
    loseProcess(agent);
    markInterrupted(agent);
    countClaim(agent);
  },

  /** The task may have failed before it took the report. If it did take it, the same key makes this a duplicate. */
  repeatReport(agent) {
    if (agent.lastReport) emit(agent, agent.lastReport.body, SUPERVISOR, agent.lastReport.key);
  },
} satisfies Record<string, (agent: Agent) => void>;
