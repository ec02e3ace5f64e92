/** Checks the tools and function roles that users write, in modules or for `defineLoop`. */
import { z } from 'zod';
import { isObject } from '../../protocol/json.ts';
import { type JsonSchema, schemaProblem } from '../../protocol/json-schema.ts';
import { DurationText, Name, Text } from '../../protocol/loop-file-values.ts';
import { Effect } from '../../protocol/steps.ts';
import { messageOf } from '../../protocol/text.ts';
import { ACTION_NAMES, BUILT_IN_TOOLS } from '../../protocol/tool-names.ts';
import { nearest, quote } from '../common/spelling.ts';
import type { UserCode } from './draft.ts';
import type { FunctionRole } from './loop.ts';
import { toArgumentSchema } from './parameters.ts';
import type { KeyPath, Problems } from './problems.ts';
import { dotPath, formatSchemaError, parseWithErrors } from './schema-errors.ts';
import type { Tool } from './tool.ts';

const Callable = z.custom((value) => typeof value === 'function', 'must be a function');

const ToolSchema = z.object({
  name: z.string().regex(/^[^\s*\p{Cc}]+$/u, 'must be one word, without spaces or *'),
  description: Text,
  parameters: z.custom(isObject, 'must be a zod schema or a JSON Schema').optional(),
  effect: Effect.optional(),
  needsApproval: z
    .custom((value) => ['boolean', 'function'].includes(typeof value), 'must be true, false or a function')
    .optional(),
  timeout: DurationText.optional(),
  cache: DurationText.optional(),
  polls: z.boolean().optional(),
  run: Callable,
});

const FunctionRoleSchema = z.object({ name: Name, run: Callable });

/** The runtime itself acts on a call of one of these. */
const isReservedToolName = (name: string) =>
  [...ACTION_NAMES, 'ask_human', 'write_blackboard'].includes(name) || Boolean(BUILT_IN_TOOLS.get(name)?.only);

/** Without one of these at its top, a schema would accept anything. */
const SCHEMA_KEYWORDS = /^(type|properties|required|items|enum|const|anyOf|oneOf|allOf|not|if|\$ref)$/;

export function invalidSchemaReason(schema: JsonSchema): string | undefined {
  const keys = Object.keys(schema);
  const fields = isObject(schema.properties) ? Object.values(schema.properties) : [];
  if (
    (keys.length > 0 && !keys.some((key) => SCHEMA_KEYWORDS.test(key))) ||
    fields.some((field) => typeof field === 'string')
  ) {
    return 'is not a JSON Schema. Write it like {type: object, properties: {title: {type: string}}}';
  }
  try {
    schemaProblem(schema, null);
    return undefined;
  } catch (error) {
    return `is not a valid JSON Schema: ${messageOf(error)}`;
  }
}

function parametersProblem({ parameters }: Tool): string | undefined {
  try {
    const { schema } = toArgumentSchema(parameters);
    if (schema.type !== undefined && schema.type !== 'object') return 'parameters must describe an object';
    if (Object.values(schema).some((part) => part instanceof z.core.$ZodType))
      return 'parameters needs z.object() around it';
    const problem = parameters instanceof z.core.$ZodType ? undefined : invalidSchemaReason(schema);
    return problem && `parameters ${problem}`;
  } catch (error) {
    return messageOf(error);
  }
}

/** Takes in one list of tools or of roles. `origin` starts each message, and `path` is where they are reported. */
export function userCodeCollector(code: UserCode, problems: Problems, path: KeyPath, origin: string) {
  function refuse(message: string): void {
    problems.error(path, `${origin}${message}`);
    problems.markSkipped(['modules']);
  }

  /** The object itself is kept, with whatever else it holds, since its methods may use `this`. */
  function checkAgainst<T>(shape: z.ZodObject, given: unknown, what: string): given is T {
    const label = isObject(given) && typeof given.name === 'string' ? `${what} ${quote(given.name)}` : `a ${what}`;
    const parsed = parseWithErrors(shape, given);
    const faults = 'faults' in parsed ? parsed.faults : [];
    const messages = faults.map((fault) =>
      formatSchemaError(fault, (at) => [label, dotPath(at)].filter(Boolean).join(': ')),
    );
    const unset = isObject(given) ? Object.keys(shape.shape).filter((key) => !(key in given)) : [];
    for (const key of isObject(given) ? Object.keys(given).filter((key) => !(key in shape.shape)) : []) {
      const suggestion = /^input_?schema$/i.test(key)
        ? unset.find((each) => each === 'parameters')
        : nearest(key, unset);
      if (suggestion) messages.push(`${label} has unknown key ${quote(key)}. Did you mean ${quote(suggestion)}?`);
    }
    messages.forEach(refuse);
    return messages.length === 0;
  }

  function addTool(tool: unknown): void {
    if (!checkAgainst<Tool>(ToolSchema, tool, 'tool')) return;
    const label = `tool ${quote(tool.name)}`;
    const problem = parametersProblem(tool);
    if (problem) refuse(`${label}: ${problem}.`);
    if (isReservedToolName(tool.name)) refuse(`${label} has a name that the runtime keeps for itself. Rename it.`);
    else if (BUILT_IN_TOOLS.has(tool.name)) problems.warn(path, `${origin}${label} replaces the built-in one.`);
    if ((code.tools.get(tool.name) ?? tool) !== tool) refuse(`${label} is defined twice. Rename one.`);
    if (tool.cache && tool.effect !== 'read') {
      problems.warn(path, `${origin}${label} has a cache, but only a tool with effect "read" is cached.`);
    }
    code.tools.set(tool.name, tool);
  }

  function addRole(role: unknown): void {
    if (!checkAgainst<FunctionRole>(FunctionRoleSchema, role, 'role')) return;
    const name = Name.parse(role.name);
    if (code.roles.has(name)) refuse(`role ${quote(name)} is defined twice. Rename one.`);
    code.roles.set(name, role.run.bind(role));
  }

  const each = (key: string, add: (item: unknown) => void) => (list: unknown) => {
    if (Array.isArray(list)) list.forEach(add);
    else if (list !== undefined) refuse(`${key} must be an array.`);
  };
  return { refuse, tools: each('tools', addTool), roles: each('roles', addRole) };
}
