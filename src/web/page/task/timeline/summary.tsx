/** How the task stands or ended: its output and each round's verdicts. */

import { useMemo } from 'preact/hooks';
import type { Finding } from '../../../../protocol/answers.ts';
import type { TaskEvidence } from '../../../../protocol/evidence.ts';
import { describeTests } from '../../../../protocol/evidence-text.ts';
import type { Verdict } from '../../../../protocol/outcome.ts';
import { hrefWith, taskHref } from '../../address.ts';
import { Attachments } from '../../parts/attachments.tsx';
import { Notices, Section, StatusLabel } from '../../parts/labels.tsx';
import { Text, Value } from '../../parts/value.tsx';
import { Attempts } from '../attempts.tsx';
import type { TaskView } from '../feed.ts';

const LATEST_VERDICTS = 20;
const LATEST_CHILDREN = 200;

export const Answer = ({ value }: { value: unknown }) =>
  typeof value === 'string' ? <Text text={value} prose /> : <Value value={value} />;

const Findings = ({ findings }: { findings: Finding[] }) => (
  <ul class="findings">
    {findings.map(({ problem, location }, index) => (
      <li key={index}>
        <Text text={problem} prose />
        {location && <code>{location}</code>}
      </li>
    ))}
  </ul>
);

function VerdictCard({ verdict: { round, role, pass, score, findings, checks } }: { verdict: Verdict }) {
  return (
    <div class={`verdict tone-${pass ? 'pass' : 'failure'}`}>
      <p>
        <b>{pass ? 'Passed' : 'Rejected'}</b>
        <small>
          round {round} · {role}
          {score !== undefined && ` · score ${score}`}
        </small>
        {checks.map(({ name, pass }) => (
          <span key={name} class={`tag tone-${pass ? 'pass' : 'failure'}`}>
            {pass ? '✓' : '✗'} {name}
          </span>
        ))}
      </p>
      <Findings findings={findings} />
    </div>
  );
}

const EvidenceInBrief = ({ evidence: { checks, warnings } }: { evidence: TaskEvidence }) => (
  <Section title="Evidence">
    {checks.map((check) => (
      <p key={`${check.role} ${check.name}`} class="brief">
        <a class={`tag tone-${check.pass ? 'pass' : 'failure'}`} href={hrefWith({ view: 'evidence' })}>
          {check.pass ? '✓' : '✗'} {check.name}
        </a>
        <small>{describeTests(check)}</small>
      </p>
    ))}
    <Notices texts={warnings} />
  </Section>
);

function Children({ rows }: TaskView) {
  const latest = useMemo(() => [...new Map(rows.flatMap((row) => (row.child ? [[row.child, row]] : [])))], [rows]);
  if (latest.length === 0) return null;
  return (
    <Section title={latest.length > LATEST_CHILDREN ? `The last ${LATEST_CHILDREN} child tasks` : 'Child tasks'}>
      {latest.slice(-LATEST_CHILDREN).map(([id, { status, item }]) => (
        <p key={id} class="brief">
          <a href={taskHref(id)}>{id}</a>
          {status && <StatusLabel status={status} />}
          <small>{item}</small>
        </p>
      ))}
    </Section>
  );
}

/** A worker may claim what the checks deny, so they come before its output. */
export function Summary(view: TaskView) {
  const { outcome, attachments } = view.head;
  const { goal, output, evidence, verdicts, dissent } = outcome;
  return (
    <aside class="panel scrolls" aria-label="Outcome">
      {evidence && <EvidenceInBrief evidence={evidence} />}
      {output != null && (
        <Section title="Output">
          <Answer value={output} />
        </Section>
      )}
      <Attempts {...view} />
      <Children {...view} />
      {dissent?.map(({ role, output }) => (
        <Section key={role} title={`Position of ${role}`}>
          <Answer value={output} />
        </Section>
      ))}
      {verdicts.length > 0 && (
        <Section title={verdicts.length > LATEST_VERDICTS ? `The last ${LATEST_VERDICTS} verdicts` : 'Verdicts'}>
          {verdicts.slice(-LATEST_VERDICTS).map((verdict) => (
            <VerdictCard key={`${verdict.round} ${verdict.role}`} verdict={verdict} />
          ))}
        </Section>
      )}
      <Section title="Goal">
        <Text text={goal} prose />
      </Section>
      {attachments && (
        <Section title="Attachments">
          <Attachments task={outcome.task_id} files={attachments} />
        </Section>
      )}
      <p class="hint">
        Choose a message to see its step, or press <kbd>n</kbd> for the next trouble.
      </p>
    </aside>
  );
}
