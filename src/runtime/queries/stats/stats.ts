/** Figures across tasks, gathered from their journals a few tasks at a time. */
import pLimit from 'p-limit';
import type { Envelope } from '../../../protocol/envelope.ts';
import type { Outcome } from '../../../protocol/outcome.ts';
import type { Observation } from '../../../protocol/steps.ts';
import { clip } from '../../../protocol/text.ts';
import type { Trigger } from '../../../protocol/work.ts';
import { timeAgo } from '../../common/arguments.ts';
import type { Core } from '../../core/core.ts';
import { taskIndex } from '../../journal/cache/task-index.ts';
import { isSupervisorRecord, outcomeIn, readTask, type TaskRecord } from '../../journal/read.ts';
import { type Spending, totalSpending } from '../cost.ts';
import type { ListOptions } from '../list.ts';
import { Tally, type TaskStats } from './tally.ts';

export type StatsOptions = Pick<ListOptions, 'loop' | 'since'>;

export interface Stats {
  total: TaskStats;
  /** Most tasks first. */
  loops: (TaskStats & { loop: string })[];
  /** By loop, and newest first. The times are those at which its first and last tasks were created. */
  definitions: (TaskStats & { loop: string; definition: string; first_at: string; last_at: string })[];
  /** Most calls first. */
  tools: { tool: string; calls: number; errors: number; duration_ms: number }[];
  /** Most frequent first. `role` is null where the reflection concerns the task as a whole. */
  reflections: { loop: string; trigger: Trigger; role: string | null; count: number }[];
  /** The latest, newest first. */
  feedback: { task_id: string; loop: string; at: string; by: string | null; text: string }[];
}

const PAGE = 500;
const AT_ONCE = 8;
const USER_FEEDBACK_LIMITS = { kept: 20, chars: 1000 };
/** Models make up the names of tools and roles, so there is no end to them. The rest are counted as one. */
const NAME_LIMITS = { kept: 1000, chars: 100, rest: '(others)' };

function getOrAdd<Row>(rows: Map<string, Row>, key: string, blank: () => Row): Row {
  const row = rows.get(key) ?? blank();
  rows.set(key, row);
  return row;
}

function getOrAddByName<Row>(rows: Map<string, Row>, group: string, name: string, blank: (name: string) => Row): Row {
  const short = clip(name, NAME_LIMITS.chars);
  const kept = rows.size < NAME_LIMITS.kept || rows.has(`${group}\n${short}`) ? short : NAME_LIMITS.rest;
  return getOrAdd(rows, `${group}\n${kept}`, () => blank(kept));
}

const compareText = (a: string, b: string) => Number(a > b) - Number(a < b);
/** Ties go by key, so that the order does not depend on which journal was read first. */
const inKeyOrder = <Row>(rows: Map<string, Row>) =>
  [...rows].sort(([a], [b]) => compareText(a, b)).map(([, row]) => row);

class StatsCollector {
  readonly #total = new Tally();
  readonly #loops = new Map<string, { loop: string; tally: Tally }>();
  readonly #definitions = new Map<string, Omit<Stats['definitions'][number], keyof TaskStats> & { tally: Tally }>();
  readonly #tools = new Map<string, Stats['tools'][number]>();
  readonly #reflections = new Map<string, Stats['reflections'][number]>();
  #feedback: Stats['feedback'] = [];

  /** A loop's figures include what its children spent. So does the total, unless `addsChildren`: they are added too. */
  add(outcome: Outcome, record: TaskRecord, addsChildren: boolean): void {
    const { messages } = record;
    const roles = new Map<string | undefined, string>();
    for (const message of messages) {
      if (message.type === 'assignment') roles.set(message.id, message.payload.role.name);
      if (message.type === 'observation') this.#addCall(message.payload);
      if (message.type === 'reflection')
        this.#addReflection(outcome.loop, message.payload.trigger, roles.get(message.assignment_id));
      if (message.type === 'feedback') this.#addFeedback(outcome, message);
    }
    const { all, own } = totalSpending(record);
    const end = messages.findLast(({ type }) => type === 'outcome');
    const sampleOf = ({ duration_ms, cache_hits: _, ...usage }: Spending) => ({
      outcome,
      usage,
      duration_ms,
      elapsed_ms: end ? Math.max(0, Date.parse(end.timestamp) - Date.parse(outcome.created_at)) : 0,
      reflections: messages.filter(({ type }) => type === 'reflection').length,
      feedback: messages.filter(({ type }) => type === 'feedback').length,
    });
    const sample = sampleOf(all);
    this.#total.add(addsChildren ? sampleOf(own) : sample);
    for (const tally of this.#talliesOf(outcome)) tally.add(sample);
  }

  #talliesOf({ loop, definition, created_at }: Outcome): Tally[] {
    const tallies = [getOrAdd(this.#loops, loop, () => ({ loop, tally: new Tally() })).tally];
    if (definition === null) return tallies;
    const blank = () => ({ loop, definition, first_at: created_at, last_at: created_at, tally: new Tally() });
    const row = getOrAdd(this.#definitions, `${loop}\n${definition}`, blank);
    if (created_at < row.first_at) row.first_at = created_at;
    if (created_at > row.last_at) row.last_at = created_at;
    return [...tallies, row.tally];
  }

  #addCall({ tool, status, duration_ms, mocked }: Observation): void {
    if (mocked) return;
    const row = getOrAddByName(this.#tools, '', tool, (name) => ({ tool: name, calls: 0, errors: 0, duration_ms: 0 }));
    row.calls += 1;
    row.errors += Number(status === 'error');
    row.duration_ms += duration_ms;
  }

  #addReflection(loop: string, trigger: Trigger, role = ''): void {
    const blank = (name: string) => ({ loop, trigger, role: name || null, count: 0 });
    getOrAddByName(this.#reflections, `${loop}\n${trigger}`, role, blank).count += 1;
  }

  #addFeedback({ task_id, loop }: Outcome, { timestamp: at, payload }: Envelope<'feedback'>): void {
    const said = { task_id, loop, at, by: payload.by ?? null, text: clip(payload.text, USER_FEEDBACK_LIMITS.chars) };
    this.#feedback = [said, ...this.#feedback]
      .sort((a, b) => compareText(b.at, a.at))
      .slice(0, USER_FEEDBACK_LIMITS.kept);
  }

  stats(): Stats {
    const summed = <Row extends { tally: Tally }>({ tally, ...row }: Row) => ({ ...row, ...tally.figures() });
    return {
      total: this.#total.figures(),
      loops: inKeyOrder(this.#loops)
        .map(summed)
        .sort((a, b) => b.tasks - a.tasks),
      definitions: inKeyOrder(this.#definitions)
        .map(summed)
        .sort((a, b) => compareText(a.loop, b.loop) || compareText(b.first_at, a.first_at)),
      tools: inKeyOrder(this.#tools).sort((a, b) => b.calls - a.calls),
      reflections: inKeyOrder(this.#reflections).sort((a, b) => b.count - a.count),
      feedback: this.#feedback,
    };
  }
}

export async function gatherStats(core: Core, { since, loop }: StatsOptions): Promise<Stats> {
  const query = { loop, since: timeAgo(core.clock, since), limit: PAGE };
  const collector = new StatsCollector();
  let after: string | undefined;
  do {
    const page = await taskIndex(core, { ...query, after });
    await pLimit(AT_ONCE).map(page, async ({ task_id }) => {
      const record = await readTask(core.bus, task_id);
      const outcome = outcomeIn(record.records.filter(isSupervisorRecord));
      // A fork did only part of its work under its definition, and would make that look cheap.
      if (outcome && !record.start?.payload.copy_of) collector.add(outcome, record, loop === undefined);
    });
    after = page[PAGE - 1]?.task_id;
  } while (after !== undefined);
  return collector.stats();
}
