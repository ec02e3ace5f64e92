/** An open question, with the ways to answer its kind. */
import { useState } from 'preact/hooks';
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
  const text = typed.trim() ? typed : undefined;

  async function answer(way: AnswerKind): Promise<void> {
    const acted = await (way === 'step' || way === 'continue'
      ? act({ task, act: way })
      : act({ task, act: 'answer', question: id, text, ...(way !== 'text' && { [way]: true }) }));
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
            <Value value={args} />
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
            disabled={busy || settled || (way === 'text' && !text)}
            onClick={() => answer(way)}
            text={label}
          />
        ))}
      </div>
      <Problem text={error} />
    </section>
  );
}
