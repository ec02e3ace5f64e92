/** An agent's answer to each message, and the moves that it then makes without any effect. */

import type { Resume } from '../../protocol/work.ts';
import type { Arrival } from '../actor.ts';
import { distilByRule } from '../memory/memory.ts';
import { reviewOfChecks } from '../validator/validator.ts';
import { ask, intercept, settle } from './act.ts';
import { amend, holdCommand } from './fork.ts';
import { currentCall, endStep, observe } from './observe.ts';
import { lookupsOf, openingOf } from './roles.ts';
import { type Agent, finish, NO_STREAKS, spend } from './state.ts';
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
  take(agent, event);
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
      if (event.payload.amend) amend(agent, event.payload.amend);
      resume(agent, event.payload);
      break;
    case 'claim':
      cutOff(agent);
      agent.streaks = { ...agent.streaks, claims: agent.streaks.claims + 1 };
      if (agent.streaks.claims <= MOST_CLAIMS) break;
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
      agent.standing = 'closed';
      break;
  }
}

/** The effect in flight will give no result. Any but an external call can simply be made again. */
function cutOff(agent: Agent): void {
  if (agent.pending && currentCall(agent)?.effect === 'external') {
    agent.pending = { ...agent.pending, doubts: agent.pending.doubts + 1 };
  }
}

function resume(agent: Agent, { budget, answers, result, forget, instruction, model, breaks }: Resume): void {
  agent.standing = 'active';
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
    agent.turns = agent.turns.slice(0, agent.turns.length - agent.fruitless);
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
    agent.distilled = { output: distilByRule(agent.assignment.payload) };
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
