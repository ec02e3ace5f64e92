/** Prometheus metrics. The counters are of what this process journaled, and the gauges are of the whole loop and its children. */
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import type { Envelope } from '../protocol/envelope.ts';
import { hasEnded, Status } from '../protocol/outcome.ts';
import { SUPERVISOR } from '../protocol/subjects.ts';
import type { Usage } from '../protocol/usage.ts';
import { descendantsOf, type Loop, type Runtime, type ServiceStatus, unreleased } from '../runtime/index.ts';
import { probe } from './probe.ts';

/** Prometheus gives a scrape 10 s by default. */
const STATUS_MS = 7000;
const TASK_SECONDS = [0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 14_400, 86_400];
const CALL_SECONDS = [0.01, 0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 300];

export interface Metrics {
  contentType: string;
  scrape(): Promise<string>;
  close(): void;
}

/** Their collectors cannot be stopped, so all of a process's servers share them. */
let processMetrics: Registry | undefined;

function ofProcess(): Registry {
  if (!processMetrics) {
    processMetrics = new Registry();
    collectDefaultMetrics({ register: processMetrics });
  }
  return processMetrics;
}

const named = (registry: Registry, name: string, help: string, ...labelNames: string[]) => ({
  name: `loopwright_${name}`,
  help,
  labelNames,
  registers: [registry],
});

/** Gives the function that counts a message. A label's values are few: none is text that a user or a model made up. */
function counters(registry: Registry, loops: Loop[]): (message: Envelope) => void {
  const counter = (name: string, help: string, ...labels: string[]) =>
    new Counter(named(registry, name, help, ...labels));
  const seconds = (name: string, help: string, buckets: number[], ...labels: string[]) =>
    new Histogram({ ...named(registry, name, help, ...labels), buckets });
  const tasks = counter('tasks_total', 'Tasks that ended.', 'loop', 'status');
  const taskTime = seconds('task_duration_seconds', "From a task's submission to its end.", TASK_SECONDS, 'loop');
  const questions = counter('questions_total', 'Questions that were asked.', 'kind');
  const modelCalls = counter('model_calls_total', 'Calls to models.', 'role');
  const modelTime = seconds('model_call_duration_seconds', "The time of a model's reply.", CALL_SECONDS, 'role');
  const failures = counter('failures_total', 'Models, functions and commands that gave no reply.', 'role', 'kind');
  const tokens = counter('tokens_total', 'Tokens that models read and wrote.', 'role', 'direction');
  const cost = counter('cost_total', "In the currency of the loop file's prices.", 'role');
  const toolCalls = counter('tool_calls_total', 'Calls to tools.', 'tool', 'status');
  const toolTime = seconds('tool_call_duration_seconds', 'The time of a call to a tool.', CALL_SECONDS, 'tool');
  for (const { definition } of loops)
    for (const status of Status.options.filter(hasEnded)) tasks.inc({ loop: definition.name, status }, 0);

  const declared = loops.flatMap(({ definition }) => definition.roles);
  const roles = new Set(declared.map(({ name }) => name));
  const tools = new Set(declared.flatMap((role) => role.tools));

  function spend(role: string, usage: Partial<Usage> = {}): void {
    if (!usage.model_calls) return;
    modelCalls.inc({ role }, usage.model_calls);
    tokens.inc({ role, direction: 'input' }, usage.input_tokens ?? 0);
    tokens.inc({ role, direction: 'output' }, usage.output_tokens ?? 0);
    if (usage.cost) cost.inc({ role }, usage.cost);
  }

  return ({ type, payload, from, timestamp }) => {
    const role = roles.has(from) ? from : 'other';
    switch (type) {
      case 'outcome':
        tasks.inc({ loop: payload.loop, status: payload.status });
        return taskTime.observe(
          { loop: payload.loop },
          Math.max(0, Date.parse(timestamp) - Date.parse(payload.created_at) || 0) / 1000,
        );
      case 'question':
        return from === SUPERVISOR ? questions.inc({ kind: payload.kind }) : undefined;
      case 'action':
        if (payload.usage?.model_calls) modelTime.observe({ role }, payload.duration_ms / 1000);
        return spend(role, payload.usage);
      case 'failure':
        failures.inc({ role, kind: payload.kind });
        return spend(role, payload.usage);
      case 'summary':
      case 'model_call':
        return spend(role, payload.usage);
      case 'observation': {
        if (payload.status !== 'error') tools.add(payload.tool);
        const tool = tools.has(payload.tool) ? payload.tool : 'other';
        toolCalls.inc({ tool, status: payload.status });
        return toolTime.observe({ tool }, payload.duration_ms / 1000);
      }
    }
  };
}

/** Without a status the gauges are left out, since a stale figure would look like a healthy one. */
function gauges(loops: Loop[], statuses: ServiceStatus[] | undefined): Registry {
  const registry = new Registry();
  const gauge = (name: string, help: string, ...labels: string[]) => new Gauge(named(registry, name, help, ...labels));
  gauge('queues_readable', 'Whether the queues could be read from the bus.').set(Number(statuses !== undefined));
  if (!statuses) return registry;
  const depth = gauge('queue_depth', 'Messages that wait for a worker.', 'loop', 'role');
  const age = gauge('queue_oldest_age_seconds', 'The age of the oldest of them.', 'loop', 'role');
  const workers = gauge('queue_workers', 'Workers that serve the role.', 'loop', 'role');
  const slots = gauge('slots', 'Assignments that the workers may run at once.', 'loop');
  const busy = gauge('slots_busy', 'Assignments that the workers are running.', 'loop');

  const idle = loops.flatMap(({ definition: { name: loop, roles } }) =>
    [SUPERVISOR, ...roles.map(({ name }) => name)].map((role) => ({
      loop,
      role,
      waiting: 0,
      oldest_ms: 0,
      workers: 0,
    })),
  );
  for (const queue of [...idle, ...statuses.flatMap(({ queues }) => queues)]) {
    const labels = { loop: queue.loop, role: queue.role };
    depth.set(labels, queue.waiting);
    age.set(labels, queue.oldest_ms / 1000);
    workers.set(labels, queue.workers);
  }
  const none = loops.map(({ definition }) => ({ loop: definition.name, slots: 0, busy: 0 }));
  for (const { loop, ...worker } of [...none, ...statuses.flatMap((status) => status.workers)]) {
    slots.inc({ loop }, worker.slots);
    busy.inc({ loop }, worker.busy);
  }
  return registry;
}

export function openMetrics(runtime: Runtime, loop: Loop): Metrics {
  const [own, process] = [new Registry(), ofProcess()];
  const loops = [loop, ...descendantsOf(loop)];
  const readStatus = probe(
    () => Promise.all(loops.map(({ definition }) => runtime.status({ loop: definition.name }))),
    STATUS_MS,
  );
  return {
    contentType: own.contentType,
    scrape: async () => Registry.merge([gauges(loops, await readStatus()), own, process]).metrics(),
    close: runtime[unreleased].observe(counters(own, loops)),
  };
}
