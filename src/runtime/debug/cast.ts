/** A task's actors with no bus under them: records go in, and nothing is stored, sent or performed. */
import { type AgentState, agentActor } from '../../actors/agent/machine.ts';
import { type SupervisorState, supervisorActor } from '../../actors/supervisor/machine.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { UsageError } from '../../protocol/errors.ts';
import type { JournalRecord } from '../../protocol/record.ts';
import { nameOfJournal, SUPERVISOR } from '../../protocol/subjects.ts';
import { clip } from '../../protocol/text.ts';
import type { Bus } from '../bus/bus.ts';
import { noSuchTask } from '../tasks/arguments.ts';
import { newMessagesIn, type Placed, readTask } from '../views/record.ts';

/** A record, with its journal's name within the task: `supervisor`, or an assignment's id. */
export type Scene = Pick<JournalRecord, 'at' | 'input' | 'output' | 'hold'> & { actor: string };

export class Cast {
  supervisor: SupervisorState = supervisorActor.initial;
  readonly #agents = new Map<string, AgentState>();

  agent(id: string): AgentState {
    return this.#agents.get(id) ?? agentActor.initial;
  }

  /** Gives the input to its actor, and gives what that decides. */
  play({ actor, input, at, hold }: Omit<Scene, 'output'>): Envelope[] {
    if (hold) return [];
    const arrival = { ...input, at };
    if (actor === SUPERVISOR) {
      const { state, output } = supervisorActor.step(this.supervisor, arrival);
      this.supervisor = state;
      return output;
    }
    const { state, output } = agentActor.step(this.agent(actor), arrival);
    this.#agents.set(actor, state);
    return output;
  }
}

export function sceneOf({ journal, at, input, output, hold }: Placed): Scene {
  return { actor: nameOfJournal(journal), at, input, output, ...(hold && { hold }) };
}

/** All of a task's records, in the order in which they were stored. */
export async function recordsOf(bus: Bus, id: string): Promise<Placed[]> {
  const { records } = await readTask(bus, id);
  if (records.length === 0) throw noSuchTask(id);
  if (records.some(({ input }) => input.type === 'pruned')) throw new UsageError(`Task "${id}" was pruned.`);
  return records;
}

/** The message with this id, and the index of the record that first holds it. */
export function locate(records: Placed[], id: string, messageId: string): { index: number; message: Envelope } {
  for (const [index, record] of records.entries()) {
    const message = newMessagesIn(record).find((some) => some.id === messageId);
    if (message) return { index, message };
  }
  throw new UsageError(
    `Task "${id}" has no message "${clip(String(messageId), 100)}". "tail --no-follow" lists its messages with their ids.`,
  );
}
