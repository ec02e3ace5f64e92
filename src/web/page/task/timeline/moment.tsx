/** The exact request and raw reply of a step, and the actor's state at a message. */

import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { ModelRequest } from '../../../../protocol/message.ts';
import { asText } from '../../../../protocol/text.ts';
import type { Row } from '../../../api.ts';
import { useQuery } from '../../client.ts';
import { count, elapsed, plural, tokensInAndOut } from '../../figures.ts';
import { Await, Section } from '../../parts/labels.tsx';
import { pretty, Text, Value } from '../../parts/value.tsx';
import { outlineOf } from './request-outline.ts';
import { useMessage } from './step.tsx';

const OPEN_MESSAGES = 2;

interface CollapsibleProps {
  title: string;
  note?: string;
  startsOpen?: boolean;
  children(): ComponentChildren;
}

/** What it holds is made only once it is open. */
function Collapsible({ title, note, startsOpen = false, children }: CollapsibleProps) {
  const [open, setOpen] = useState(startsOpen);
  return (
    <details class="call fold" open={open} onToggle={(e) => setOpen(e.currentTarget.open)}>
      <summary>
        {title} {!open && <small>{note?.slice(0, 120)}</small>}
      </summary>
      {open && children()}
    </details>
  );
}

function SentMessages({ request }: { request: ModelRequest }) {
  const { messages, toolNames } = outlineOf(request);
  return (
    <Section title={`${plural(messages.length, 'message')} to ${request.model}`}>
      {messages.map((message, index) => (
        <Collapsible
          key={index}
          title={message.role}
          note={message.text}
          startsOpen={index >= messages.length - OPEN_MESSAGES}
        >
          {() => <Text text={message.text} />}
        </Collapsible>
      ))}
      {toolNames.length > 0 && (
        <Collapsible title="tools offered" note={toolNames.join(', ')}>
          {() => <Text text={pretty(request.tools)} />}
        </Collapsible>
      )}
      <Collapsible title="the exact request, as JSON">{() => <Text text={pretty(request)} />}</Collapsible>
    </Section>
  );
}

const NO_MODEL = 'No request is on record for this step: a function, a command or a coding agent took it.';

export const Request = ({ task, at }: { task: string; at: string }) => (
  <Await of={useQuery('moment', { task, at })}>
    {({ request }) => (request ? <SentMessages request={request} /> : <p class="empty">{NO_MODEL}</p>)}
  </Await>
);

export const Reply = ({ task, row }: { task: string; row: Row }) => (
  <Await of={useMessage(task, row)}>
    {({ type, payload }) =>
      type === 'action' && payload.raw ? (
        <Section title={`The raw reply of ${payload.model}`}>
          <small>
            Tokens: {tokensInAndOut(payload.usage)}
            {payload.usage?.estimated && ' (estimated)'}, in {elapsed(payload.duration_ms)}
          </small>
          <Text text={pretty(payload.raw)} />
        </Section>
      ) : (
        <p class="empty">{type === 'failure' ? `There was no reply to use: ${payload.reason}` : NO_MODEL}</p>
      )
    }
  </Await>
);

export const StateAt = ({ task, at }: { task: string; at: string }) => (
  <Await of={useQuery('moment', { task, at })}>
    {({ actor, state, flow_state, working_memory, blackboard, files }) => (
      <>
        <Section title="State">
          <Value value={{ actor, state, statechart: flow_state }} />
        </Section>
        {files && (
          <Section title="Files changed so far">
            <Text text={files.changed_files.join('\n') || 'None'} />
          </Section>
        )}
        <Section title="Blackboard">
          {blackboard.length === 0 && <Text text="Empty" />}
          {blackboard.map(({ key, value, version, by, owner }) => (
            <Collapsible
              key={`${owner} ${key}`}
              title={key}
              note={`version ${version}, by ${by}${owner ? ', private' : ''}`}
            >
              {() => <Value value={value} />}
            </Collapsible>
          ))}
        </Section>
        {working_memory && (
          <Section title="Working memory">
            {Object.entries(working_memory).map(
              ([part, value]) =>
                value !== null && (
                  <Collapsible
                    key={part}
                    title={part}
                    note={Array.isArray(value) ? count(value.length) : asText(value)}
                  >
                    {() => <Value value={value} />}
                  </Collapsible>
                ),
            )}
          </Section>
        )}
      </>
    )}
  </Await>
);
