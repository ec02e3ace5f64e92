/** Defines a loop, a tool or a role in code. */

import { z } from 'zod';
import { isObject } from '../../protocol/json.ts';
import type { JsonSchema } from '../../protocol/json-schema.ts';
import type { FileModel, LoopFile } from '../../protocol/loop-file.ts';
import type { FileRole } from '../../protocol/loop-file-roles.ts';
import { messageOf } from '../../protocol/text.ts';
import { buildLoop, draftLoop } from './build.ts';
import { noUserCode, type UserCode } from './draft.ts';
import { loadChildrenNow } from './load.ts';
import type { FunctionRole, Loop, ModelFunction, TypedLoop } from './loop.ts';
import { type ArgumentSchema, toArgumentSchema } from './parameters.ts';
import { type KeyPath, Problems } from './problems.ts';
import type { Tool } from './tool.ts';
import { userCodeCollector } from './user-code.ts';

export interface RoleInput extends Omit<z.input<typeof FileRole>, 'output'> {
  output?: z.ZodType | JsonSchema;
  /** In place of `model`: serves the role with a function. */
  run?: FunctionRole['run'];
  /** In place of `model`: another loop, which is run as a child task. */
  loop?: Loop;
}

/** A function that needs a price or a mode goes under `model`. */
type ModelInput = ModelFunction | (Omit<z.input<typeof FileModel>, 'model'> & { model?: string | ModelFunction });

export interface LoopInput<Input = unknown, Output = unknown>
  extends Omit<z.input<typeof LoopFile>, 'input' | 'output' | 'roles' | 'models' | 'modules'> {
  input?: z.ZodType<unknown, Input> | JsonSchema;
  output?: z.ZodType<Output> | JsonSchema;
  roles: RoleInput[];
  models?: Record<string, ModelInput>;
  tools?: Tool[];
}

const isModelFunction = (value: unknown): value is ModelFunction => typeof value === 'function';

const isLoop = (value: unknown): value is Loop =>
  isObject(value) && 'definition' in value && value.roles instanceof Map;

function extractModel(alias: string, given: unknown, code: UserCode): unknown {
  const { model, ...rest } = isObject(given) ? given : { model: given };
  if (!isModelFunction(model)) return given;
  code.models.set(alias, model);
  return rest;
}

/** Undefined unless it is zod. */
function readZod(schema: unknown, what: string, path: KeyPath, problems: Problems): ArgumentSchema | undefined {
  if (!isObject(schema) || !('_zod' in schema || 'safeParse' in schema)) return undefined;
  try {
    if (!(schema instanceof z.ZodType)) throw new Error('it must be zod 4 or JSON Schema');
    return toArgumentSchema(schema);
  } catch (error) {
    problems.error(path, `${what} cannot be used: ${messageOf(error)}.`);
    return toArgumentSchema(z.unknown());
  }
}

function extractRole(given: unknown, path: KeyPath, code: UserCode, problems: Problems): unknown {
  if (!isObject(given)) return given;
  const { run: _, loop, ...role } = given;
  if (isLoop(loop)) code.loops.set(String(role.name).trim().normalize(), loop);
  else if (loop !== undefined)
    problems.error(path, `the loop of role "${role.name}" must come from defineLoop, or await loadLoop.`);
  if (given.run !== undefined) userCodeCollector(code, problems, path, '').roles([given]);
  const output = readZod(role.output, `the output of role "${role.name}"`, path, problems);
  if (!output) return role;
  code.outputs.set(String(role.name).trim().normalize(), output);
  return { ...role, output: output.schema };
}

/** What a file could hold. Functions are moved to `code`, and zod schemas become JSON Schema. */
function extractUserCode(given: unknown, code: UserCode, problems: Problems): unknown {
  if (!isObject(given)) return given;
  const { tools, modules, models, roles, ...rest } = given;
  const collector = userCodeCollector(code, problems, ['tools'], '');
  collector.tools(tools);
  if (modules !== undefined) {
    collector.refuse(
      '"modules" is for loop files. Import the module, and pass its tools as "tools" and its roles in "roles".',
    );
  }
  for (const key of ['input', 'output'] as const) {
    code.schemas[key] = readZod(rest[key], `the ${key}`, [key], problems);
    rest[key] = code.schemas[key]?.schema ?? rest[key];
  }
  return {
    ...rest,
    models: isObject(models)
      ? Object.fromEntries(Object.entries(models).map(([alias, model]) => [alias, extractModel(alias, model, code)]))
      : models,
    roles: Array.isArray(roles)
      ? roles.map((role, index) => extractRole(role, ['roles', index], code, problems))
      : roles,
  };
}

/** Takes a loop file's keys. Paths start from the working folder. Throws one `UsageError` that names each problem. */
export function defineLoop<Input = unknown, Output = unknown>(
  input: LoopInput<Input, Output>,
): TypedLoop<Input, Output> {
  const problems = new Problems(() => ({ file: 'defineLoop' }));
  const code = noUserCode();
  const options = { folder: process.cwd(), env: { ...process.env }, code, problems };
  const draft = draftLoop(extractUserCode(input, code, problems), options);
  loadChildrenNow(draft);
  return buildLoop(draft, 'loop');
}

/** Only adds types: `run`'s arguments are inferred from zod `parameters`. */
export function defineTool<Args = Record<string, unknown>>(tool: Tool<Args>): Tool<Args> {
  return tool;
}

/** Only adds types. */
export function defineRole(role: RoleInput & FunctionRole): RoleInput & FunctionRole;
export function defineRole(role: RoleInput): RoleInput;
export function defineRole(role: RoleInput): RoleInput {
  return role;
}
