/** Reads a loop's `input` and `output`, and gives that output to the roles whose answer ends a task. */
import { DONE, type Node, nodesOf } from '../../actors/supervisor/flow/nodes.ts';
import type { Definition } from '../../protocol/definition.ts';
import { producing } from '../../protocol/role-kinds.ts';
import type { Draft } from './draft.ts';
import { reachable } from './graph.ts';
import type { Loop } from './loop.ts';
import { type ArgumentSchema, toArgumentSchema } from './parameters.ts';
import { invalidSchemaReason } from './user-code.ts';

export function readSchemas({ written, code, problems }: Draft): Loop['schemas'] {
  function read(key: 'input' | 'output'): ArgumentSchema | undefined {
    const schema = written[key];
    if (!schema || code.schemas[key]) return code.schemas[key];
    const reason = invalidSchemaReason(schema);
    if (reason) problems.error([key], `${key} ${reason}.`);
    return { ...toArgumentSchema(schema), schema };
  }
  return { input: read('input'), output: read('output') };
}

/** Each works alone in a state that can be the last to answer. Which of an orchestrator's roles is last is not known. */
function finalRoles(definition: Pick<Definition, 'flow' | 'roles'>): string[] {
  const answering = [...producing(definition.roles, 'work'), ...producing(definition.roles, 'consensus')];
  const nodes = new Map(nodesOf(definition).map((node) => [node.name, node]));
  const answerers = ({ roles }: Node) => roles.filter((role) => answering.some(({ name }) => name === role));
  function passesOnTo(name: string): string[] {
    const node = nodes.get(name);
    const stops = !node || answerers(node).length > 0 || (node.kind === 'choose' && answering.length > 1);
    return stops ? [] : [...node.edges.values()];
  }
  return [...nodes.values()]
    .filter((node) => answerers(node).length === 1 && !node.for_each)
    .filter(({ edges }) => [...reachable([...edges.values()], passesOnTo)].includes(DONE))
    .flatMap(answerers);
}

/** The names of the roles that answer in the loop's `output`, having none of their own. */
export function rolesTakingOutput(
  definition: Pick<Definition, 'flow' | 'roles'>,
  { written, problems }: Draft,
): string[] {
  if (!written.output || problems.hasErrors) return [];
  const final = finalRoles(definition);
  return definition.roles.filter(({ name, output }) => !output && final.includes(name)).map(({ name }) => name);
}
