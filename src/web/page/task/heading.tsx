/** The top of a task's page: what it is, what it has spent, and how to run or cancel it. */
import { useState } from 'preact/hooks';
import { href, taskHref } from '../address.ts';
import { useAction } from '../client.ts';
import { count, elapsed, short, taskCost, tokensOf } from '../figures.ts';
import { ActButton } from '../parts/act-button.tsx';
import { Command } from '../parts/command.tsx';
import { Dialog } from '../parts/dialog.tsx';
import { Button, Figures, Problem, StatusLabel } from '../parts/labels.tsx';
import { TaskTags } from '../parts/task-tags.tsx';
import type { TaskView } from './feed.ts';

function Cancel({ task, isOver }: { task: string; isOver: boolean }) {
  const { act, busy, error } = useAction();
  const [confirming, setConfirming] = useState(false);
  return (
    <>
      <Button class="danger" disabled={isOver} onClick={() => setConfirming(true)} text="Cancel task" />
      {confirming && (
        <Dialog title="Cancel this task?" onClose={() => setConfirming(false)}>
          <p>Its work stops for good. Its record stays, and can still be forked.</p>
          <Problem text={error} />
          <footer>
            <Button onClick={() => setConfirming(false)} text="Keep it" />
            <ActButton
              class="danger"
              disabled={busy}
              onAct={() => act({ task, act: 'cancel' }).then((acted) => setConfirming(!acted))}
              text="Yes, cancel"
            />
          </footer>
        </Dialog>
      )}
    </>
  );
}

/** Why a task that has not ended, and asks nothing, makes no progress. */
export function Idle({ head: { outcome, hasEnded, hosted, problem, busFlags } }: TaskView) {
  const { task_id: task, status, reason, questions } = outcome;
  const { act, busy, error } = useAction();
  const isIdle = reason !== null && !hasEnded && (status !== 'waiting' || questions.length === 0);
  const isUnserved = status !== 'waiting' && reason?.includes('nobody serves');
  return (
    <>
      {isIdle && (
        <div class="notice ways">
          <span>{reason}</span>
          {hosted && status !== 'waiting' && (
            <ActButton disabled={busy} onAct={() => act({ task, act: 'run' })} text="Run it here" />
          )}
          {!hosted && isUnserved && <Command words={['run', 'FILE', '--id', task]} flags={busFlags} />}
        </div>
      )}
      <Problem text={error ?? problem} />
    </>
  );
}

function Links({ head: { outcome, forked, thread, from_task } }: TaskView) {
  const { loop, parent, branch, pull_request } = outcome;
  return (
    <>
      {parent !== undefined && <a href={taskHref(parent)}>child of {parent}</a>}
      {thread !== undefined && <a href={href('/', { loop, thread })}>thread {thread}</a>}
      {from_task !== undefined && <a href={taskHref(from_task)}>starts from {from_task}</a>}
      {forked && (
        <a href={taskHref(forked.task_id, { at: forked.at })}>
          forked from {forked.task_id} at {forked.at}
        </a>
      )}
      {branch && (
        <span>
          on the branch <code>{branch}</code>
        </span>
      )}
      {pull_request?.startsWith('https://') && (
        <a href={pull_request} target="_blank" rel="noreferrer">
          pull request
        </a>
      )}
    </>
  );
}

export function Heading(view: TaskView) {
  const { outcome, hasEnded } = view.head;
  const { usage, status } = outcome;
  const [wasUnderWay] = useState(!hasEnded);
  const last = view.rows.at(-1)?.timestamp ?? outcome.created_at;
  const figures = {
    Rounds: outcome.rounds > 0 && count(outcome.rounds),
    'Model calls': count(usage.model_calls),
    'Tool calls': count(usage.tool_calls),
    Tokens: `${usage.estimated ? '~' : ''}${short(tokensOf(usage))}`,
    Cost: taskCost(outcome),
    Time: elapsed(Math.max(0, Date.parse(last) - Date.parse(outcome.created_at) || 0)),
  };
  return (
    <div class="heading">
      <div class="title">
        <h1>{outcome.goal.slice(0, 400)}</h1>
        <p>
          <StatusLabel status={status} /> {outcome.loop} · <code>{outcome.task_id}</code>
          <TaskTags task={outcome} />
          <Links {...view} />
        </p>
      </div>
      <Figures of={figures} />
      {(wasUnderWay || !hasEnded) && <Cancel task={outcome.task_id} isOver={hasEnded} />}
    </div>
  );
}
