/** What happened at a message. For one of an agent's steps, that is the whole step: thought, calls and observations. */

import type { Activity } from '../../../../protocol/activity.ts';
import type { Envelope } from '../../../../protocol/envelope.ts';
import type { Action, Observation } from '../../../../protocol/steps.ts';
import { SUPERVISOR } from '../../../../protocol/subjects.ts';
import type { Row } from '../../../api.ts';
import { type Loaded, useQuery } from '../../client.ts';
import { elapsed } from '../../figures.ts';
import { Attachments } from '../../parts/attachments.tsx';
import { Await, Section } from '../../parts/labels.tsx';
import { Text, Value } from '../../parts/value.tsx';
import { Changes } from '../diff.tsx';
import { Answer } from './summary.tsx';

/** Fields that are for the runtime. The message's JSON has them. */
const INTERNAL_FIELDS = new Set([
  'definition',
  'role',
  'budget',
  'max_retries',
  'tool_timeout',
  'tree',
  'base_tree',
  'usage',
  'conversation',
  'setup',
  'prompts',
]);

export interface Step {
  action: Row;
  observations: Row[];
}

export function stepOf(rows: Row[], chosen: Row): Step | undefined {
  if (chosen.type !== 'action' && chosen.type !== 'observation') return undefined;
  const own = rows.filter(({ assignment, step }) => assignment === chosen.assignment && step === chosen.step);
  const action = own.find(({ type }) => type === 'action');
  const observations = chosen.type === 'observation' ? [chosen] : own.filter(({ type }) => type === 'observation');
  return action && { action, observations };
}

const isModelCall = ({ type }: Row) => type === 'action' || type === 'failure';

/** The model call that a row reports or finds fault with: a verdict's, an invalid reply's, or a refused move's. */
export function modelCallBehind(rows: Row[], chosen: Row): Row | undefined {
  const before = rows.slice(0, rows.indexOf(chosen) + 1);
  let row: Row | undefined = chosen;
  // The supervisor's word on a reply is no part of the assignment that gave it.
  while (row && row.lane === SUPERVISOR && (row !== chosen || row.tone !== undefined)) {
    const cause: string | undefined = row.depends_on.at(-1);
    row = before.findLast(({ id }) => id === cause);
  }
  const assignment = row?.type === 'assignment' ? undefined : row?.assignment;
  return assignment ? before.findLast((each) => each.assignment === assignment && isModelCall(each)) : undefined;
}

export const useMessage = (task: string, { id, journal, position }: Row): Loaded<Envelope> =>
  useQuery('message', { task, id, journal, position: String(position) });

function Observed({ task, row, observation }: { task: string; row: Row; observation: Observation }) {
  const { status, data, error_message, images, duration_ms, cached } = observation;
  return (
    <>
      <div class={`observed tone-${status === 'error' ? 'failure' : 'pass'}`}>
        <p>
          <span class="tag">{status}</span>
          <small>{cached ? 'from the cache' : elapsed(duration_ms)}</small>
        </p>
        {error_message && <Text text={error_message} />}
        {data != null && <Value value={data} />}
        {images && <Attachments task={task} files={images} />}
      </div>
      {row.trees && <Changes query={{ task, ...row.trees }} />}
    </>
  );
}

function Exchange({ task, row, action }: { task: string; row: Row; action: Action }) {
  return (
    <Await of={useMessage(task, row)}>
      {({ type, payload }) =>
        type === 'observation' && (
          <Section title="Call and observation">
            <Call
              tool={payload.tool}
              args={action.action === 'call_tool' && action.calls[payload.call]?.args}
              folded={row.trees !== undefined}
            />
            <Observed task={task} row={row} observation={payload} />
          </Section>
        )
      }
    </Await>
  );
}

/** A call that changed files is folded, since its diff says more. */
const Call = ({ tool, args, folded = false }: { tool: string; args: unknown; folded?: boolean }) => (
  <details class="call" open={!folded}>
    <summary>{tool}</summary>
    {JSON.stringify(args) !== '{}' && <Value value={args} />}
  </details>
);

function Decision({ action, made }: { action: Action; made: number }) {
  switch (action.action) {
    case 'call_tool':
      return action.calls.slice(made).map(({ tool, args }, index) => (
        <Section key={index} title="Call with no observation">
          <Call tool={tool} args={args} />
        </Section>
      ));
    case 'final_answer':
      return (
        <Section title={action.confidence === undefined ? 'Answer' : `Answer, with confidence ${action.confidence}`}>
          <Answer value={action.answer} />
        </Section>
      );
    case 'handoff':
      return (
        <Section title={`Hands off to ${action.next_agent_id}`}>
          <Answer value={action.handover_context} />
        </Section>
      );
    case 'need_reflection':
    case 'invalid':
      return (
        <Section title="Problem">
          <Answer value={action.action === 'invalid' ? action.problem : action.reason} />
        </Section>
      );
  }
}

const Plan = ({ entries }: Pick<Extract<Activity, { kind: 'plan' }>, 'entries'>) => (
  <Section title="Plan">
    {entries.map(({ content, status }, index) => (
      <p key={index} class="brief">
        <span class={status === 'completed' ? 'tag tone-pass' : 'tag'}>{status.replaceAll('_', ' ')}</span> {content}
      </p>
    ))}
  </Section>
);

/** Any message that is no part of a step, field by field. */
function Fields({ task, message: { type, payload } }: { task: string; message: Envelope }) {
  if (type === 'activity' && payload.kind === 'plan') return <Plan entries={payload.entries} />;
  const files = 'attachments' in payload && payload.attachments;
  const fields = Object.entries(payload).filter(
    ([name, value]) => !INTERNAL_FIELDS.has(name) && !['null', '{}', '[]'].includes(JSON.stringify(value)),
  );
  return fields.map(([name, value]) => (
    <Section key={name} title={name.replaceAll('_', ' ')}>
      {name === 'attachments' && files ? <Attachments task={task} files={files} /> : <Answer value={value} />}
    </Section>
  ));
}

function WholeStep({ task, chosen, step, action }: { task: string; chosen: Row; step: Step; action: Action }) {
  return (
    <>
      {action.thought && (
        <Section title="Thought">
          <blockquote>
            <Text text={action.thought} prose />
          </blockquote>
        </Section>
      )}
      {step.observations.map((row) => (
        <Exchange key={row.id} task={task} row={row} action={action} />
      ))}
      {chosen === step.action && <Decision action={action} made={step.observations.length} />}
    </>
  );
}

export function StepDetail({ task, chosen, step }: { task: string; chosen: Row; step: Step | undefined }) {
  const row = step?.action ?? chosen;
  return (
    <Await of={useMessage(task, row)}>
      {(message) => (
        <>
          {message.type === 'action' && step ? (
            <WholeStep {...{ task, chosen, step }} action={message.payload} />
          ) : (
            <Fields task={task} message={message} />
          )}
          {row.trees && <Changes query={{ task, ...row.trees }} />}
        </>
      )}
    </Await>
  );
}
