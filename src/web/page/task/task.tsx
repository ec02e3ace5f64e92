/** One task: where it stands, what it asks, and its views. */

import { useMemo } from 'preact/hooks';
import { SUPERVISOR, USER } from '../../../protocol/subjects.ts';
import { hrefWith, updateQuery } from '../address.ts';
import { count } from '../figures.ts';
import { useKeys } from '../keys.ts';
import { Problem } from '../parts/labels.tsx';
import { QuestionList } from '../parts/question-list.tsx';
import { CarryOn } from './carry-on.tsx';
import { CostView } from './cost.tsx';
import { DiffView } from './diff.tsx';
import { EvidenceView } from './evidence.tsx';
import { useFeed } from './feed.ts';
import { Heading, Idle } from './heading.tsx';
import { StatechartView } from './statechart.tsx';
import { Timeline } from './timeline/timeline.tsx';

const VIEWS = [
  { name: '', label: 'Timeline', View: Timeline },
  { name: 'statechart', label: 'Statechart', View: StatechartView },
  { name: 'diff', label: 'Diff', View: DiffView },
  { name: 'cost', label: 'Cost', View: CostView },
  { name: 'evidence', label: 'Evidence', View: EvidenceView },
] as const;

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

  const view = { ...feed, head, lanes, chosen, query };
  const shown = VIEWS.find(({ name }) => name === query.get('view')) ?? VIEWS[0];
  const { questions, changed_files, evidence } = head.outcome;
  const counts: Record<string, number | undefined> = { diff: changed_files.length, evidence: evidence?.checks.length };
  // What comes and goes lies below the questions, where it cannot move them.
  return (
    <main class="task">
      <Heading {...view} />
      <QuestionList class="questions scrolls" asked={questions.map((question) => ({ task: id, question }))} />
      <div class="standing scrolls">
        <Idle {...view} />
        <CarryOn {...view} />
      </div>
      <nav class="tabs" aria-label="Views">
        {VIEWS.map(({ name, label }) => (
          <a key={name} href={hrefWith({ view: name })} aria-current={name === shown.name && 'page'}>
            {label} {counts[name] ? <small>{count(counts[name])}</small> : null}
          </a>
        ))}
      </nav>
      <shown.View {...view} />
    </main>
  );
}
