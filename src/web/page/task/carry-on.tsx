/** Why a task stopped short of success, and how to carry it on: here, and from a terminal. */
import { useState } from 'preact/hooks';
import { formatDuration, parseDuration } from '../../../protocol/duration.ts';
import type { ReachedLimit } from '../../../runtime/index.ts';
import type { TaskHeader } from '../../api.ts';
import { hrefWith, taskHref } from '../address.ts';
import { useAction } from '../client.ts';
import { ActButton } from '../parts/act-button.tsx';
import { Command } from '../parts/command.tsx';
import { Problem } from '../parts/labels.tsx';
import { Text } from '../parts/value.tsx';
import type { TaskView } from './feed.ts';

/** The limits that `code` raises with a flag. */
const CODE_FLAGS: Partial<Record<ReachedLimit['key'], string>> = { max_tokens: '--max-tokens', max_cost: '--max-cost' };

const isDuration = ({ key }: ReachedLimit) => key.endsWith('timeout') || key === 'max_outage';
const spell = (limit: ReachedLimit, value: number) => (isDuration(limit) ? formatDuration(value) : String(value));

/** The value, if the text gives one that the limit can be raised to. */
function raisedTo(limit: ReachedLimit, text: string): number | undefined {
  const value = isDuration(limit) ? parseDuration(text.trim()) : Number(text);
  const isNumber = limit.key === 'max_cost' ? Number.isFinite(value) : Number.isSafeInteger(value);
  return isNumber && Number(value) > limit.value ? value : undefined;
}

function Raise({ head, limit }: { head: TaskHeader; limit: ReachedLimit }) {
  const { outcome, file = 'FILE', busFlags, waysOn } = head;
  const task = outcome.task_id;
  const [typed, setTyped] = useState(spell(limit, limit.value * 2 || 1));
  const { act, busy, error } = useAction();
  const to = raisedTo(limit, typed);
  const flag = waysOn?.codeFile && CODE_FLAGS[limit.key];
  const words = waysOn?.codeFile ? ['code', '--id', task] : ['run', file, '--id', task];
  return (
    <>
      <div class="ways">
        <label>
          Raise <code>{limit.key}</code> to{' '}
          <input size={9} value={typed} aria-invalid={!to} onInput={(e) => setTyped(e.currentTarget.value)} />
        </label>
        <ActButton
          class="primary"
          disabled={busy || !to}
          onAct={() => to && act({ task, act: 'raise', limit: limit.key, to })}
          text="Raise and carry on"
        />
        <small>{flag ? 'or run' : `or raise it in ${waysOn?.codeFile ?? 'the loop file'}, and run`}</small>
        <Command words={flag ? [...words, flag, typed] : words} flags={busFlags} />
      </div>
      <Problem text={to ? error : `Give more than ${spell(limit, limit.value)}.`} />
    </>
  );
}

function Retry({ head: { outcome, busFlags } }: { head: TaskHeader }) {
  const { act, busy, error } = useAction();
  const task = outcome.task_id;
  return (
    <>
      <div class="ways">
        <ActButton class="primary" disabled={busy} onAct={() => act({ task, act: 'retry' })} text="Retry" />
        <small>from the step that failed, once its cause has passed. Or run</small>
        <Command words={['retry', task]} flags={busFlags} />
      </div>
      <Problem text={error} />
    </>
  );
}

/** It leads to the last step that a role took, which is where a fork loses least. */
function ForkAdvice({ rows }: Pick<TaskView, 'rows'>) {
  const last = rows.findLast(({ type }) => type === 'observation' || type === 'assignment');
  return (
    <small>
      This task cannot go on.{' '}
      {last ? (
        <>
          A new one can, with its work so far: <a href={hrefWith({ view: undefined, at: last.id })}>choose a message</a>{' '}
          and fork from it.
        </>
      ) : (
        'Start a new one.'
      )}
    </small>
  );
}

function Ways({ head, rows }: TaskView) {
  const { parent } = head.outcome;
  const { canRetry, limit } = head.waysOn ?? {};
  const canRaise = limit !== undefined && !limit.isOwn;
  if (parent !== undefined)
    return (
      <small>
        It goes on when <a href={taskHref(parent)}>its parent</a> does.
      </small>
    );
  return (
    <>
      {canRaise && <Raise key={`${limit.key} ${limit.value}`} head={head} limit={limit} />}
      {canRetry && <Retry head={head} />}
      {!canRaise && !canRetry && <ForkAdvice rows={rows} />}
    </>
  );
}

export function CarryOn(view: TaskView) {
  const { status, reason } = view.head.outcome;
  if (status !== 'failed' && status !== 'incomplete' && status !== 'cancelled') return null;
  return (
    <section class={`carry-on status-${status}`} aria-label="How to carry on">
      {reason && <Text text={reason} prose />}
      <Ways {...view} />
    </section>
  );
}
