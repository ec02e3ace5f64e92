/** The two halves that `loadLoop` and `defineLoop` share: from a value to a draft, and from a draft to a loop. */
import { createHash } from 'node:crypto';
import { inspect } from 'node:util';
import { BOUNDS } from '../../protocol/bounds.ts';
import { Definition, type Limits, outageLimit } from '../../protocol/definition.ts';
import { canonicalJson, isObject } from '../../protocol/json.ts';
import { consumerName } from '../../protocol/subjects.ts';
import { type Redactor, redactor } from '../common/secrets.ts';
import { quote } from '../common/spelling.ts';
import type { Draft } from './draft.ts';
import { fillVariables } from './environment.ts';
import { valueAt } from './faults.ts';
import { readFlow } from './flow.ts';
import type { Loop } from './loop.ts';
import { readModels } from './models.ts';
import type { Path } from './problems.ts';
import { analystOf, readRoles } from './roles.ts';
import { ambientSuspects, declaredSuspects, secretsAmong } from './secret-values.ts';
import { copyTree, readShape } from './shape.ts';
import { readApprovals, readMemory, readSearch, readServers, readWorkspace } from './surroundings.ts';
import { advise } from './warnings.ts';

/** NATS takes no longer name for a consumer. The local bus keeps to it too, so that any loop can move. */
const CONSUMER_CHARS = 255;

interface Setting extends Pick<Draft, 'file' | 'folder' | 'env' | 'code' | 'problems'> {
  dotenv?: Record<string, string>;
  lenient?: boolean;
  spelling?(path: Path): string | undefined;
}

/** Throws if the value is too far from a loop for its rules to be checked. Other problems wait for `buildLoop`. */
export function draftLoop(value: unknown, { dotenv = {}, lenient = false, spelling, ...setting }: Setting): Draft {
  const { env, problems } = setting;
  const suspects = ambientSuspects(env, dotenv);
  let root: unknown;
  try {
    root = copyTree(value, BOUNDS.nesting);
  } catch {
    problems.error([], `the loop holds itself, or is nested deeper than the limit of ${BOUNDS.nesting} levels.`);
  }
  if (isObject(root)) {
    const models = root.models;
    const sets = (...path: string[]) => valueAt(root, path) != null;
    suspects.push(...fillVariables(root, env, problems, lenient));
    const written = readShape(root, problems, spelling ?? (() => undefined));
    if (written) return { ...setting, written, suspects, modelSpellings: models, sets };
  } else if (!problems.any) {
    const cause =
      root === null || root === undefined ? 'the loop is empty' : 'the loop must be a map of keys and values';
    problems.error([], `${cause}. It needs "roles", a list such as [{ name: writer, model: medium }].`);
  }
  throw problems.toError(redactor(secretsAmong(suspects)).text);
}

/** Of what was written alone: neither the order of keys nor a model's name from the environment changes it. */
function hashOf({ models, flow, ...rest }: Omit<Definition, 'hash'>, { modelSpellings }: Draft): string {
  const content = {
    ...rest,
    flow:
      flow.type === 'machine'
        ? { ...flow, states: Object.fromEntries(flow.states.map((state) => [state.name, state])) }
        : flow,
    models: Object.fromEntries(
      Object.entries(models).map(([alias, links]) => [
        alias,
        { ...links, model: valueAt(modelSpellings, [alias, 'model']) ?? undefined },
      ]),
    ),
  };
  return createHash('sha256').update(canonicalJson(content)).digest('hex').slice(0, 16);
}

/** Writing out a default can mean more than leaving it out. The hash leaves this out, so that it stays the file's. */
function withExplicitDefaults({ limits, supervisor }: Pick<Definition, 'limits' | 'supervisor'>, { sets }: Draft) {
  const triesOnly = sets('limits', 'max_retries') && limits.max_outage === undefined && outageLimit(limits) > 0;
  const aborts = sets('supervisor', 'on_exhausted') && supervisor.on_exhausted === 'abort';
  return {
    limits: triesOnly ? { ...limits, max_outage: 0 } : limits,
    supervisor: aborts ? { ...supervisor, on_mismatch: 'abort' } : supervisor,
  };
}

function termsOf(limits: Limits, scope: string | undefined, { sets }: Draft): Loop['terms'] {
  const own = Object.entries(limits).filter(([key]) => sets(key === 'max_rounds' ? 'loop' : 'limits', key));
  return {
    ...(own.length > 0 && { limits: Object.fromEntries(own) }),
    ...(sets('memory', 'scope') && { memory_scope: scope }),
  };
}

function checkNames(loop: string, roles: string[], { problems }: Draft): void {
  const excess = (role: string) => consumerName({ kind: 'inbox', loop, role }).length - CONSUMER_CHARS;
  const rule = `the loop's name and a role's must fit in ${CONSUMER_CHARS - 1} characters together, where a byte outside A-Za-z0-9_- counts as three.`;
  if (excess('supervisor-analyst') > 0) {
    problems.error(['name'], `the loop's name ${quote(loop)} is too long: ${rule} Set a shorter "name".`);
    return;
  }
  for (const [index, role] of roles.entries()) {
    if (excess(role) > 0)
      problems.error(['roles', index, 'name'], `the name of role ${quote(role)} is too long: ${rule}`);
  }
}

/** A prompt built in code may hold a key, and the definition is journaled and shown to models. */
function redactProse(definition: Definition, { value }: Redactor): Definition {
  function redact<Part extends object>(part: Part, ...fields: (keyof Part)[]): Part {
    const present = fields.filter((field) => field in part);
    return { ...part, ...Object.fromEntries(present.map((field) => [field, value(part[field])])) };
  }
  const { roles, flow, models } = definition;
  return {
    ...definition,
    roles: roles.map((role) => redact(role, 'prompt', 'description', 'examples', 'checklist', 'checks', 'output')),
    flow: flow.type === 'machine' ? { ...flow, states: flow.states.map((state) => redact(state, 'ask')) } : flow,
    models: Object.fromEntries(Object.entries(models).map(([alias, links]) => [alias, redact(links, 'model')])),
  };
}

function publicPart(this: Loop) {
  const { definition, file, task, warnings } = this;
  return { definition, file, task, warnings };
}

/** A loop holds keys and the whole environment, which logging it must not show. */
const PRINTING = { toJSON: publicPart, [inspect.custom]: publicPart };

export function buildLoop(draft: Draft, defaultName: string): Loop {
  const { written, problems, file, folder, env } = draft;
  const name = written.name ?? defaultName;
  const declared = readRoles(draft);
  const flow = readFlow({ roles: declared.map(({ spec }) => spec), draft });
  const workspace = readWorkspace(draft, declared);
  const memory = readMemory(draft, name, declared);
  const roles = [...declared, ...analystOf(draft, { memory: Boolean(memory), workspace: Boolean(workspace) })];
  const specs = roles.map(({ spec }) => spec);
  const { models, summariser, pinned } = readModels(draft, specs);
  const { lease, ...limits } = written.limits;
  const { model: _, ...supervisor } = written.supervisor;
  checkNames(
    name,
    specs.map((spec) => spec.name),
    draft,
  );

  const content = {
    name,
    roles: specs,
    flow,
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
    mcp: readServers(draft),
    commands: written.commands,
    approvals: readApprovals(draft),
    search: readSearch(draft),
    fetch: written.fetch,
    leaseMs: lease,
    warnings: problems.warnings,
  };
  const suspects = [...draft.suspects, ...declaredSuspects(parts)];
  const secrets = secretsAmong(suspects, [folder, workspace?.path ?? folder]);
  // As it will be after the bus has carried it, so that the two are equal.
  const definition = Definition.parse(
    JSON.parse(JSON.stringify({ ...content, ...withExplicitDefaults(content, draft), hash: hashOf(content, draft) })),
  );
  const loop = {
    ...parts,
    terms: termsOf(definition.limits, memory?.scope, draft),
    definition: redactProse(definition, redactor(secrets)),
    secrets,
    suspectedSecrets: suspects.map(({ value }) => value),
  };
  if (problems.any) throw problems.toError(redactor(loop.secrets).text);
  advise(loop, draft);
  return Object.assign(loop, PRINTING);
}
