/** A task as it stood at one of its messages, rebuilt from its journals. */

import { conversationOf } from '../../actors/agent/opening.ts';
import type { Agent } from '../../actors/agent/state.ts';
import type { Conversation } from '../../actors/prompts/conversation.ts';
import type { AssistantMessage } from '../../protocol/chat.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import type { ModelRequest } from '../../protocol/message.ts';
import { envelopesOf } from '../../protocol/record.ts';
import type { Call, ToolResult } from '../../protocol/steps.ts';
import { SUPERVISOR } from '../../protocol/subjects.ts';
import type { Entry } from '../../protocol/work.ts';
import type { Core } from '../core/core.ts';
import { loadDocuments } from '../effects/attachments/store.ts';
import { requestOf } from '../effects/model/request.ts';
import { applyWrites } from '../journal/cache/blackboard.ts';
import { loadPrompts, promptsOf } from '../journal/prompts.ts';
import { entryOf, findMessage, OfflineTask, recordsOf, type TaskEntry } from './offline-task.ts';

interface WorkingMemory {
  system: string;
  brief: string;
  /** Stands for the turns that compaction dropped. */
  summary: string | null;
  turns: Conversation['turns'];
  /** The calls of the step under way, and the results so far. */
  pending: { calls: Call[]; results: readonly ToolResult[] } | null;
}

/** An actor takes a message and decides on it in one move, so all of this is as that move left it. */
export interface Inspection {
  task_id: string;
  message: Envelope;
  /** `supervisor`, or the role whose assignment the message is part of. */
  actor: string;
  assignment_id: string | null;
  step: number | null;
  /** The state of the actor's machine, such as `thinking`, and that of the loop's statechart. */
  state: string;
  flow_state: string | null;
  working_memory: WorkingMemory | null;
  blackboard: Entry[];
  /** The actor's files, and which of them differ from those that the task started with. */
  files: { tree: string; changed_files: string[] } | null;
  /** The model call of the message's step, or the next one where the message leads up to a call. */
  request: ModelRequest | null;
  reply: AssistantMessage | null;
}

/** These come before a step. All other messages of an assignment belong to the step before them. */
const BEFORE_STEP: Envelope['type'][] = ['assignment', 'evidence', 'check', 'summary', 'amend'];

const isModelCall = ({ input }: TaskEntry) =>
  input.type === 'action' || (input.type === 'failure' && input.payload.usage !== undefined);

/** `own` are the entries of one assignment, and `call` the index of the one that the model's reply opens. */
function modelCallAt(
  own: TaskEntry[],
  call: number,
  conversation: (agent: Agent) => Conversation,
): Pick<Inspection, 'request' | 'reply'> {
  const { actor, input } = own[call] ?? {};
  if (actor === undefined || (input?.type !== 'action' && input?.type !== 'failure'))
    return { request: null, reply: null };
  const offline = new OfflineTask();
  for (const entry of own.slice(0, call)) offline.play(entry);
  const { agent } = offline.agent(actor).context;
  const setup = input.payload.setup ?? agent?.setup;
  return {
    request: agent && setup ? requestOf(conversation(agent), setup) : null,
    reply: (input.type === 'action' && input.payload.raw) || null,
  };
}

function memoryOf({ pending }: Agent, { system, brief, summary, turns }: Conversation): WorkingMemory {
  return {
    system,
    brief,
    summary: summary ?? null,
    turns,
    pending: pending ? { calls: pending.action.calls, results: pending.results } : null,
  };
}

export async function inspect(core: Core, id: string, messageId: string): Promise<Inspection> {
  const records = await recordsOf(core.bus, id);
  const { index, message } = findMessage(records, id, messageId);
  const entries = records.map(entryOf);
  const past = entries.slice(0, index + 1);
  const name = message.type === 'assignment' ? message.id : (past.at(-1)?.actor ?? SUPERVISOR);
  const own = name === SUPERVISOR ? [] : entries.filter(({ actor }) => actor === name);
  const ownPast = past.filter(({ actor }) => actor === name || actor === SUPERVISOR);

  const offline = new OfflineTask();
  for (const entry of ownPast) offline.play(entry);
  if (message.type === 'assignment') offline.decide({ actor: name, input: message, at: Date.parse(message.timestamp) });
  const { task } = offline.supervisor.context;
  const { agent } = offline.agent(name).context;

  const seen = past.filter(({ actor }) => actor === name).length;
  const call = BEFORE_STEP.includes(message.type)
    ? own.findIndex((entry, place) => place >= seen && isModelCall(entry))
    : own.slice(0, seen).findLastIndex(isModelCall);

  const step = (own[call] ?? own.find(isModelCall))?.input;
  const prompts = step && promptsOf(step, await loadPrompts(core.bus, [step]));
  const documents = await loadDocuments(core.bus, agent?.assignment.payload.attachments);
  const conversation = (at: Agent) => conversationOf(at, prompts, documents);

  const blackboard = new Map<string, Entry>();
  applyWrites(
    past.flatMap((entry) => (entry.actor === SUPERVISOR ? envelopesOf(entry) : [])),
    blackboard,
  );
  const [base, tree] = [task?.start.workspace?.tree, agent?.tree ?? task?.work.tree];
  return {
    task_id: id,
    message,
    actor: agent?.role.name ?? SUPERVISOR,
    assignment_id: agent?.assignment.id ?? null,
    step: agent ? (message.step ?? agent.step) : null,
    state: agent ? offline.agent(name).value : offline.supervisor.value,
    flow_state: task?.flow.stage?.node.name ?? null,
    working_memory: agent ? memoryOf(agent, conversation(agent)) : null,
    blackboard: [...blackboard.values()],
    files: base && tree ? { tree, changed_files: await (await core.workspaces()).changedFiles(base, tree) } : null,
    ...modelCallAt(own, call, conversation),
  };
}
