/** Starts a new task from one message, with another result if it is an observation. */
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Envelope } from '../../../../protocol/envelope.ts';
import { parseExternalJson } from '../../../../protocol/json.ts';
import { go, taskHref } from '../../address.ts';
import { useAction } from '../../client.ts';
import { Button, Problem } from '../../parts/labels.tsx';
import { copyable, pretty } from '../../parts/value.tsx';

const forShell = (word: string) => (/^[\w.-]+$/.test(word) ? word : `'${word.split("'").join("'\\''")}'`);

export function ForkForm({ task, message, hosted }: { task: string; message: Envelope; hosted: boolean }) {
  const { id: at, type, payload } = message;
  const data = type === 'observation' ? (payload.data ?? null) : undefined;
  const isText = typeof data === 'string';
  const [typed, setTyped] = useState(isText ? data : pretty(data));
  const { act, busy, error } = useAction();
  const editor = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    editor.current?.setSelectionRange(0, 0);
    editor.current?.focus();
  }, []);
  const result = isText ? typed : parseExternalJson(typed);
  const isBroken = data !== undefined && result === undefined;
  const pin = result === undefined ? [] : ['--result', copyable(result)];

  async function fork(): Promise<void> {
    const acted = await act({ task, act: 'fork', at, result });
    if (acted) go(taskHref(acted.task_id));
  }

  return (
    <>
      <p>
        A new task shares the past up to <code>{at}</code>, and goes on from there with the loop file as it is now. This
        task stays as it is.
      </p>
      {type === 'observation' && (
        <label class="editor">
          The result of {payload.tool}, as {isText ? 'text' : 'JSON'}
          {payload.status !== 'success' && '. In the fork, the call counts as a success.'}
          <textarea
            ref={editor}
            rows={12}
            spellcheck={false}
            value={typed}
            onInput={(e) => setTyped(e.currentTarget.value)}
          />
        </label>
      )}
      <Problem text={isBroken ? 'This is not valid JSON yet.' : error} />
      {hosted ? (
        <footer>
          <Button class="primary" disabled={busy || isBroken} onClick={fork} text="Fork and run" />
        </footer>
      ) : (
        <>
          <p class="notice">
            Forking needs this task's loop file. Start the page with <code>loopwright ui FILE</code>, or run this, with
            the same <code>--data</code> or <code>--nats</code>:
          </p>
          {!isBroken && (
            <pre class="block command">
              {['loopwright', 'fork', 'FILE', task, '--at', at, ...pin].map(forShell).join(' ')}
            </pre>
          )}
        </>
      )}
    </>
  );
}
