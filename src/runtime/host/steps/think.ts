/** One turn of a role: a model, a coding agent, a function or a command. */

import { conversationOf } from '../../../actors/agent/opening.ts';
import type { Agent } from '../../../actors/agent/state.ts';
import type { Body } from '../../../protocol/envelope.ts';
import { extend } from '../../../protocol/extend.ts';
import { answerOf } from '../../../protocol/role-kinds.ts';
import type { Call } from '../../../protocol/steps.ts';
import { hints } from '../../../protocol/subjects.ts';
import { asText } from '../../../protocol/text.ts';
import { BUILT_IN_TOOLS } from '../../../protocol/tool-names.ts';
import { REDACTION_MARKER } from '../../common/secrets.ts';
import { loadDocuments } from '../../effects/attachments/store.ts';
import { PROMPTS_HASH } from '../../journal/prompts.ts';
import type { StreamedText } from '../../queries/tail.ts';
import { followAgent } from './coding-agent.ts';
import { runCommand, runFunction } from './programs.ts';
import type { EffectHandler, StepContext } from './step.ts';

/** Streamed text is passed on in batches, not token by token. */
const BATCH_MS = 40;

/** Whether an earlier try at the answer may have been streamed: one that failed, was cut off, or was not accepted. */
function isAnotherTry({ streaks, turns }: Agent): boolean {
  const last = turns.findLast((turn) => 'action' in turn);
  return streaks.failures + streaks.claims > 0 || (last !== undefined && last.action.action !== 'call_tool');
}

function streamer({ core }: StepContext, agent: Agent) {
  const { task_id, id } = agent.assignment;
  const source = { task_id, assignment_id: id, role: agent.role.name, step: agent.step + 1 };
  let restart = isAnotherTry(agent);
  let text = '';
  function flush() {
    if (text === '') return;
    const streamed: StreamedText = { ...source, text, ...(restart && { restart }) };
    [text, restart] = ['', false];
    core.bus.hint(hints.tokens(task_id), JSON.stringify(streamed));
  }
  function hear(more: string) {
    if (text === '') core.clock.after(BATCH_MS, flush);
    text += more;
  }
  return { hear, flush };
}

/** Refuses a call that copies the redaction marker into an outside write, where it would replace a real secret. */
function refuseMarker(call: Call, { turns }: Agent): Call {
  const holdsMarker = (value: unknown) => asText(value).includes(REDACTION_MARKER);
  const writesOutside = call.effect !== undefined && call.effect !== 'read' && !BUILT_IN_TOOLS.has(call.tool);
  if (
    !writesOutside ||
    !holdsMarker(call.args) ||
    !turns.some((turn) => 'results' in turn && holdsMarker(turn.results))
  )
    return call;
  const error = `Not run: its arguments hold ${REDACTION_MARKER}, which stands for a secret that is hidden from you. Leave that part out.`;
  return { tool: call.tool, args: call.args, error };
}

const askModel: EffectHandler = async (step, agent, role): Promise<Body> => {
  const { modelClient, toolRegistry } = step.hosted;
  const toolSet = await toolRegistry.toolSet(agent.role.tools, role);
  if ('reason' in toolSet) return step.failure(toolSet.kind, toolSet.reason);
  const { attachments } = agent.assignment.payload;
  const documents = attachments && (await loadDocuments(step.core.bus, attachments));
  const stream = streamer(step, agent);
  const body = await modelClient.think({
    model: agent.role.model ?? '',
    conversation: conversationOf(agent, undefined, documents),
    tools: toolSet.specs,
    window: agent.window,
    signal: step.signal,
    onText: stream.hear,
    takeTurn: (alias, tokens) => step.takeTurn(agent, alias, tokens),
    getBlob: (hash) => step.core.bus.getBlob(hash),
  });
  stream.flush();
  if (body.type === 'summary') return body;

  const { setup } = body.payload;
  const isKnown = setup === agent.setup || JSON.stringify(setup) === JSON.stringify(agent.setup);
  const request = { setup: isKnown ? undefined : setup, prompts: PROMPTS_HASH };
  if (body.type === 'failure') return { ...body, payload: { ...body.payload, ...request } };
  const action = extend(body.payload, request);
  if (action.action !== 'call_tool') return { type: 'action', payload: action };
  const calls = await Promise.all(
    action.calls.map(async (call) =>
      call.error === undefined ? refuseMarker(await toolSet.validate(call.tool, call.args), agent) : call,
    ),
  );
  for (const call of calls) step.checkedCalls.add(call);
  return { type: 'action', payload: { ...action, calls } };
};

const takeTurn: EffectHandler = async (step, agent, role) => {
  const { runs } = agent.role;
  if (runs === 'agent') return followAgent(step, agent, role);
  if (runs === 'function' && role.run) return runFunction(step, agent, role.run);
  return runs === 'command' && role.command ? runCommand(step, agent, role, role.command) : askModel(step, agent, role);
};

/** An answer has met its JSON Schema by now, but zod's refinements are code, which only this process has. */
export const think: EffectHandler = async (step, agent, role) => {
  const body = await takeTurn(step, agent, role);
  const { name, based_on, output_of = name } = agent.role;
  const output = based_on === undefined ? step.hosted.loop.roles.get(output_of)?.output : undefined;
  if (!output || body.type !== 'action' || body.payload.action !== 'final_answer') return body;
  const { answer, confidence: _, ...turn } = body.payload;
  const parsed = await output.parse(answerOf(agent.role, answer));
  if ('value' in parsed) return body;
  const problem = `The answer does not fit its schema: ${step.hosted.redactor.text(parsed.problem)}.`;
  if (agent.role.runs !== 'model' && agent.role.runs !== 'agent') return step.failure('error', problem);
  return { type: 'action', payload: { ...turn, action: 'invalid', problem } };
};
