/** An open question, with the ways to answer its kind. */

import { useState } from 'preact/hooks';
import { isObject, parseExternalJson } from '../../../protocol/json.ts';
import type { Question } from '../../../protocol/outcome.ts';
import { useAction } from '../client.ts';
import { localTime } from '../figures.ts';
import { Button, Problem } from './labels.tsx';
import { Text, Value } from './value.tsx';

type AnswerKind = 'approve' | 'reject' | 'text' | 'step' | 'continue';
type Choice = [way: AnswerKind, label: string];

const APPROVE: Choice = ['approve', 'Approve'];
const REJECT: Choice = ['reject', 'Reject'];
const ANSWER: Choice = ['text', 'Answer'];

const KINDS: Record<Question['kind'], { name: string; hint?: string; ways: Choice[] }> = {
  approval: { name: 'Approval', hint: 'A remark, if you like', ways: [APPROVE, REJECT] },
  gate: { name: 'Gate', hint: 'A remark, if you like', ways: [APPROVE, REJECT] },
  ask: { name: 'Question', hint: 'Your answer', ways: [ANSWER] },
  unknown_outcome: { name: 'Unknown outcome', hint: 'What the call returned', ways: [ANSWER, APPROVE, REJECT] },
  recovery: { name: 'Needs a decision', hint: 'What to do instead', ways: [ANSWER, APPROVE, REJECT] },
  signal: {
    name: 'Waits for a signal',
    ways: [
      ['approve', 'Go on without it'],
      ['reject', 'Give up'],
    ],
  },
  mismatch: {
    name: 'The loop file has changed',
    ways: [
      ['approve', 'Carry on'],
      ['reject', 'Fail the task'],
    ],
  },
  breakpoint: {
    name: 'Breakpoint',
    ways: [
      ['step', 'Step'],
      ['continue', 'Continue'],
    ],
  },
};

export function QuestionCard({ task, question }: { task: string; question: Question }) {
  const { id, kind, tool, args, expires_at } = question;
  const { name, hint, ways } = KINDS[kind];
  const { act, busy, error } = useAction();
  const [typed, setTyped] = useState('');
  const [settled, setSettled] = useState(false);
  /** The arguments as JSON text, while they are being edited. */
  const [draft, setDraft] = useState<string>();
  const parsed = draft === undefined ? undefined : parseExternalJson(draft);
  const edited = isObject(parsed) ? parsed : undefined;
  const isUnreadable = draft !== undefined && !edited;
  const text = typed.trim() ? typed : undefined;

  async function answer(way: AnswerKind): Promise<void> {
    const acted = await (way === 'step' || way === 'continue'
      ? act({ task, act: way })
      : act({
          task,
          act: 'answer',
          question: id,
          text,
          args: way === 'approve' ? edited : undefined,
          ...(way !== 'text' && { [way]: true }),
        }));
    setSettled(acted !== undefined);
  }

  return (
    <section class="question" aria-label={`${name} ${id}`}>
      <div class="asked">
        <h3>{name}</h3>
        <Text text={question.text} prose />
        {tool !== undefined && (
          <div class="call">
            <b>{tool}</b>
            {draft === undefined ? (
              <Value value={args} />
            ) : (
              <textarea
                aria-label="Arguments"
                aria-invalid={isUnreadable}
                rows={Math.min(draft.split('\n').length, 20)}
                spellcheck={false}
                value={draft}
                onInput={(e) => setDraft(e.currentTarget.value)}
              />
            )}
          </div>
        )}
        {expires_at && <small>Without an answer, it is denied at {localTime(expires_at)}.</small>}
      </div>
      <div class="ways">
        {hint && (
          <textarea rows={1} aria-label={hint} placeholder={hint} onInput={(e) => setTyped(e.currentTarget.value)} />
        )}
        {ways.map(([way, label], index) => (
          <Button
            key={way}
            class={index === 0 ? 'primary' : ''}
            disabled={busy || settled || (way === 'text' && !text) || (way === 'approve' && isUnreadable)}
            onClick={() => answer(way)}
            text={label}
          />
        ))}
        {kind === 'approval' && tool !== undefined && (
          <Button
            disabled={busy || settled}
            onClick={() => setDraft(draft === undefined ? JSON.stringify(args, null, 2) : undefined)}
            text={draft === undefined ? 'Edit arguments' : 'Discard edits'}
          />
        )}
      </div>
      <Problem text={isUnreadable ? 'The arguments must be one JSON object.' : error} />
    </section>
  );
}
