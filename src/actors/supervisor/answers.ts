/** Takes the answer to a question to whatever waits for it. */

import type { Answer } from '../../protocol/control.ts';
import { passAnswerOn } from './children.ts';
import { endTask } from './ending.ts';
import type { Job, StageRun } from './job.ts';
import { closeQuestion, questionFor } from './questions.ts';
import { takeHumanDecision, takeMismatchDecision } from './recovery/reflect.ts';
import type { OpenQuestion, Task } from './task.ts';

function passGate(task: Task, { node }: StageRun, { decision, text, by }: Answer): void {
  const said = by === 'timeout' ? 'Nobody answered' : `A person said ${decision === 'approve' ? 'yes' : 'no'} to`;
  const reason = `${said} "${node.ask}"${text ? `: ${text}` : '.'}`;
  task.flow.move = { event: decision === 'approve' ? 'pass' : 'fail', reason };
  if (decision === 'approve') task.work.rejectedBy = [];
  if (decision !== 'approve' || text) task.flow.remark = reason;
}

/** A signal comes as an approval, with its input as `args`. It overrules no validator. */
function passWait({ flow }: Task, name: string, { decision, args = null, by }: Answer): void {
  if (decision === 'approve') {
    flow.signalInputs = new Map(flow.signalInputs).set(name, args);
    flow.signalsSinceWork = [...flow.signalsSinceWork, { name, input: args, by }];
    flow.move = { event: 'pass', reason: `The signal "${name}" came.` };
    return;
  }
  const what = by === 'timeout' ? 'did not come in time' : 'was given up by a person';
  flow.remark = `The signal "${name}" ${what}.`;
  flow.move = { event: 'fail', reason: flow.remark };
}

/** What the model is told of an approval. */
function remarkOn(tool: string, { decision, text, args }: Answer): string | undefined {
  if (decision === 'edit')
    return `A person edited your call to ${tool}, and approved it with these arguments in place of yours: ${JSON.stringify(args)}${text ? `\nThey said: ${text}` : ''}`;
  return decision === 'approve' && text ? `A person approved your call to ${tool}, and said: ${text}` : undefined;
}

/** An answer that decides no open question changes nothing. */
export function answerQuestion(task: Task, answer: Answer): void {
  const open = questionFor(task, answer, task.at);
  if (typeof open !== 'string') takeAnswer(task, open, answer);
}

export function takeAnswer(task: Task, open: OpenQuestion, answer: Answer): void {
  const { id, kind, tool, change, signal } = open.question;
  const isBreakpoint = kind === 'breakpoint';
  closeQuestion(task, open, answer);
  // A breakpoint at a role that is a loop comes before there is a child.
  const hasChild = ({ role, attempt }: Job) => role.runs === 'loop' && attempt?.open;
  const child = open.about === 'job' && task.jobs.find((job) => job.id === open.id && hasChild(job));
  if (child) {
    passAnswerOn(task, child, id, answer);
    return;
  }
  if (isBreakpoint)
    task.breaks = [...task.breaks.filter((point) => point !== 'step'), ...(answer.decision === 'step' ? ['step'] : [])];

  if (change && answer.by !== 'timeout') task.work.rulings = new Map(task.work.rulings).set(change, answer);

  if (kind === 'approval' && tool === undefined && !change && answer.decision === 'reject') {
    // What is refused is a role's whole command, so trying again could only ask again.
    endTask(task, { status: 'failed', reason: `It was not allowed to go on. ${open.question.text}`, explained: true });
  } else if (kind === 'mismatch') {
    takeMismatchDecision(task, answer);
  } else if (open.about === 'stage') {
    if (task.flow.stage && isBreakpoint) task.flow.stage = { ...task.flow.stage, halted: false };
    else if (signal !== undefined) passWait(task, signal, answer);
    else if (task.flow.stage) passGate(task, task.flow.stage, answer);
  } else if (open.about === 'incident') {
    const incident = task.recovery.incidents.find((some) => some.id === open.id);
    if (incident && isBreakpoint) incident.referred = false;
    else if (incident) takeHumanDecision(task, incident, answer);
  } else {
    const job = task.jobs.find((some) => some.id === open.id);
    if (!job) return;
    job.resume = { ...job.resume, answers: { ...job.resume.answers, [id]: answer } };
    const remark = tool !== undefined && remarkOn(tool, answer);
    if (remark) job.resume.instruction = [job.resume.instruction, remark].filter(Boolean).join('\n');
    if (!task.questions.open.some((other) => other.about === 'job' && other.id === job.id)) job.phase = 'ready';
  }
}
