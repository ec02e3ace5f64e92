/**
 * The spans that a record completes, in OpenTelemetry's conventions for generative AI. Only one process stores a
 * record, so each span is made once. They hold names and figures: no goal, prompt, answer, argument or error text.
 */

import type { Agent } from '../../../actors/agent/state.ts';
import { wireOf } from '../../../actors/prompts/wire.ts';
import { allJobs } from '../../../actors/supervisor/attempts.ts';
import type { Task } from '../../../actors/supervisor/task.ts';
import type { RequestSetup } from '../../../protocol/chat.ts';
import type { RoleSpec } from '../../../protocol/definition.ts';
import type { Envelope } from '../../../protocol/envelope.ts';
import type { JournalRecord } from '../../../protocol/record.ts';
import { produces } from '../../../protocol/role-kinds.ts';
import { clip } from '../../../protocol/text.ts';
import type { Usage } from '../../../protocol/usage.ts';
import type { Result } from '../../../protocol/work.ts';
import type { ActorState } from './telemetry.ts';

export interface Span {
  /** The id of the message that it stands for, and of its parent's. */
  id: string;
  parent?: string;
  name: string;
  /** In epoch milliseconds. */
  start: number;
  end: number;
  /** It is a call to another service. */
  isRemote?: boolean;
  /** The kind of error, if it failed. */
  error?: string;
  attributes: Record<string, string | number | boolean | undefined>;
}

type Description = Pick<Span, 'name' | 'attributes' | 'error' | 'isRemote'>;

const ROOT = 'start';
const NAME_CHARS = 100;

const operation = (name: string, subject: string, attributes: Span['attributes']): Description => ({
  name: `${name} ${subject}`,
  attributes: { 'gen_ai.operation.name': name, ...attributes },
});

const usageOf = (usage: Partial<Usage> = {}) => ({
  'gen_ai.usage.input_tokens': usage.input_tokens,
  'gen_ai.usage.output_tokens': usage.output_tokens,
  'gen_ai.usage.cache_read.input_tokens': usage.cached_tokens,
  'loopwright.usage.cost': usage.cost ?? undefined,
  'loopwright.usage.estimated': usage.estimated,
});

/** The conventions' names, where they are not those of our presets. */
const PROVIDER_NAMES = new Map([
  ['gemini', 'gcp.gemini'],
  ['azure', 'azure.ai.openai'],
  ['kimi', 'moonshot_ai'],
]);

/** An endpoint without a preset is named after the API that it speaks, as the conventions ask. */
function providerOf(setup: RequestSetup | undefined): string {
  const name = String(setup?.wire.provider ?? (setup?.wire.api === 'anthropic' ? 'anthropic' : 'openai'));
  return PROVIDER_NAMES.get(name) ?? name;
}

function describeStep({ type, payload }: Envelope, agent: Agent): Description | undefined {
  switch (type) {
    case 'action':
    case 'failure':
    case 'summary': {
      if (payload.model === undefined) return undefined;
      const setup = (type !== 'summary' && payload.setup) || agent.setup;
      const model = (setup?.model === payload.model && wireOf(setup).model) || payload.model;
      const attributes = {
        'gen_ai.provider.name': providerOf(setup?.model === payload.model ? setup : undefined),
        'gen_ai.request.model': model,
        'loopwright.model.alias': payload.model,
        ...usageOf(payload.usage),
      };
      const misreply = type === 'action' && payload.action === 'invalid' ? 'invalid_reply' : undefined;
      const error = type === 'failure' ? payload.kind : misreply;
      return { ...operation('chat', model, attributes), isRemote: true, error };
    }
    case 'model_call': {
      const attributes = { 'loopwright.model.alias': payload.model, ...usageOf(payload.usage) };
      return { ...operation('chat', payload.model, attributes), isRemote: true, error: payload.error && 'model_error' };
    }
    case 'observation': {
      const tool = clip(payload.tool, NAME_CHARS);
      const attributes = {
        'gen_ai.tool.name': tool,
        'gen_ai.tool.type': 'function',
        'loopwright.tool.cached': payload.cached,
        'loopwright.tool.mocked': payload.mocked,
      };
      const failure = payload.status === 'error' ? 'tool_error' : undefined;
      const error = payload.timed_out ? 'timeout' : failure;
      return { ...operation('execute_tool', tool, attributes), error };
    }
    case 'check':
      return { name: `check ${clip(payload.name, NAME_CHARS)}`, attributes: { 'loopwright.check.pass': payload.pass } };
    case 'expired':
      return { name: 'expired', attributes: usageOf(payload.usage), error: 'timeout' };
    default:
      return undefined;
  }
}

function stepSpans({ input, output, at }: JournalRecord, agent: Agent): Span[] {
  return [input, ...output].flatMap((message) => {
    const step = describeStep(message, agent);
    if (!step) return [];
    const { duration_ms }: Record<string, unknown> = message.payload;
    const attributes = { ...step.attributes, 'gen_ai.agent.name': agent.role.name };
    return {
      ...step,
      id: message.id,
      parent: agent.assignment.id,
      start: at - Number(duration_ms),
      end: at,
      attributes,
    };
  });
}

/** `since` is when it was given. */
type OpenAssignment = { id: string; role: RoleSpec; since: number };

/** A limit leaves assignments open, but the task may never be carried on, so for a trace they end with it. */
function openAssignmentsIn(task: Task | undefined): OpenAssignment[] {
  if (!task || task.end.outcome) return [];
  return allJobs(task).flatMap(({ attempt, role }) =>
    attempt?.open ? { id: attempt.id, role, since: attempt.since } : [],
  );
}

/** The memory role works after the outcome, outside any job. */
function endedMemoryAssignments(task: Task, before: Task): OpenAssignment[] {
  const role = task.definition.roles.find((role) => produces(role, 'memories'));
  const ended = before.end.learning.filter((id) => !task.end.learning.includes(id));
  return role ? ended.map((id) => ({ id, role, since: before.at })) : [];
}

function errorOf(result: Result | undefined, isRevoked: boolean): string | undefined {
  if (result) return result.error == null ? undefined : 'role_error';
  return isRevoked ? 'revoked' : 'stopped';
}

/** The supervisor makes these, since only it sees the end of an external role's work, or of one that it revokes. */
function assignmentSpans({ input, output, at }: JournalRecord, task: Task, before: Task): Span[] {
  const stillOpen = new Set(openAssignmentsIn(task).map(({ id }) => id));
  return [
    ...openAssignmentsIn(before).filter(({ id }) => !stillOpen.has(id)),
    ...endedMemoryAssignments(task, before),
  ].map(({ id, role, since }) => {
    const isOwn = input.type === 'result' && (input.assignment_id === id || input.depends_on.includes(id));
    const result = isOwn ? input.payload : undefined;
    const isRevoked = output.some(({ type, assignment_id }) => type === 'revoke' && assignment_id === id);
    const isRemote = role.runs === 'external';
    const attributes = {
      'gen_ai.agent.name': role.name,
      'loopwright.role.kind': role.kind,
      // Our own workers' tokens are on their chat spans, and would be counted twice.
      ...(isRemote && usageOf(result?.usage)),
    };
    const error = errorOf(result, isRevoked);
    const described = operation('invoke_agent', role.name, attributes);
    return { ...described, id, parent: ROOT, start: since, end: at, isRemote, error };
  });
}

function decisionSpans({ output, at }: JournalRecord): Span[] {
  return output.flatMap(({ id, type, payload }): Span | [] => {
    if (type === 'reflection') {
      const attributes = {
        'loopwright.reflection.trigger': payload.trigger,
        'loopwright.reflection.strategy': payload.strategy,
        'loopwright.reflection.decided_by': payload.decided_by,
      };
      return { id, parent: ROOT, name: `reflect ${payload.trigger}`, start: at, end: at, attributes };
    }
    if (type !== 'outcome') return [];
    const described = operation('invoke_workflow', payload.loop, {
      'gen_ai.workflow.name': payload.loop,
      'loopwright.definition': payload.definition ?? undefined,
      'loopwright.task.status': payload.status,
      'loopwright.task.rounds': payload.rounds,
      'loopwright.task.cost': payload.usage.cost ?? undefined,
    });
    const error = payload.status === 'succeeded' ? undefined : payload.status;
    return { ...described, id: ROOT, start: Date.parse(payload.created_at), end: at, error };
  });
}

/** What a limit stopped has been exported. If it is carried on, the rest is a new span under the first. */
function continued(span: Span, carriedOn: number): Span {
  return span.start < carriedOn ? { ...span, id: `${span.id}@${carriedOn}`, parent: span.id, start: carriedOn } : span;
}

function supervisorSpans(record: JournalRecord, born: number, task?: Task, before?: Task): Span[] {
  const spans = [...(task && before ? assignmentSpans(record, task, before) : []), ...decisionSpans(record)];
  // A fork's trace starts where it leaves its original.
  return spans.map((span) => continued({ ...span, start: Math.max(span.start, born) }, task?.end.carriedOnAt ?? 0));
}

export function spansOf(record: JournalRecord, { context }: ActorState, { context: before }: ActorState): Span[] {
  if (record.hold) return [];
  const spans =
    'agent' in context
      ? context.agent && stepSpans(record, context.agent)
      : context.origin &&
        'task' in before &&
        supervisorSpans(record, Date.parse(context.origin.timestamp), context.task, before.task);
  return (spans || []).map((span) => ({
    ...span,
    attributes: { ...span.attributes, 'loopwright.task.id': record.input.task_id, 'loopwright.message.id': span.id },
  }));
}
