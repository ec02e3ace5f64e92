/** Finished assignments as conversations in the Chat Completions form that fine-tuning takes, whatever API they used. */

import { conversationOf } from '../../actors/agent/opening.ts';
import { inputOf } from '../../actors/prompts/input.ts';
import { Review } from '../../protocol/answers.ts';
import type { AssistantMessage, ChatRequest } from '../../protocol/chat.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { isObject } from '../../protocol/json.ts';
import { produces } from '../../protocol/role-kinds.ts';
import { SUPERVISOR } from '../../protocol/subjects.ts';
import { groupBy } from '../common/lists.ts';
import type { Core } from '../core/core.ts';
import { loadDocuments } from '../effects/attachments/store.ts';
import { imagesIn } from '../effects/model/apis/api.ts';
import { loadImages } from '../effects/model/images.ts';
import { renderRequest } from '../effects/model/request.ts';
import { loadPrompts, promptsOf } from '../journal/prompts.ts';
import { type ListOptions, listTasks } from '../queries/list.ts';
import { entryOf, OfflineTask, recordsOf, type TaskEntry } from './offline-task.ts';

export interface ChatExportOptions extends ListOptions {
  /** One task, in place of a filter. */
  id?: string;
  role?: string;
  /** Leaves out work that a validator then rejected, and all of a task that did not succeed. */
  accepted?: boolean;
}

export interface ChatExample {
  messages: Record<string, unknown>[];
  tools?: ChatRequest['tools'];
}

/** Reasoning and signatures are one provider's, and no trainer takes them. */
const MESSAGE_KEYS = ['role', 'content', 'tool_calls', 'tool_call_id'];

function portable(message: Record<string, unknown>): Record<string, unknown> {
  const kept = Object.fromEntries(Object.entries(message).filter(([key]) => MESSAGE_KEYS.includes(key)));
  if (!Array.isArray(kept.tool_calls)) return kept;
  return {
    ...kept,
    tool_calls: kept.tool_calls.map(({ id, function: called }) => ({ id, type: 'function', function: called })),
  };
}

function lastMessage({ content, tool_calls }: AssistantMessage): Record<string, unknown> {
  const calls = (tool_calls ?? []).map(({ function: { name, arguments: args } }, index) => ({
    id: `call_last_${index}`,
    function: { name, arguments: typeof args === 'string' ? args : JSON.stringify(args ?? {}) },
  }));
  return { role: 'assistant', content: content ?? '', ...(calls.length > 0 && { tool_calls: calls }) };
}

/** The last request of an assignment holds all that its model then knew. `own` are its entries. */
async function exampleOf({ bus }: Core, own: TaskEntry[]): Promise<ChatExample | undefined> {
  const last = own.findLastIndex(({ input }) => input.type === 'action');
  const { actor = '', input: step } = own[last] ?? {};
  if (step?.type !== 'action' || !step.payload.raw) return undefined;
  const offline = new OfflineTask();
  for (const entry of own.slice(0, last)) offline.play(entry);
  const { agent } = offline.agent(actor).context;
  const recorded = step.payload.setup ?? agent?.setup;
  if (!agent || !recorded) return undefined;
  const prompts = promptsOf(step, await loadPrompts(bus, [step]));
  const documents = await loadDocuments(bus, agent.assignment.payload.attachments);
  const setup = { ...recorded, wire: { no_images: recorded.wire.no_images } };
  const input = inputOf(conversationOf(agent, prompts, documents), setup, () => 0);
  const images = await loadImages(input.messages.flatMap(imagesIn), { getBlob: (hash) => bus.getBlob(hash) });
  const { messages, tools } = renderRequest(input, setup, images).request;
  const past = Array.isArray(messages) ? messages.filter(isObject) : [];
  return { messages: [...past, lastMessage(step.payload.raw)].map(portable), ...(Array.isArray(tools) && { tools }) };
}

/** The assignments that a model brought to an answer. A fork's past is its original's, and is left out. */
function finishedIn(entries: TaskEntry[], { role, accepted }: ChatExportOptions): string[] {
  const supervised = entries.filter(({ actor }) => actor === SUPERVISOR);
  const sent = supervised.flatMap(({ output }) => output);
  const outcome = sent.findLast((message) => message.type === 'outcome')?.payload;
  if (accepted && outcome?.status !== 'succeeded') return [];
  const assignments = new Map(
    sent.flatMap((message) => (message.type === 'assignment' ? [[message.id, message]] : [])),
  );
  let [finished, unjudged]: [Envelope<'assignment'>[], Envelope<'assignment'>[]] = [[], []];
  const rejected = new Set<string>();
  let isJudging = false;
  for (const { input } of supervised) {
    if (input.type === 'fork') finished = [];
    const given = input.type === 'result' && input.payload.error == null && assignments.get(input.assignment_id ?? '');
    if (!given || (accepted && (given.payload.attempt ?? outcome?.attempt) !== outcome?.attempt)) continue;
    finished.push(given);
    if (produces(given.payload.role, 'work')) [unjudged, isJudging] = [[...(isJudging ? [] : unjudged), given], false];
    if (!produces(given.payload.role, 'verdict')) continue;
    isJudging = true;
    if (!Review.safeParse(input.payload.output).data?.pass) for (const { id } of unjudged) rejected.add(id);
  }
  return finished
    .filter(({ id, payload }) => payload.role.name === (role ?? payload.role.name) && !(accepted && rejected.has(id)))
    .map(({ id }) => id);
}

export async function* exportChat(core: Core, options: ChatExportOptions): AsyncGenerator<ChatExample> {
  const { id, role: _, accepted: __, ...filter } = options;
  for (const task of id === undefined ? (await listTasks(core, filter)).map(({ task_id }) => task_id) : [id]) {
    const entries = (await recordsOf(core.bus, task)).map(entryOf);
    const byActor = groupBy(entries, ({ actor }) => actor);
    for (const assignment of finishedIn(entries, options)) {
      const example = await exampleOf(core, byActor.get(assignment) ?? []);
      if (example) yield example;
    }
  }
}
