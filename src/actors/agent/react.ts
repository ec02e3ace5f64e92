/** An agent's answer to each message, and the moves that it then makes without any effect. */

import type { Call } from '../../protocol/steps.ts';
import { SUPERVISOR } from '../../protocol/subjects.ts';
import type { Reopen, Resume } from '../../protocol/work.ts';
import type { Arrival } from '../base/actor.ts';
import { memoriesByRule } from '../roles/memory.ts';
import { reviewOfChecks } from '../roles/validator.ts';
import { ask, intercept, settle } from './act.ts';
import { amend, holdCommand } from './fork.ts';
import { currentCall, endStep, observe } from './observe.ts';
import { lookupsOf, openingOf } from './roles.ts';
import { type Agent, emit, finish, NO_STREAKS, numberOf, spend } from './state.ts';
import { takeAction, takeFailure, takeSummary } from './think.ts';
import { deadlineOf, raise, raiseLimit, raiseTimeout } from './trouble.ts';

/** After this many claims with no progress, the assignment itself is probably what kills its workers. */
const MOST_CLAIMS = 3;

export function nextCheck({ role, checks }: Agent): string | undefined {
  return role.checks?.[checks.length];
}

export function react(before: Agent, event: Arrival): Agent {
  const isOwn = event.id === `${before.assignment.id}.${before.sequence + 1}`;
  const agent = { ...before, sequence: before.sequence + Number(isOwn), cause: event.id, at: event.at, outbox: [] };
  agent.pins = event.pins;
  agent.recorder = event.recorder;
  take(agent, event);
  if (event.from === SUPERVISOR) agent.heard = Math.max(agent.heard, numberOf(event));
  while (agent.standing === 'active' && moveOn(agent));
  return agent;
}

function take(agent: Agent, event: Arrival): void {
  switch (event.type) {
    case 'evidence':
      agent.evidence = event.payload;
      agent.streaks = { ...agent.streaks, claims: 0 };
      break;
    case 'check': {
      const { name, pass, output } = event.payload;
      spend(agent, event.payload);
      agent.checks = [...agent.checks, { name, pass, output }];
      agent.streaks = { ...agent.streaks, claims: 0 };
      break;
    }
    case 'action':
      takeAction(agent, event.payload);
      break;
    case 'summary':
      takeSummary(agent, event.payload);
      break;
    case 'failure':
      takeFailure(agent, event.payload);
      break;
    case 'observation':
      observe(agent, event.payload);
      break;
    case 'remembered':
      finish(agent, { output: agent.distilled?.output ?? null });
      break;
    case 'resume':
      resume(agent, event.payload);
      agent.resumedBy = numberOf(event);
      break;
    case 'reopen':
      reopen(agent, event.payload);
      break;
    case 'revision':
      revise(agent, event.payload);
      break;
    case 'interrupted':
      spend(agent, { usage: { tool_calls: 1 }, duration_ms: event.payload.duration_ms });
      cutOff(agent, event.payload.reason);
      break;
    case 'claim':
      cutOff(agent);
      agent.streaks = { ...agent.streaks, claims: agent.streaks.claims + 1 };
      if (!agent.recorder.decide('crashes', () => agent.streaks.claims > MOST_CLAIMS || undefined)) break;
      if (agent.role.kind === 'memory') finish(agent, { error: 'it kept stopping its workers' });
      else raise(agent, 'crashes', `${MOST_CLAIMS} workers in a row died on it without finishing a step`);
      break;
    case 'expired':
      cutOff(agent);
      spend(agent, event.payload);
      raiseTimeout(agent);
      break;
    case 'check_in':
      ask(agent, []);
      break;
    case 'amend':
      amend(agent, event.payload);
      break;
    case 'revoke':
      if (agent.standing !== 'closed') agent.revoked = agent.standing;
      agent.standing = 'closed';
      break;
  }
}

/** The effect in flight will give no result. Any but an external call can simply be made again. */
function cutOff(agent: Agent, interruption?: string): void {
  if (agent.pending && currentCall(agent)?.effect === 'external') {
    agent.pending = { ...agent.pending, interruptions: agent.pending.interruptions + 1, interruption };
  }
}

function revise(agent: Agent, call: Call): void {
  if (!agent.pending) return;
  const { action, results } = agent.pending;
  agent.pending = { ...agent.pending, action: { ...action, calls: action.calls.with(results.length, call) } };
}

/** Goes back to where the revocation found it, and makes up for whichever message the task's failure dropped. */
function reopen(agent: Agent, sent: Reopen): void {
  const { lastReport, revoked = agent.standing } = agent;
  agent.standing = revoked;
  agent.revoked = undefined;
  if (sent.type === 'resume' && numberOf(sent) > agent.resumedBy) {
    resume(agent, sent.payload);
    agent.resumedBy = numberOf(sent);
  } else if (revoked === 'active') cutOff(agent);
  else if (lastReport) emit(agent, lastReport.body, SUPERVISOR, lastReport.key);
}

function resume(agent: Agent, payload: Resume): void {
  const { budget, answers, result, forget, retried, instruction, model, breaks } = payload;
  if (payload.amend) amend(agent, payload.amend);
  if (retried) agent.streaks = NO_STREAKS;
  agent.standing = 'active';
  agent.revoked = undefined;
  agent.budget = budget;
  agent.breaks = breaks ?? [];
  agent.streaks = { ...agent.streaks, claims: 0 };
  if (answers) agent.answers = { ...agent.answers, ...answers };
  if (instruction !== undefined) agent.told = [...agent.told, instruction];
  if (model !== undefined && model !== agent.role.model) {
    agent.role = { ...agent.role, model };
    agent.window = undefined;
    // The new model does not answer for the old one's mistakes.
    agent.streaks = NO_STREAKS;
    agent.watch = { ...agent.watch, stale: [] };
  }
  if (forget && !agent.pending) {
    const count = agent.recorder.decide('forgotten', () => agent.fruitless || undefined, agent) ?? 0;
    agent.turns = agent.turns.slice(0, agent.turns.length - count);
    agent.fruitless = 0;
  }
  if (result) settle(agent, result);
}

/** Makes one move that needs no effect, and says whether there was one. */
function moveOn(agent: Agent): boolean {
  const { pending, role } = agent;
  const call = currentCall(agent);
  if (agent.distilled || lookupsOf(agent).length > 0) return false;
  if (pending && !call) endStep(agent, pending);
  else if (pending && call) return intercept(agent, call, pending) || outOfTime(agent);
  else if (nextCheck(agent) !== undefined) return outOfTime(agent);
  else if (role.kind === 'memory' && role.runs === 'rules')
    agent.distilled = { output: memoriesByRule(agent.assignment.payload) };
  else if (role.runs === 'rules' || agent.checks.some(({ pass }) => !pass))
    finish(agent, { output: reviewOfChecks(agent.checks) });
  else return prepareToThink(agent);
  return true;
}

function outOfTime(agent: Agent): boolean {
  const isLate = deadlineOf(agent, agent.at) <= agent.at;
  if (isLate) raiseTimeout(agent);
  return isLate;
}

function prepareToThink(agent: Agent): boolean {
  if (agent.told.length > 0) {
    agent.turns = [...agent.turns, ...agent.told.map((instruction) => ({ instruction }))];
    agent.told = [];
    agent.fruitless = 0;
  }
  agent.opening ??= openingOf(agent);
  if (outOfTime(agent) || (agent.role.runs === 'model' && raiseLimit(agent))) return true;
  const id = `${agent.assignment.id}-${agent.step + 1}-break`;
  if (!agent.breaks.includes('step') || agent.answers[id]) return holdCommand(agent);
  ask(agent, [{ id, kind: 'breakpoint', text: `Paused before step ${agent.step + 1} of ${agent.role.name}` }]);
  return true;
}
