/** One task: where it stands, what it asks, and its views. */

import { useMemo, useState } from 'preact/hooks';
import { SUPERVISOR, USER } from '../../../protocol/subjects.ts';
import { taskHref, updateQuery } from '../address.ts';
import { useAction } from '../client.ts';
import { count, elapsed, money, short, tokensOf } from '../figures.ts';
import { useKeys } from '../keys.ts';
import { Dialog } from '../parts/dialog.tsx';
import { Button, Problem, StatusLabel } from '../parts/labels.tsx';
import { QuestionCard } from '../parts/question.tsx';
import { CostView } from './cost.tsx';
import { DiffView } from './diff.tsx';
import { EvidenceView } from './evidence.tsx';
import { type TaskView, useFeed } from './feed.ts';
import { StatechartView } from './statechart.tsx';
import { Timeline } from './timeline/timeline.tsx';

const VIEWS = [
  { name: '', label: 'Timeline', View: Timeline },
  { name: 'statechart', label: 'Statechart', View: StatechartView },
  { name: 'diff', label: 'Diff', View: DiffView },
  { name: 'cost', label: 'Cost', View: CostView },
  { name: 'evidence', label: 'Evidence', View: EvidenceView },
] as const;

function Controls({ head: { outcome, hosted, problem } }: TaskView) {
  const { task_id: task, status, reason } = outcome;
  const { act, busy, error } = useAction();
  const [confirming, setConfirming] = useState(false);
  const isUnderWay = status === 'running' || status === 'queued';
  if (!isUnderWay && status !== 'waiting') return null;
  return (
    <>
      <div class="controls">
        {isUnderWay && hosted && reason && (
          <Button disabled={busy} onClick={() => act({ task, act: 'run' })} text="Run it here" />
        )}
        <Button class="danger" disabled={busy} onClick={() => setConfirming(true)} text="Cancel task" />
      </div>
      {isUnderWay && reason && (
        <p class="notice">
          {reason} {!hosted && 'Serve its loop, or start this page with its loop file.'}
        </p>
      )}
      <Problem text={error ?? problem} />
      {confirming && (
        <Dialog title="Cancel this task?" onClose={() => setConfirming(false)}>
          <p>Its work stops for good. Its record stays, and can still be forked.</p>
          <footer>
            <Button onClick={() => setConfirming(false)} text="Keep it" />
            <Button
              class="danger"
              disabled={busy}
              onClick={() => act({ task, act: 'cancel' }).then(() => setConfirming(false))}
              text="Yes, cancel"
            />
          </footer>
        </Dialog>
      )}
    </>
  );
}

function Heading(view: TaskView) {
  const { outcome, forked } = view.head;
  const { usage } = outcome;
  const last = view.rows.at(-1)?.timestamp ?? outcome.created_at;
  const figures = {
    Rounds: outcome.rounds > 0 && count(outcome.rounds),
    'Model calls': count(usage.model_calls),
    'Tool calls': count(usage.tool_calls),
    Tokens: `${usage.estimated ? '~' : ''}${short(tokensOf(usage))}`,
    Cost: usage.cost !== null && money(usage.cost),
    Time: elapsed(Math.max(0, Date.parse(last) - Date.parse(outcome.created_at) || 0)),
  };
  return (
    <div class="heading">
      <div class="title">
        <h1>{outcome.goal.slice(0, 400)}</h1>
        <p>
          <StatusLabel status={outcome.status} /> {outcome.loop} · <code>{outcome.task_id}</code>
          {forked && (
            <a href={taskHref(forked.task_id, { at: forked.at })}>
              forked from {forked.task_id} at {forked.at}
            </a>
          )}
        </p>
      </div>
      <dl class="figures">
        {Object.entries(figures).map(
          ([name, figure]) =>
            figure && (
              <div key={name}>
                <dt>{name}</dt>
                <dd>{figure}</dd>
              </div>
            ),
        )}
      </dl>
      <Controls {...view} />
    </div>
  );
}

export function TaskPage({ id, query }: { id: string; query: URLSearchParams }) {
  const feed = useFeed(id);
  const { head, rows, gone } = feed;
  const at = query.get('at') ?? undefined;
  const chosen = useMemo(() => (at ? rows.find((row) => row.id === at) : undefined), [rows, at]);
  const roles = head?.roles;
  const lanes = useMemo(
    () => [...new Set([USER, SUPERVISOR, ...(roles ?? []), ...rows.map(({ lane }) => lane)])],
    [roles, rows],
  );
  useKeys(Object.fromEntries(VIEWS.map(({ name }, index) => [index + 1, () => updateQuery({ view: name })])));
  if (!head) return <main class="sheet">{gone ? <Problem text={gone} /> : <p class="loading">Loading…</p>}</main>;

  const view = { ...feed, head, lanes, chosen };
  const shown = VIEWS.find(({ name }) => name === query.get('view')) ?? VIEWS[0];
  const { questions, changed_files } = head.outcome;
  return (
    <main class="task">
      <Heading {...view} />
      {questions.length > 0 && (
        <div class="questions scrolls">
          {questions.map((question) => (
            <QuestionCard key={question.id} task={id} question={question} />
          ))}
        </div>
      )}
      <nav class="tabs" aria-label="Views">
        {VIEWS.map(({ name, label }) => (
          <a key={name} href={taskHref(id, { at, view: name })} aria-current={name === shown.name && 'page'}>
            {label} {name === 'diff' && changed_files.length > 0 && <small>{count(changed_files.length)}</small>}
          </a>
        ))}
      </nav>
      <shown.View {...view} />
    </main>
  );
}
