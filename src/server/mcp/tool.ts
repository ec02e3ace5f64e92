/** A loop as an MCP server: one tool that runs a task, and a resource for each task's outcome. */
import { createRequire } from 'node:module';
import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  type CallToolResult,
  McpServer,
  ResourceTemplate,
  type ServerContext,
  type StandardSchemaWithJSON,
} from '@modelcontextprotocol/server';
import { z } from 'zod';
import { isObject } from '../../protocol/json.ts';
import { hasEnded, type Outcome } from '../../protocol/outcome.ts';
import { asText } from '../../protocol/text.ts';
import { type Loop, unreleased } from '../../runtime/index.ts';
import { type Hosting, requireOwnTask } from '../hosting.ts';
import { reportProgress } from './progress.ts';

const TASKS = 'loopwright://tasks/';

const Arguments = z.strictObject({ goal: z.string().optional(), input: z.unknown().optional() });
type Arguments = z.infer<typeof Arguments>;

/** A schema's references start at its root, which moves when it becomes a property of another. */
function nested(schema: unknown, pointer: string): unknown {
  if (Array.isArray(schema)) return schema.map((each) => nested(each, pointer));
  if (!isObject(schema)) return schema;
  return Object.fromEntries(
    Object.entries(schema).map(([key, value]) => [
      key,
      key === '$ref' && typeof value === 'string' ? value.replace(/^#(?=\/|$)/, pointer) : nested(value, pointer),
    ]),
  );
}

/** Clients are shown the loop's own schema of the input. Submission checks it, as for any other task. */
function argumentsOf({ task, schemas }: Loop): StandardSchemaWithJSON<Arguments> {
  const { $schema: _, $id: __, ...input } = schemas.input?.schema ?? { type: 'object' };
  const needsInput = Array.isArray(input.required) && input.required.length > 0;
  const schema = () => ({
    type: 'object',
    properties: {
      goal: {
        type: 'string',
        description: 'What to do, with all that is needed to do it.',
        ...(task && { default: task }),
      },
      input: nested({ description: 'Data for the task, beside its goal.', ...input }, '#/properties/input'),
    },
    required: [...(task === undefined ? ['goal'] : []), ...(needsInput ? ['input'] : [])],
    additionalProperties: false,
  });
  return { '~standard': { ...Arguments['~standard'], jsonSchema: { input: schema, output: schema } } };
}

/** Clients take only these characters. The title has the name as it is written. */
const toolNameOf = (loop: string) => (/[a-z\d]/i.test(loop) ? loop.replace(/[^\w.-]+/g, '_') : 'loop');

function descriptionOf({ definition: { name, roles }, task }: Loop): string {
  const team = roles.map(({ name: role, description }) => (description ? `${role} (${description})` : role));
  return [
    `Gives a goal to the team of agents "${name}", and returns its answer.`,
    task && `Its usual goal: ${task}`,
    `Its roles: ${team.join(', ')}.`,
    "If it needs a person's decision, it returns the task's id and the question.",
  ]
    .filter(Boolean)
    .join('\n');
}

function textOf({ task_id, status, output, reason, questions }: Outcome): string {
  if (status === 'succeeded') return asText(output);
  const headline = `Task ${task_id} ${status === 'failed' ? 'has' : 'is'} ${status}. ${reason ?? ''}`.trim();
  if (hasEnded(status)) return output === null || output === undefined ? headline : `${headline}\n\n${asText(output)}`;
  return [
    headline,
    ...questions.map(({ id, kind, text }) => `Question ${id} (${kind}): ${text}`),
    `Do not call the tool again for this goal. The task goes on, and the resource ${TASKS}${task_id} has its outcome.`,
  ].join('\n');
}

const resultOf = (outcome: Outcome): CallToolResult => ({
  content: [{ type: 'text', text: textOf(outcome) }],
  structuredContent: outcome,
  isError: hasEnded(outcome.status) && outcome.status !== 'succeeded',
});

async function call(hosting: Hosting, given: Arguments, context: ServerContext, canCancel: boolean): Promise<Outcome> {
  const { runtime, loop, closing } = hosting;
  const { signal: abandoned } = context.mcpReq;
  const { task_id } = await runtime.submit(loop, given);
  const done = new AbortController();
  for (const signal of [abandoned, closing]) {
    if (signal.aborted) done.abort();
    signal.addEventListener('abort', () => done.abort(), { signal: done.signal });
  }
  void reportProgress(runtime, task_id, context, done.signal);
  try {
    return await runtime.wait(task_id, { signal: done.signal });
  } catch (error) {
    if (!done.signal.aborted) throw error;
    // A connection that closes abandons its calls just before the server hears of it.
    await nextTurn();
    if (closing.aborted || !canCancel) return await runtime[unreleased].outcome(task_id);
    return await runtime.cancel(task_id, { by: 'its MCP client' });
  } finally {
    done.abort();
  }
}

interface Connection {
  /** Whether a call that the client abandons cancels its task. */
  canCancel: boolean;
  /** Holds the calls that are in flight. */
  calls?: Set<Promise<unknown>>;
}

export function mcpServerOf(hosting: Hosting, { canCancel, calls }: Connection): McpServer {
  const { runtime, loop } = hosting;
  const { name } = loop.definition;
  const { version } = createRequire(import.meta.url)('../../../package.json');
  const server = new McpServer({ name: `loopwright: ${name}`, version });
  server.server.onerror = (error) => runtime[unreleased].log.debug({ problem: error.message }, 'an MCP request failed');
  server.registerTool(
    toolNameOf(name),
    { title: name, description: descriptionOf(loop), inputSchema: argumentsOf(loop) },
    (given, context) => {
      const result = call(hosting, given, context, canCancel).then(resultOf);
      calls?.add(result);
      return result.finally(() => calls?.delete(result));
    },
  );
  server.registerResource(
    'task',
    new ResourceTemplate(`${TASKS}{id}`, { list: undefined }),
    {
      description: 'Where a task stands: its status, its answer and its open questions.',
      mimeType: 'application/json',
    },
    async (uri, { id }) => {
      const outcome = await runtime.show(await requireOwnTask(hosting, decodeURIComponent(String(id))));
      return { contents: [{ uri: uri.href, mimeType: 'application/json', text: JSON.stringify(outcome) }] };
    },
  );
  return server;
}
