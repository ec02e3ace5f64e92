/** Those outside the runtime: users who submit, cancel, answer, signal and retry, and a program that serves an external role. */

const ENDED = ['succeeded', 'incomplete', 'failed', 'cancelled'];
/** How often a user whose command died types it again. */
const PERSISTENCE = 0.8;
/** How often a user retries a task that has failed, and how many times at most. */
const HOPE = 0.9;
const MOST_RETRIES = 2;

const RIVALS = {
  approval: [{ approve: true }, { reject: true }],
  ask: [{ text: 'this one' }, { text: 'that one' }],
  unknown_outcome: [{ approve: true }, { reject: true }, { text: 'It went through.' }],
  mismatch: [{ approve: true }, { approve: true }, { approve: true }, { reject: true }],
  recovery: [{ approve: true }, { reject: true }],
};

async function untilDone(scene, work) {
  for (;;) {
    const { value, error } = await scene.command(work);
    if (value) return value;
    if (error) scene.complain(error);
    await scene.world.sleep(scene.world.between(100, 1500));
  }
}

async function seeThrough(scene, task, work) {
  for (;;) {
    task.told = await untilDone(scene, work);
    if (ENDED.includes(task.told.status)) return;
    await scene.world.sleep(1500);
  }
}

/** Says whether the task was set going again. A command that died may have done so, so the journal is asked. */
async function retry(scene, { id }) {
  const { world, broker } = scene;
  const retries = () =>
    broker.records(`${id}.supervisor`).filter(({ data }) => JSON.parse(data).input.type === 'retry');
  const before = retries().length;
  if (before >= MOST_RETRIES || world.random() >= HOPE) return false;
  await world.sleep(world.pick([0, 0, 50, 2000]));
  while (retries().length === before) {
    const { value, error } = await scene.command((runtime) => runtime.retry(id));
    if (error && retries().length === before) scene.complain(error);
    if (error && scene.errors.size > 0) return false;
    // Its mail may still be on the way.
    if (!value) await world.sleep(5000);
  }
  return true;
}

/** Submits the tasks in order, or hosts each with `run`. Sets `isAccepted` and `told` on each. */
export async function bringTasks(scene, { tasks, loopNow, raised, isHosted }) {
  const { world } = scene;
  const ends = [];
  for (const task of tasks) {
    const { id, options } = task;
    const submit = (runtime) => runtime.submit(loopNow(), options);
    if (isHosted) task.isAccepted = true;
    else if (world.random() < PERSISTENCE) task.isAccepted = Boolean(await untilDone(scene, submit));
    else task.isAccepted = Boolean((await scene.command(submit)).value);
    if (!task.isAccepted) continue;

    if (task.cancelAfter !== undefined) void cancel(scene, task);
    const end = (async () => {
      do await seeThrough(scene, task, (runtime) => (isHosted ? runtime.run(loopNow(), options) : runtime.wait(id)));
      while (task.told.status === 'failed' && (await retry(scene, task)));
      if (raised && task.told.status === 'incomplete')
        await seeThrough(scene, task, (runtime) => runtime.run(raised, options));
      task.isOver = true;
    })();
    ends.push(end);
    if (isHosted && options.thread) await end;
  }
  await Promise.all(ends);
}

async function cancel(scene, task) {
  await scene.world.sleep(task.cancelAfter);
  task.isCancelled = Boolean((await scene.command((runtime) => runtime.cancel(task.id))).value);
}

/** Two people answer each question at about the same time, and try again until it is decided. */
export function answerQuestions(scene) {
  const { world, broker } = scene;
  const closed = new Set();

  async function rival(by, task, { id, kind, signal }, delayMs) {
    await world.sleep(delayMs + world.between(0, 4));
    for (let attempt = 1; !closed.has(`${task}/${id}`); attempt++) {
      if (signal) {
        await scene.command((runtime) => runtime.signal(task, signal, { key: id }));
        await world.sleep(1000 * attempt);
        continue;
      }
      const answer = { question: id, by: `${by} ${attempt}`, ...world.pick(RIVALS[kind]) };
      const { value, error } = await scene.command((runtime) => runtime.answer(task, answer));
      scene.replies.push({ task, ...answer, won: Boolean(value), refusal: error?.message });
      await world.sleep(1000 * attempt);
    }
  }

  broker.followers.add(({ journal, data }) => {
    if (!journal.endsWith('.supervisor')) return;
    for (const { id, type, task_id, payload } of JSON.parse(data).output) {
      if (type === 'decision') closed.add(`${task_id}/${payload.question}`);
      if (type !== 'question') continue;
      closed.delete(`${task_id}/${payload.id}`);
      const delayMs = world.pick([0, 50, 1000, 2900, 4000]);
      // A retry asks a question again, and the names must tell the two times apart.
      for (const by of ['one', 'another']) void rival(`${by} at ${id}`, task_id, payload, delayMs);
    }
  });
}

/** It sends a note, and a result that depends on the note. They often arrive in the wrong order. */
export function serveExternally(scene, loop, role) {
  const mailbox = (name) => ({ kind: 'inbox', loop, role: name });
  scene.keep(async ({ core: { bus } }) => {
    async function handle({ data }) {
      const { id, task_id, idempotency_key, version } = JSON.parse(data);
      const message = (type, payload, after) => ({
        kind: 'mail',
        mailbox: mailbox('supervisor'),
        data: JSON.stringify({
          id: `${id}-${type}`,
          task_id,
          from: role,
          type,
          payload,
          depends_on: [id, ...after],
          idempotency_key: `${idempotency_key}/${type}`,
          version,
        }),
      });
      const writes = [
        message('note', { key: 'items', value: [role] }, []),
        message('result', { output: 'done' }, [`${id}-note`]),
      ];
      return bus.send(scene.world.random() < 0.5 ? writes : writes.reverse()).then(
        () => ({ kind: 'ack' }),
        () => ({ kind: 'retry', delayMs: 100 }),
      );
    }
    await bus.consume(mailbox(role), { slots: 2, leaseMs: 1000, handle });
  });
}
