/** The chosen message in full: its step, the model's request and reply, the state there, and the way to fork. */
import { useMemo } from 'preact/hooks';
import type { Row } from '../../../api.ts';
import { taskHref, updateQuery } from '../../address.ts';
import { localTime } from '../../figures.ts';
import { useKeys } from '../../keys.ts';
import { Dialog } from '../../parts/dialog.tsx';
import { Await, Button, colourOf } from '../../parts/labels.tsx';
import { pretty, Text } from '../../parts/value.tsx';
import type { TaskView } from '../feed.ts';
import { ForkForm } from './fork.tsx';
import { Reply, Request, StateAt } from './moment.tsx';
import { modelCallBehind, StepDetail, stepOf, useMessage } from './step.tsx';

const CAUSES = 6;

const setForking = (isOpen: boolean) => updateQuery({ fork: isOpen ? 'open' : undefined });

export function Inspector({ head, rows, lanes, chosen, query }: TaskView & { chosen: Row }) {
  const task = head.outcome.task_id;
  const step = useMemo(() => stepOf(rows, chosen), [rows, chosen]);
  const child = useMemo(
    () => rows.find((row) => row.child && row.assignment === chosen.assignment)?.child,
    [rows, chosen],
  );
  const message = useMessage(task, chosen);
  useKeys({ f: () => setForking(true) });

  const call = useMemo(() => step?.action ?? modelCallBehind(rows, chosen), [rows, chosen, step]);
  const tabs = new Map([
    ['Detail', <StepDetail key={chosen.id} task={task} chosen={chosen} step={step} />],
    ['Request', call && <Request key={call.id} task={task} at={call.id} />],
    ['Reply', call && <Reply key={call.id} task={task} row={call} />],
    ['State', <StateAt key={chosen.id} task={task} at={chosen.id} />],
    [
      'JSON',
      <Await key={chosen.id} of={message}>
        {(envelope) => <Text text={pretty(envelope)} />}
      </Await>,
    ],
  ]);
  const [tab = 'Detail'] =
    [...tabs].find(([name, content]) => content && name.toLowerCase() === query.get('tab')) ?? [];
  const forkLabel = chosen.type === 'observation' ? 'Edit this result and fork' : 'Fork from here';

  return (
    <aside class={`inspector ${colourOf(lanes, chosen.lane)}`} aria-label="Chosen message">
      <header>
        <div>
          <h2>
            <span class="role">{chosen.lane}</span> {step ? `step ${chosen.step}` : chosen.type}
          </h2>
          <small title={localTime(chosen.timestamp)}>
            <code>{chosen.id}</code> · round {chosen.round}
            {child && <a href={taskHref(child)}> · child task</a>}
            {chosen.depends_on.length > 0 && ' · after'}
            {chosen.depends_on.slice(-CAUSES).map((id) => (
              <Button key={id} class="more" onClick={() => updateQuery({ at: id })} text={id} />
            ))}
          </small>
        </div>
        <Button
          class={chosen.type === 'observation' ? 'primary' : ''}
          onClick={() => setForking(true)}
          text={forkLabel}
        />
        <Button class="quiet" aria-label="Close" onClick={() => updateQuery({ at: undefined })} text="×" />
      </header>
      <div class="tabs">
        {[...tabs].map(
          ([name, content]) =>
            content && (
              <Button
                key={name}
                aria-pressed={name === tab}
                onClick={() => updateQuery({ tab: name.toLowerCase() })}
                text={name}
              />
            ),
        )}
      </div>
      <div class="panel scrolls" key={`${chosen.id} ${tab}`}>
        {tabs.get(tab)}
      </div>
      {query.has('fork') && (
        <Dialog title={forkLabel} onClose={() => setForking(false)}>
          <Await of={message}>{(envelope) => <ForkForm head={head} message={envelope} />}</Await>
        </Dialog>
      )}
    </aside>
  );
}
