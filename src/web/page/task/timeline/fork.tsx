/** Starts a new task from one message, with another result if it is an observation. */
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Envelope } from '../../../../protocol/envelope.ts';
import { parseExternalJson } from '../../../../protocol/json.ts';
import type { TaskHeader } from '../../../api.ts';
import { go, taskHref, updateQuery } from '../../address.ts';
import { useAction } from '../../client.ts';
import { ActButton } from '../../parts/act-button.tsx';
import { Command } from '../../parts/command.tsx';
import { Chips, Problem } from '../../parts/labels.tsx';
import { copyable, pretty } from '../../parts/value.tsx';
import { withEndingsOf } from './line-endings.ts';

export function ForkForm({ head, message }: { head: TaskHeader; message: Envelope }) {
  const task = head.outcome.task_id;
  const { id: at, type, payload } = message;
  // A call that failed has no data, and most tools give text.
  const data = type === 'observation' ? (payload.data ?? '') : undefined;
  const original = typeof data === 'string' ? data : undefined;
  const [isText, setIsText] = useState(original !== undefined);
  const [typed, setTyped] = useState(original ?? pretty(data));
  const { act, busy, error } = useAction();
  const editor = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    editor.current?.setSelectionRange(0, 0);
    editor.current?.focus();
  }, []);
  const result = isText ? withEndingsOf(original ?? '', typed) : parseExternalJson(typed);
  const isBroken = data !== undefined && result === undefined;
  const pin = result === undefined ? [] : ['--result', copyable(result)];

  async function fork(): Promise<void> {
    const acted = await act({ task, act: 'fork', at, result });
    if (!acted) return;
    updateQuery({ fork: undefined });
    go(taskHref(acted.task_id));
  }

  return (
    <>
      <p>
        A new task shares the past up to <code>{at}</code>, and goes on from there with the loop file as it is now. This
        task stays as it is.
      </p>
      {type === 'observation' && (
        <div class="editor">
          <div class="filters">
            <label for="result">
              The result of {payload.tool}
              {payload.status !== 'success' && '. In the fork, the call counts as a success.'}
            </label>
            <Chips
              choices={{ text: 'Text', json: 'JSON' }}
              chosen={isText ? 'text' : 'json'}
              onChoose={(format) => setIsText(format === 'text')}
            />
          </div>
          <textarea
            id="result"
            ref={editor}
            rows={12}
            spellcheck={false}
            value={typed}
            onInput={(e) => setTyped(e.currentTarget.value)}
          />
        </div>
      )}
      <Problem text={isBroken ? 'This is not valid JSON yet.' : error} />
      {head.hosted ? (
        <footer>
          <ActButton class="primary" disabled={busy || isBroken} onAct={fork} text="Fork and run" />
        </footer>
      ) : (
        <>
          <p class="notice">
            Forking needs this task's loop file. Start the page with <code>loopwright ui FILE</code>, or run this:
          </p>
          {!isBroken && <Command words={['fork', 'FILE', task, '--at', at, ...pin]} flags={head.busFlags} />}
        </>
      )}
    </>
  );
}
