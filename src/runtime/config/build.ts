/** Builds a loop for `loadLoop` and `defineLoop` in two steps: parse a value into a draft, then check the draft. */

import { inspect } from 'node:util';
import { BOUNDS } from '../../protocol/bounds.ts';
import { Definition, type Limits, outageLimit } from '../../protocol/definition.ts';
import { canonicalJson, isObject } from '../../protocol/json.ts';
import { consumerName } from '../../protocol/subjects.ts';
import { sha256 } from '../common/hash.ts';
import { type Redactor, redactor } from '../common/secrets.ts';
import { quote } from '../common/spelling.ts';
import { checkChildren, shareWorkspace } from './children.ts';
import type { Draft } from './draft.ts';
import { substituteVariables } from './environment.ts';
import { readFlow } from './flow.ts';
import type { Loop } from './loop.ts';
import { readMcpServers } from './mcp.ts';
import { gatherMcpServers } from './mcp-pasted.ts';
import { readModels } from './models.ts';
import { deepCopy, parseLoopFile } from './parse.ts';
import type { KeyPath } from './problems.ts';
import { readApprovals, readMemory, readSearch, readWorkspace } from './resources.ts';
import { buildAnalystRole, readRoles } from './roles.ts';
import { readSchedules } from './schedules.ts';
import { valueAt } from './schema-errors.ts';
import { confirmSecrets, possibleSecretsInEnvironment, possibleSecretsInLoop } from './secret-values.ts';
import { readSchemas, rolesTakingOutput } from './task-schemas.ts';
import { addWarnings } from './warnings.ts';

/** NATS takes no longer name for a consumer. The local bus keeps to it too, so that any loop can move. */
const MAX_CONSUMER_NAME_CHARS = 255;

interface DraftOptions extends Pick<Draft, 'file' | 'folder' | 'env' | 'code' | 'problems'> {
  dotenv?: Record<string, string>;
  lenient?: boolean;
  sourceText?(path: KeyPath): string | undefined;
}

/** Throws if the value is too far from a loop for its rules to be checked. Other problems wait for `buildLoop`. */
export function draftLoop(
  value: unknown,
  { dotenv = {}, lenient = false, sourceText, ...options }: DraftOptions,
): Draft {
  const { env, problems } = options;
  const possibleSecrets = possibleSecretsInEnvironment(env, dotenv);
  let root: unknown;
  try {
    root = deepCopy(value, BOUNDS.nesting);
  } catch {
    problems.error([], `the loop holds itself, or is nested deeper than the limit of ${BOUNDS.nesting} levels.`);
  }
  if (isObject(root)) {
    const models = root.models;
    const hasKey = (...path: string[]) => valueAt(root, path) != null;
    gatherMcpServers(root, options);
    possibleSecrets.push(...substituteVariables(root, env, problems, lenient));
    const written = parseLoopFile(root, problems, (path) => sourceText?.(problems.asWritten(path)));
    if (written) return { ...options, written, possibleSecrets, rawModels: models, hasKey };
  } else if (!problems.hasErrors) {
    const cause =
      root === null || root === undefined ? 'the loop is empty' : 'the loop must be a map of keys and values';
    problems.error([], `${cause}. It needs "roles", a list such as [{ name: writer, model: medium }].`);
  }
  throw problems.toError(redactor(confirmSecrets(possibleSecrets)).text);
}

/** Hashes only what the file says: neither the order of keys nor a model name from the environment changes the hash. */
function hashDefinition({ models, flow, ...rest }: Omit<Definition, 'hash'>, { rawModels }: Draft): string {
  const content = {
    ...rest,
    flow:
      flow.type === 'machine'
        ? { ...flow, states: Object.fromEntries(flow.states.map((state) => [state.name, state])) }
        : flow,
    models: Object.fromEntries(
      Object.entries(models).map(([alias, links]) => [
        alias,
        { ...links, model: valueAt(rawModels, [alias, 'model']) ?? undefined },
      ]),
    ),
  };
  return sha256(canonicalJson(content), 16);
}

/** Two keys change behaviour when they are written out, even with their default values. This is not hashed. */
function withExplicitDefaults({ limits, supervisor }: Pick<Definition, 'limits' | 'supervisor'>, { hasKey }: Draft) {
  const triesOnly = hasKey('limits', 'max_retries') && limits.max_outage === undefined && outageLimit(limits) > 0;
  const aborts = hasKey('supervisor', 'on_exhausted') && supervisor.on_exhausted === 'abort';
  return {
    limits: triesOnly ? { ...limits, max_outage: 0 } : limits,
    supervisor: aborts ? { ...supervisor, on_mismatch: 'abort' } : supervisor,
  };
}

function explicitTaskSettings(limits: Limits, scope: string | undefined, { hasKey }: Draft): Loop['terms'] {
  const own = Object.entries(limits).filter(([key]) => hasKey(key === 'max_rounds' ? 'loop' : 'limits', key));
  return {
    ...(own.length > 0 && { limits: Object.fromEntries(own) }),
    ...(hasKey('memory', 'scope') && { memory_scope: scope }),
  };
}

function checkNameLengths(loop: string, roles: { name: string }[], { problems }: Draft): void {
  const excess = (role: string) => consumerName({ kind: 'inbox', loop, role }).length - MAX_CONSUMER_NAME_CHARS;
  const rule = `the loop's name and a role's must fit in ${MAX_CONSUMER_NAME_CHARS - 1} characters together, where a byte outside A-Za-z0-9_- counts as three.`;
  if (excess('supervisor-analyst') > 0) {
    problems.error(['name'], `the loop's name ${quote(loop)} is too long: ${rule} Set a shorter "name".`);
    return;
  }
  for (const [index, { name: role }] of roles.entries()) {
    if (excess(role) > 0)
      problems.error(['roles', index, 'name'], `the name of role ${quote(role)} is too long: ${rule}`);
  }
}

/** A prompt built in code may hold a key, and the definition is journaled and shown to models. */
function redactDefinitionText(definition: Definition, { value }: Redactor): Definition {
  function redact<Part extends object>(part: Part, ...fields: (keyof Part)[]): Part {
    const present = fields.filter((field) => field in part);
    return { ...part, ...Object.fromEntries(present.map((field) => [field, value(part[field])])) };
  }
  const { roles, flow, models } = definition;
  return {
    ...redact(definition, 'output'),
    roles: roles.map((role) => redact(role, 'prompt', 'description', 'examples', 'checklist', 'checks', 'output')),
    flow: flow.type === 'machine' ? { ...flow, states: flow.states.map((state) => redact(state, 'ask')) } : flow,
    models: Object.fromEntries(Object.entries(models).map(([alias, links]) => [alias, redact(links, 'model')])),
  };
}

function publicFields(this: Loop) {
  const { definition, file, task, warnings } = this;
  return { definition, file, task, warnings };
}

/** A loop holds keys and the whole environment, which logging it must not show. */
const SAFE_PRINTING = { toJSON: publicFields, [inspect.custom]: publicFields };

export function buildLoop(draft: Draft, defaultName: string): Loop {
  const { written, problems, file, folder, env } = draft;
  const name = written.name ?? defaultName;
  const declared = readRoles(draft);
  const flow = readFlow({ roles: declared.map(({ spec }) => spec), draft });
  const schemas = readSchemas(draft);
  const heirs = rolesTakingOutput({ flow, roles: declared.map(({ spec }) => spec) }, draft);
  for (const { spec, local } of declared.filter(({ spec }) => heirs.includes(spec.name))) {
    spec.output = written.output;
    local.output = draft.code.schemas.output;
  }
  checkChildren(name, declared, draft);
  const workspace = shareWorkspace(readWorkspace(draft, declared), declared, draft);
  const memory = readMemory(draft, name, declared);
  const roles = [...declared, ...buildAnalystRole(draft, { memory: Boolean(memory), workspace: Boolean(workspace) })];
  const specs = roles.map(({ spec }) => spec);
  const { models, summariser, pinned } = readModels(draft, specs);
  const { lease, ...limits } = written.limits;
  const { model: _, ...supervisor } = written.supervisor;
  checkNameLengths(name, specs, draft);

  const content = {
    name,
    roles: specs,
    flow,
    ...(Number(written.loop.attempts) > 1 && { attempts: written.loop.attempts }),
    output: written.output,
    models: pinned,
    supervisor,
    limits: { ...limits, max_rounds: written.loop.max_rounds },
    approval_timeout: written.approvals.timeout,
  };
  const parts = {
    file,
    folder,
    env,
    models,
    summariser,
    workspace,
    memory,
    task: written.task,
    roles: new Map(roles.map(({ spec, local }) => [spec.name, local])),
    tools: draft.code.tools,
    mcp: readMcpServers(draft),
    commands: written.commands,
    approvals: readApprovals(draft),
    search: readSearch(draft),
    fetch: written.fetch,
    leaseMs: lease,
    schedules: readSchedules(draft),
    schemas,
    warnings: problems.warnings,
  };
  const possibleSecrets = [...draft.possibleSecrets, ...possibleSecretsInLoop(parts)];
  const secrets = confirmSecrets(possibleSecrets, [folder, workspace?.path ?? folder]);
  // Passed through JSON, so that it equals the copy that is read back from the bus.
  const definition = Definition.parse(
    JSON.parse(
      JSON.stringify({ ...content, ...withExplicitDefaults(content, draft), hash: hashDefinition(content, draft) }),
    ),
  );
  const loop = {
    ...parts,
    terms: explicitTaskSettings(definition.limits, memory?.scope, draft),
    definition: redactDefinitionText(definition, redactor(secrets)),
    secrets,
    suspectedSecrets: possibleSecrets.map(({ value }) => value),
  };
  if (problems.hasErrors) throw problems.toError(redactor(loop.secrets).text);
  addWarnings(loop, draft);
  return Object.assign(loop, SAFE_PRINTING);
}
