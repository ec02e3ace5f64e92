/** Advice on a loop that is valid, but will probably not do what its author wants. */

import { existsSync } from 'node:fs';
import { relative } from 'node:path';
import type { Definition, Flow, RoleSpec, Stage } from '../../protocol/definition.ts';
import { schemaProblem } from '../../protocol/json-schema.ts';
import { type Product, produces, producing, productOf } from '../../protocol/role-kinds.ts';
import { quote } from '../common/spelling.ts';
import { agentWarning } from './agents.ts';
import type { Draft } from './draft.ts';
import { reachable } from './graph.ts';
import type { Loop } from './loop.ts';
import type { Problems } from './problems.ts';

const MAX_ADVISED_ROLES = 5;
const MAX_ADVISED_TOOLS = 7;

const isDirected = ({ flow, roles }: Definition) =>
  flow.type === 'review' && roles.some((role) => produces(role, 'move'));

function stagesOf(flow: Flow): Stage[] {
  if (flow.type === 'debate') return [];
  return flow.type === 'machine' ? flow.states : flow.stages;
}

function rolesInUse(definition: Definition): Set<string> {
  const { flow, roles } = definition;
  const picked = flow.type === 'machine' && flow.states.some(({ next }) => Array.isArray(next));
  const products: Product[] = ['memories'];
  if (flow.type === 'review') products.push('verdict', 'move');
  if (isDirected(definition)) products.push('work');
  if (flow.type === 'debate') products.push('work', 'consensus');
  if (picked) products.push('move');

  const starts = [
    ...stagesOf(flow).flatMap((stage) => stage.roles),
    ...products.flatMap((product) => producing(roles, product)).map(({ name }) => name),
  ];
  return reachable(starts, (name) =>
    roles.flatMap((role) => (role.name === name ? [...(role.handoff ?? []), ...(role.spawn ?? [])] : [])),
  );
}

/** Each gives what follows the role's name, or nothing. */
const ROLE_WARNINGS: ((role: RoleSpec, loop: Loop) => string | false | undefined)[] = [
  ({ tools }) =>
    tools.length > MAX_ADVISED_TOOLS &&
    `holds ${tools.length} tools. Above ${MAX_ADVISED_TOOLS}, models pick the wrong one more often: split the role.`,
  ({ runs }) => runs === 'command' && "is a command: budgets (max_tokens, max_cost) cannot see a command's spending.",
  ({ runs, prompt }) =>
    runs === 'loop' &&
    prompt !== undefined &&
    'is a loop, whose roles have prompts of their own. Its prompt is not used.',
  agentWarning,
  ({ runs, tools }) => runs === 'agent' && tools.length > 0 && 'lists tools, but its agent uses only its own.',
  ({ kind, runs, tools }) =>
    productOf(kind) === 'work' &&
    runs !== 'model' &&
    runs !== 'agent' &&
    tools.length > 0 &&
    'lists tools, but has no model to call them.',
  ({ tools }, loop) =>
    tools.includes('web_search') &&
    !loop.tools.has('web_search') &&
    !loop.search &&
    'lists web_search, but the loop has no "search".',
  ({ output, examples = [] }) => {
    const mismatches = examples.flatMap(
      (example) => (output && example.good && schemaProblem(output, example.output)) || [],
    );
    return mismatches[0] && `has a good example that does not fit its output schema: ${mismatches[0]}.`;
  },
];

function warnOfAttempts({ definition: { roles }, tools, mcp }: Loop, problems: Problems): void {
  const warn = (advice: string) => problems.warn(['loop', 'attempts'], advice);
  const isJudged = roles.some((role) => produces(role, 'verdict') || produces(role, 'consensus'));
  if (!isJudged) warn('no role judges the work, so the fastest attempt wins, however poor it is. Add a validator.');
  const actsOutside = (name: string) =>
    tools.has(name) ? tools.get(name)?.effect !== 'read' : mcp.has(name.slice(0, name.indexOf('.')));
  const outside = roles.flatMap((role) => role.tools).find(actsOutside);
  if (outside) warn(`every attempt may call ${quote(outside)}, and what it does is not undone for those that lose.`);
}

function warnOfWorkspace({ workspace, roles }: Loop, problems: Problems): void {
  if (!workspace) return;
  const written = new Set([...roles.values()].flatMap(({ sandbox }) => sandbox.write));
  const inside = [...written].map((path) => relative(workspace.path, path)).filter((path) => !/^\.\.(\/|$)/.test(path));
  for (const path of inside)
    problems.warn(
      ['sandbox', 'write'],
      `sandbox.write opens ${quote(path || '.')} in your own folder: what a task builds there stays, applied or not, and your ` +
        'own tests may then pass on it. Builds need no such setting: use workspace.scratch.',
    );
  for (const glob of workspace.share.filter((each) => /(^|\/)\.env/i.test(each) && !each.startsWith('!')))
    problems.warn(
      ['workspace', 'share'],
      `workspace.share never shows ${quote(glob)}. To let commands read it, name it under workspace.include.`,
    );
  if (!existsSync(workspace.path))
    problems.warn(
      ['workspace'],
      `the workspace ${workspace.path} does not exist, so no task can start on this machine.`,
    );
}

export function addWarnings(loop: Loop, { written, code, problems }: Draft): void {
  const declared = loop.definition.roles.slice(0, written.roles.length);
  const inUse = rolesInUse(loop.definition);
  if (declared.length > MAX_ADVISED_ROLES) {
    const cost = `Above ${MAX_ADVISED_ROLES}, passing work between them tends to cost more than it gains`;
    problems.warn(['roles'], `the loop has ${declared.length} roles. ${cost}: merge some, or split the loop.`);
  }
  for (const [index, role] of declared.entries()) {
    const unused = !inUse.has(role.name) && `is never used: no stage of this ${written.loop.type} calls it.`;
    for (const advice of [unused, ...ROLE_WARNINGS.map((rule) => rule(role, loop))]) {
      if (advice) problems.warn(['roles', index], `role ${quote(role.name)} ${advice}`);
    }
  }
  if (written.loop.stages && isDirected(loop.definition))
    problems.warn(['loop', 'stages'], 'the orchestrator picks each move of this review, so "stages" is not used.');
  if (loop.definition.attempts) warnOfAttempts(loop, problems);
  for (const name of code.roles.keys()) {
    if (!loop.roles.has(name))
      problems.warn(['modules'], `a module serves role ${quote(name)}, which "roles" does not list.`);
  }
  for (const [index, tool] of written.approvals.allow.entries()) {
    if (!written.approvals.require.includes(tool)) continue;
    problems.warn(
      ['approvals', 'allow', index],
      `${quote(tool)} is under both "require" and "allow", so it needs approval.`,
    );
  }
  warnOfWorkspace(loop, problems);
}
