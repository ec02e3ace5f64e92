/** Reads each role into its spec, which is journaled with a task, and its local part, which stays in this process. */

import { type RoleSpec, signalsOf } from '../../protocol/definition.ts';
import type { FileRole } from '../../protocol/loop-file-roles.ts';
import { parseByteSize, type Sandbox } from '../../protocol/loop-file-values.ts';
import { KIND_KEYS, produces, productOf, ROLE_KINDS, traitsOf } from '../../protocol/role-kinds.ts';
import { SUPERVISOR, USER } from '../../protocol/subjects.ts';
import { messageOf } from '../../protocol/text.ts';
import { nearest, quote, suggest } from '../common/spelling.ts';
import { checkAgentRole } from './agents.ts';
import { type Draft, resolveUserPath } from './draft.ts';
import { readExamples } from './examples.ts';
import type { Check, LocalRole, SandboxPolicy } from './loop.ts';
import { checkModelAlias } from './models.ts';
import type { KeyPath } from './problems.ts';
import { readText } from './text-file.ts';
import { checkRoleTools, ORCHESTRATOR_TOOLS } from './tool-lists.ts';
import { invalidSchemaReason } from './user-code.ts';

/** A role with one of these names is of that kind. A new kind does not join them: users' roles may have its name. */
const KINDS_BY_NAME = ['executor', 'validator', 'orchestrator', 'judge', 'memory'] as const;

export interface Role {
  spec: RoleSpec;
  local: LocalRole;
}

const DEFAULT_CHECKS = [
  ['run_test', 'test'],
  ['lint', 'lint'],
] as const;

const MAX_CHECK_NAME_CHARS = 80;

export const aKind = (kind: string) => `${/^[aeiou]/.test(kind) ? 'an' : 'a'} ${kind}`;

export function sandboxPolicyOf({ written, folder }: Draft, own: Sandbox = {}): SandboxPolicy {
  const { network = false, memory, env = [], read = [], write = [] } = { ...written.sandbox, ...own };
  const absolute = (paths: string[]) => paths.map((path) => resolveUserPath(folder, path));
  return {
    network: network === true,
    ...(Array.isArray(network) &&
      network.length > 0 && { proxy: { hosts: network, allowPrivate: written.fetch.allow } }),
    ...(memory !== undefined && { memoryBytes: parseByteSize(memory) }),
    env,
    read: absolute(read),
    write: absolute(write),
  };
}

function readChecks(role: FileRole, { written: { commands }, folder }: Draft): Check[] {
  const listed = role.checks ?? DEFAULT_CHECKS.flatMap(([tool, check]) => (role.tools.includes(tool) ? check : []));
  const taken = new Set<string>();
  return listed.map((given) => {
    const { name, run, timeout, hidden, reporters } = typeof given === 'string' ? { run: given } : given;
    const base = name ?? [...run.replace(/\s+/g, ' ')].slice(0, MAX_CHECK_NAME_CHARS).join('');
    let unique = base;
    for (let count = 2; taken.has(unique); count++) unique = `${base} (${count})`;
    taken.add(unique);
    return {
      name: unique,
      run: run === 'test' || run === 'lint' ? commands[run] : run,
      timeoutMs: timeout,
      ...(hidden && { hidden: resolveUserPath(folder, hidden) }),
      ...(reporters && { reporters }),
    };
  });
}

function readGuard(
  { name, guard, external }: FileRole,
  checks: Check[],
  path: KeyPath,
  { problems }: Draft,
): RoleSpec['guard'] {
  if (!guard) return undefined;
  if (checks.length === 0 || external)
    problems.error([...path, 'guard'], `role ${quote(name)} has a guard, but runs no "checks" for it to guard.`);
  const { files = [], on_change = 'ask' } = guard === true ? {} : guard;
  return { files, on_change };
}

function readPrompt(role: FileRole, path: KeyPath, { folder, problems }: Draft): string | undefined {
  if (role.prompt_file === undefined) return role.prompt;
  const refuse = (cause: string) => problems.error([...path, 'prompt_file'], `role ${quote(role.name)}: ${cause}`);
  if (role.prompt !== undefined) refuse('it has both "prompt" and "prompt_file". Keep one.');
  try {
    const prompt = readText(resolveUserPath(folder, role.prompt_file)).trim();
    if (!prompt) refuse(`its prompt_file ${quote(role.prompt_file)} is empty.`);
    return prompt;
  } catch (error) {
    refuse(`its prompt_file cannot be read. ${messageOf(error)}`);
    return undefined;
  }
}

function chooseRunner(
  role: FileRole,
  kind: RoleSpec['kind'],
  checks: Check[],
  path: KeyPath,
  draft: Draft,
): RoleSpec['runs'] {
  const { code, problems } = draft;
  const label = `role ${quote(role.name)}`;
  const ways = ([role.agent ? 'agent' : 'model', 'command', 'loop_file', 'external'] as const).filter(
    (key) => role[key],
  );
  if (ways.length > 1) problems.error(path, `${label} has ${ways.map(quote).join(' and ')}. Keep one.`);
  if (code.roles.has(role.name)) {
    if (ways[0]) problems.warn(path, `${label} is served by a function, so its ${quote(ways[0])} is not used.`);
    return 'function';
  }
  if (ways[0] === 'loop_file' || code.loops.has(role.name)) {
    if (productOf(kind) !== 'work')
      problems.error(path, `${label} is ${aKind(kind)}, but only an executor can be a loop.`);
    if (ways[0] && ways[0] !== 'loop_file') problems.error(path, `${label} has "${ways[0]}" and "loop". Keep one.`);
    return 'loop';
  }
  if (ways[0]) return ways[0];
  if (productOf(kind) === 'memories' || problems.isSkipped(path) || problems.isSkipped(['modules'])) return 'rules';

  const near = nearest(role.name, code.roles.keys());
  if (productOf(kind) !== 'verdict') {
    const hint = near ? ` A module has one for ${quote(near)}.` : '';
    problems.error(
      path,
      `${label} needs a "model" (such as medium), a "command", "external: true" or a function from a module.${hint}`,
    );
  } else if (role.checklist?.length) {
    problems.error([...path, 'checklist'], `${label} has a checklist, but no "model" to judge it.`);
  } else if (checks.length === 0) {
    problems.error(
      path,
      `${label} has neither "checks" nor a "model", so it would pass anything. Give it one or both.`,
    );
  }
  return 'rules';
}

function readRole(role: FileRole, path: KeyPath, draft: Draft): Role {
  const { name, description, output, handoff, checklist, spawn } = role;
  const { problems } = draft;
  const label = `role ${quote(name)}`;
  const kind = role.kind ?? KINDS_BY_NAME.find((each) => each === name) ?? 'executor';

  if (name === SUPERVISOR || name === USER) {
    problems.error([...path, 'name'], `the role name ${quote(name)} is reserved. Choose another.`);
  }
  for (const key of KIND_KEYS) {
    const kinds = ROLE_KINDS.filter((kind) => traitsOf({ kind }).keys?.includes(key));
    if (role[key] === undefined || kinds.some((each) => each === kind) || problems.isSkipped([...path, 'kind']))
      continue;
    const cause = `${label} is ${aKind(kind)}, and ${quote(key)} is only for ${kinds.map(aKind).join(' or ')}.`;
    problems.error([...path, key], `${cause} Set its "kind", or take the key out.`);
  }
  if (role.model) checkModelAlias(draft, role.model, [...path, 'model'], label);
  checkRoleTools(role, kind, path, draft);
  const badSchema = output && invalidSchemaReason(output);
  if (badSchema) problems.error([...path, 'output'], `${label}: output ${badSchema}.`);

  const tools = productOf(kind) === 'move' ? [...ORCHESTRATOR_TOOLS] : [...new Set(role.tools)];
  const checks = productOf(kind) === 'verdict' ? readChecks(role, draft) : [];
  const runs = chooseRunner(role, kind, checks, path, draft);
  if (runs === 'agent') checkAgentRole(role, kind, path, draft);
  const loop = runs === 'loop' ? draft.code.loops.get(name) : undefined;
  return {
    spec: {
      name,
      kind,
      runs,
      loop: loop && { name: loop.definition.name, signals: signalsOf(loop.definition) },
      description,
      tools,
      output,
      handoff,
      checklist,
      spawn,
      model: runs === 'model' || runs === 'agent' ? role.model : undefined,
      prompt: readPrompt(role, path, draft),
      examples: readExamples(role.examples, [...path, 'examples'], problems),
      checks: productOf(kind) === 'verdict' ? checks.map((check) => check.name) : undefined,
      guard: productOf(kind) === 'verdict' ? readGuard(role, checks, path, draft) : undefined,
    },
    local: {
      tools,
      checks,
      sandbox: sandboxPolicyOf(draft, role.sandbox),
      command: runs === 'command' ? role.command : undefined,
      agent: runs === 'agent' ? role.agent : undefined,
      run: draft.code.roles.get(name),
      loop,
      output: draft.code.outputs.get(name),
    },
  };
}

/** The role of that name. Reports it if there is none. */
export function findRole(name: string, roles: RoleSpec[], path: KeyPath, referrer: string, { problems }: Draft) {
  const found = roles.find((role) => role.name === name);
  const names = roles.map((role) => role.name);
  if (!found) problems.error(path, `${referrer} names unknown role ${quote(name)}. ${suggest(name, names)}`);
  return found;
}

function checkTeam(roles: RoleSpec[], draft: Draft): void {
  const { problems } = draft;
  for (const [index, role] of roles.entries()) {
    const label = `role ${quote(role.name)}`;
    const earlier = roles.slice(0, index);
    if (earlier.some(({ name }) => name === role.name)) {
      problems.error(['roles', index, 'name'], `${label} is a duplicate: it is declared twice. Rename one.`);
    } else if (traitsOf(role).single && earlier.some(({ kind }) => kind === role.kind)) {
      problems.error(['roles', index], `${label} is a second role of kind ${role.kind}. A loop has at most one.`);
    }
    for (const key of ['handoff', 'spawn'] as const) {
      for (const [at, name] of (role[key] ?? []).entries()) {
        const path = ['roles', index, key, at];
        const refuse = (cause: string) => problems.error(path, `${key} of ${label} names ${cause}`);
        const target = findRole(name, roles, path, `${key} of ${label}`, draft);
        if (!target) continue;
        if (target === role) refuse('the role itself. Name another.');
        else if (!produces(target, 'work')) refuse(`${quote(name)}, ${aKind(target.kind)}. Name an executor.`);
        else if (key === 'spawn' && target.runs !== 'model')
          refuse(`${quote(name)}, which has no model to take a prompt.`);
      }
    }
  }
}

/** The roles in the order of the file. */
export function readRoles(draft: Draft): Role[] {
  const roles = draft.written.roles.map((role, index) => readRole(role, ['roles', index], draft));
  const specs = roles.map(({ spec }) => spec);
  checkTeam(specs, draft);
  return roles;
}

/** The supervisor's own role, if it has a model. */
export function buildAnalystRole(draft: Draft, has: { memory: boolean; workspace: boolean }): Role[] {
  const { supervisor, roles } = draft.written;
  if (supervisor.model === undefined) return [];
  const path = ['supervisor', 'model'];
  checkModelAlias(draft, supervisor.model, path, 'supervisor');
  const name = ['analyst', 'supervisor-analyst'].find((free) => !roles.some((role) => role.name === free));
  if (name === undefined) {
    draft.problems.error(
      path,
      'the analyst needs the name "analyst" or "supervisor-analyst". Rename one of those roles.',
    );
    return [];
  }
  const tools = [
    'query_trace',
    'summarize_log',
    ...(has.memory ? ['recall'] : []),
    ...(has.workspace ? ['read_file', 'run_command'] : []),
  ];
  const spec: RoleSpec = { name, kind: 'analyst', runs: 'model', model: supervisor.model, tools };
  return [{ spec, local: { tools, checks: [], sandbox: sandboxPolicyOf(draft) } }];
}
