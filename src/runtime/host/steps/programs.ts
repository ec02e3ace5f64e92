/** Roles that are a function or a command: one run gives the whole answer. */

import { conversationOf } from '../../../actors/agent/opening.ts';
import type { Agent } from '../../../actors/agent/state.ts';
import { SHARED_PROMPTS } from '../../../actors/prompts/shared.ts';
import { schemaOfAnswer } from '../../../actors/roles/schema.ts';
import { examples, joinSections, section } from '../../../actors/roles/sections.ts';
import type { Attachment } from '../../../protocol/attachment.ts';
import { BOUNDS } from '../../../protocol/bounds.ts';
import type { Body } from '../../../protocol/envelope.ts';
import { roundingProblem } from '../../../protocol/integers.ts';
import { nestsDeeperThan, toPlainJson } from '../../../protocol/json.ts';
import { byteLength } from '../../../protocol/text.ts';
import { type FunctionRole, type LocalRole, reachesOutside } from '../../config/loop.ts';
import { loadContent, loadDocuments } from '../../effects/attachments/store.ts';
import { answerInText } from '../../effects/model/reply/answer.ts';
import type { Checkout } from '../../effects/workspace/workspace.ts';
import { PROMPTS_HASH } from '../../journal/prompts.ts';
import type { StepContext } from './step.ts';

const STDERR_CHARS = 2000;

const instructionsOf = ({ turns }: Agent) => turns.flatMap((turn) => ('instruction' in turn ? [turn.instruction] : []));

async function answerWith(step: StepContext, agent: Agent, value: unknown, files: Checkout | undefined): Promise<Body> {
  const plain = toPlainJson(value);
  if (byteLength(JSON.stringify(plain)) > BOUNDS.answerBytes || nestsDeeperThan(plain, BOUNDS.nesting)) {
    return step.failure(
      'too_large',
      `Its answer is over the limit of ${BOUNDS.answerBytes} bytes or ${BOUNDS.nesting} levels.`,
    );
  }
  const rounding = roundingProblem(plain);
  if (rounding) return step.failure('error', `In its answer, ${rounding}.`);
  const answer = step.hosted.redactor.value(plain);
  const { tree, reverted = [] } = (await files?.commit()) ?? {};
  const thought = reverted.length > 0 ? `Its changes to protected files were undone: ${reverted.join(', ')}` : '';
  const shown = agent.role.runs === 'command' && { prompts: PROMPTS_HASH };
  const changed = tree !== undefined && tree !== agent.tree && { tree };
  return {
    type: 'action',
    payload: { action: 'final_answer', thought, answer, ...changed, ...shown, duration_ms: step.elapsedMs },
  };
}

const withContent = ({ core }: StepContext, attachments: Attachment[]) =>
  Promise.all(attachments.map(async (file) => ({ ...file, data: await loadContent(core.bus, file) })));

export async function runFunction(step: StepContext, agent: Agent, run: FunctionRole['run']): Promise<Body> {
  const { signal } = step;
  const { payload, task_id, idempotency_key } = agent.assignment;
  const files = agent.tree === undefined ? undefined : await step.files(agent);
  const instructions = [...(payload.context.instructions ?? []), ...instructionsOf(agent)];
  // The function gets copies: what it changes must not change the agent's state.
  const { goal, input, context, task_context: taskContext } = structuredClone(payload);
  const attachments = payload.attachments && (await withContent(step, payload.attachments));
  signal.throwIfAborted();
  const value = await new Promise((resolve, reject) => {
    signal.addEventListener('abort', () => reject(signal.reason), { once: true });
    const assignment = { goal, input, context: instructions.length > 0 ? { ...context, instructions } : context };
    const site = {
      signal,
      idempotencyKey: idempotency_key,
      taskId: task_id,
      input,
      taskContext,
      workspace: files?.folder,
    };
    Promise.resolve(run({ ...assignment, ...(attachments && { attachments }) }, site)).then(resolve, reject);
  });
  return answerWith(step, agent, value, files);
}

export async function runCommand(
  step: StepContext,
  agent: Agent,
  { sandbox }: LocalRole,
  argv: string[],
): Promise<Body> {
  const unknown = () =>
    step.failure('unknown_outcome', 'Its command, which can act outside the task, was cut off midway.');
  if (reachesOutside(sandbox) && agent.streaks.claims > 0) return unknown();

  const files = await step.files(agent);
  const documents = await loadDocuments(step.core.bus, agent.assignment.payload.attachments);
  const { brief, answer } = conversationOf(agent, undefined, documents);
  const schema = schemaOfAnswer(answer);
  const stdin = `${joinSections([
    agent.role.prompt,
    examples(agent.role),
    brief,
    ...instructionsOf(agent),
    brief.includes('</untrusted_data>') && SHARED_PROMPTS.from(undefined).dataRule,
    section('Your answer', schema && `Print it as JSON that fits this schema: ${JSON.stringify(schema)}`),
  ])}\n`;
  const { code, stdout, stderr, killedBecause } = await files.exec({
    argv,
    policy: sandbox,
    env: step.hosted.loop.env,
    stdin,
    signal: step.signal,
  });
  if (code === 0) {
    // A coding agent wraps its JSON in prose. What fits nowhere goes on as text, for the supervisor to refuse.
    const found = schema && answer !== 'dispatch' && answerInText(schema, stdout.trim(), false);
    return answerWith(step, agent, found && 'answer' in found ? found.answer : stdout.trimEnd(), files);
  }
  // A shell or the sandbox reports death by a signal as 128 plus its number.
  if (reachesOutside(sandbox) && (code === null || code > 128)) return unknown();
  const said = step.hosted.redactor.text(stderr.trim() || stdout.trim()).slice(-STDERR_CHARS);
  return step.failure(
    'error',
    `Its command ${code === null ? `was killed${killedBecause ? `, since ${killedBecause}` : ''}` : `exited with ${code}`}${said && `: ${said}`}`,
  );
}
