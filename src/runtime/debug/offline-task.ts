/** Runs a task's actors in memory, from records: nothing is stored, sent or performed. */
import { agentActor } from '../../actors/agent/actor.ts';
import type { AgentState } from '../../actors/agent/machine.ts';
import { arrivalOf } from '../../actors/base/actor.ts';
import { Recorder } from '../../actors/base/recorder.ts';
import { supervisorActor } from '../../actors/supervisor/actor.ts';
import type { SupervisorState } from '../../actors/supervisor/machine.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { UsageError } from '../../protocol/errors.ts';
import { ENGINE } from '../../protocol/record.ts';
import { nameOfJournal, SUPERVISOR } from '../../protocol/subjects.ts';
import { clip } from '../../protocol/text.ts';
import type { Bus } from '../bus/bus.ts';
import { noSuchTask } from '../common/arguments.ts';
import { deletedTaskError, newMessagesIn, readTask, type StoredRecord } from '../journal/read.ts';
import { type ActorRecord, Playback, restore } from '../journal/restore.ts';

/** A record, with its journal's name within the task: `supervisor`, or an assignment's id. */
export type TaskEntry = ActorRecord & { actor: string };

export class OfflineTask {
  supervisor: SupervisorState = supervisorActor.initial;
  readonly #agents = new Map<string, AgentState>();

  agent(id: string): AgentState {
    return this.#agents.get(id) ?? agentActor.initial;
  }

  /** Applies the record to its actor. Throws `Diverged`. */
  play(entry: TaskEntry, playback = new Playback(entry)): void {
    const { actor } = entry;
    if (actor === SUPERVISOR) this.supervisor = restore(supervisorActor, this.supervisor, playback);
    else this.#agents.set(actor, restore(agentActor, this.agent(actor), playback));
  }

  /** Gives an input to its actor, and gives the record of what that decides. */
  decide({ actor, input, at }: Pick<TaskEntry, 'actor' | 'input' | 'at'>, recorder = new Recorder()): TaskEntry {
    const arrival = arrivalOf(input, at, recorder);
    const recordOf = (output: Envelope[]) => ({ actor, engine: ENGINE, at, input, output, facts: recorder.facts });
    if (actor === SUPERVISOR) {
      const { state, output } = supervisorActor.step(this.supervisor, arrival);
      this.supervisor = state;
      return recordOf(output);
    }
    const { state, output } = agentActor.step(this.agent(actor), arrival);
    this.#agents.set(actor, state);
    return recordOf(output);
  }
}

export function entryOf({ journal, engine, at, input, output, facts, hold }: StoredRecord): TaskEntry {
  const optional = { ...(engine !== undefined && { engine }), ...(facts && { facts }), ...(hold && { hold }) };
  return { actor: nameOfJournal(journal), at, input, output, ...optional };
}

/** All of a task's records, in the order in which they were stored. */
export async function recordsOf(bus: Bus, id: string): Promise<StoredRecord[]> {
  const { records } = await readTask(bus, id);
  if (records.length === 0) throw noSuchTask(id);
  const deleted = deletedTaskError(id, records);
  if (deleted) throw deleted;
  return records;
}

/** The message with this id, and the index of the record that first holds it. */
export function findMessage(
  records: StoredRecord[],
  id: string,
  messageId: string,
): { index: number; message: Envelope } {
  for (const [index, record] of records.entries()) {
    const message = newMessagesIn(record).find((some) => some.id === messageId);
    if (message) return { index, message };
  }
  throw new UsageError(
    `Task "${id}" has no message "${clip(String(messageId), 100)}". "tail --no-follow" lists its messages with their ids.`,
  );
}
