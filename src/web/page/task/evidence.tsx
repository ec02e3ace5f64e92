/** What the checks showed about a task's files. */
import type { CheckEvidence, TestCounts } from '../../../protocol/evidence.ts';
import { describeCounts } from '../../../protocol/evidence-text.ts';
import { plural } from '../figures.ts';
import { Figures, Notices } from '../parts/labels.tsx';
import type { TaskView } from './feed.ts';

const countsOr = (counts: TestCounts | null, otherwise: string) => (counts ? describeCounts(counts) : otherwise);

function Check({ check }: { check: CheckEvidence }) {
  const { command, pass, tree, guarded, hidden, before, after, fixed, fixed_count, approved } = check;
  const facts = {
    Before: countsOr(before, guarded ? 'no test report' : 'not run: the validator has no guard'),
    After: countsOr(after, 'no test report, only an exit code'),
    'Now passing': guarded && after && plural(fixed_count, hidden ? 'hidden test' : 'test'),
    'Approved by a person': approved?.length ? plural(approved.length, 'guarded change') : undefined,
    Tree: tree.slice(0, 12),
  };
  return (
    <section class="checked card">
      <h2>
        <span class={`tag tone-${pass ? 'pass' : 'failure'}`}>{pass ? 'Passed' : 'Failed'}</span> <code>{command}</code>
      </h2>
      <Figures of={facts} />
      {fixed.length > 0 && (
        <ul aria-label="Tests that now pass">
          {fixed.map((name) => (
            <li key={name}>✓ {name}</li>
          ))}
        </ul>
      )}
    </section>
  );
}

export const EvidenceView = ({ head: { outcome } }: TaskView) => (
  <div class="sheet scrolls">
    {!outcome.evidence && <p class="empty">No check has run.</p>}
    <Notices texts={outcome.evidence?.warnings ?? []} />
    {outcome.evidence?.checks.map((check) => (
      <Check key={`${check.role} ${check.name}`} check={check} />
    ))}
  </div>
);
