/** What happened at a message. For one of an agent's steps, that is the whole step: thought, calls and observations. */

import type { Envelope } from '../../../../protocol/envelope.ts';
import type { Action, Observation } from '../../../../protocol/steps.ts';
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

export function StepDetail({ task, chosen, step }: { task: string; chosen: Row; step: Step | undefined }) {
  return (
    <Await of={useMessage(task, step?.action ?? chosen)}>
      {({ type, payload }) =>
        type === 'action' && step ? (
          <>
            {payload.thought && (
              <Section title="Thought">
                <blockquote>
                  <Text text={payload.thought} prose />
                </blockquote>
              </Section>
            )}
            {step.observations.map((row) => (
              <Exchange key={row.id} task={task} row={row} action={payload} />
            ))}
            {chosen === step.action && <Decision action={payload} made={step.observations.length} />}
            {step.action.trees && <Changes query={{ task, ...step.action.trees }} />}
          </>
        ) : (
          Object.entries(payload).map(
            ([name, value]) =>
              !INTERNAL_FIELDS.has(name) &&
              !['null', '{}', '[]'].includes(JSON.stringify(value)) && (
                <Section key={name} title={name.replaceAll('_', ' ')}>
                  {name === 'attachments' && 'attachments' in payload && payload.attachments ? (
                    <Attachments task={task} files={payload.attachments} />
                  ) : (
                    <Answer value={value} />
                  )}
                </Section>
              ),
          )
        )
      }
    </Await>
  );
}
