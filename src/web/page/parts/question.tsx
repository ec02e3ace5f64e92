/** A question, with the ways to answer its kind. It keeps its size when it closes. */

import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { Answer } from '../../../protocol/control.ts';
import { isObject, parseExternalJson } from '../../../protocol/json.ts';
import type { Question } from '../../../protocol/outcome.ts';
import type { UserAction } from '../../actions.ts';
import { useAction, useQuery } from '../client.ts';
import { localTime } from '../figures.ts';
import { ActButton } from './act-button.tsx';
import { Button, Problem } from './labels.tsx';
import { Text, Value } from './value.tsx';

type AnswerKind = 'approve' | 'reject' | 'text' | 'step' | 'continue' | 'signal';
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
    hint: 'Its input as JSON, if it has any',
    ways: [
      ['signal', 'Send the signal'],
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

const VERBS: Record<Answer['decision'], string> = {
  approve: 'approved',
  edit: 'approved with edits',
  reject: 'rejected',
  text: 'answered',
  step: 'stepped past',
};

/** What this tab has done about a question. It has `begun` once there is text or a refusal that would be lost with the card. */
export type Standing = 'begun' | 'answered';

function ClosedElsewhere({ task, question }: { task: string; question: string }) {
  const { value, error } = useQuery('decision', { task, question });
  if (!value) return <>{(value === null || error) && 'No longer listed here'}</>;
  return <>{`Already ${VERBS[value.decision]}${value.by ? ` by ${value.by}` : ''}`}</>;
}

/** The question about a guarded change is a sentence, then the change as a patch. */
function Wording({ question: { text, change } }: { question: Question }) {
  const end = change === undefined ? -1 : text.indexOf('\n\n');
  if (end < 0) return <Text text={text} prose />;
  return (
    <>
      <Text text={text.slice(0, end)} prose />
      <div class="call">
        <Text text={text.slice(end + 2)} />
      </div>
    </>
  );
}

export interface Asked {
  task: string;
  question: Question;
  heading?: ComponentChildren;
}

interface Props extends Asked {
  isClosed: boolean;
  standing: Standing | undefined;
  onStanding(standing: Standing): void;
  onDismiss(): void;
}

export function QuestionCard({ task, question, heading, isClosed, standing, onStanding, onDismiss }: Props) {
  const { id, kind, tool, args, expires_at } = question;
  const { name, hint, ways } = KINDS[kind];
  const { act, busy, error } = useAction();
  const [typed, setTyped] = useState('');
  /** The arguments as JSON text, while they are being edited. */
  const [draft, setDraft] = useState<string>();
  const parsed = draft === undefined ? undefined : parseExternalJson(draft);
  const edited = isObject(parsed) ? parsed : undefined;
  const isUnreadable = draft !== undefined && !edited;
  const text = typed.trim() ? typed : undefined;
  const isAnswered = standing === 'answered';
  const isOver = isClosed || isAnswered;

  const input = kind === 'signal' && text ? parseExternalJson(text) : undefined;
  const isBlocked: Partial<Record<AnswerKind, boolean>> = {
    text: !text,
    approve: isUnreadable,
    signal: text !== undefined && input === undefined,
  };

  function actionOf(way: AnswerKind): UserAction {
    if (way === 'step' || way === 'continue') return { task, act: way };
    if (way === 'signal') return { task, act: way, question: id, input };
    const remark = kind === 'signal' ? undefined : text;
    const decision = way !== 'text' && { [way]: true };
    return {
      task,
      act: 'answer',
      question: id,
      text: remark,
      args: way === 'approve' ? edited : undefined,
      ...decision,
    };
  }

  const answer = async (way: AnswerKind) => onStanding((await act(actionOf(way))) ? 'answered' : 'begun');

  const typingInto = (set: (value: string) => void) => (event: { currentTarget: HTMLTextAreaElement }) => {
    set(event.currentTarget.value);
    if (!standing) onStanding('begun');
  };

  return (
    <section class={isOver ? 'question closed' : 'question'} aria-label={`${name} ${id}`}>
      {heading}
      <header>
        <h3>{name}</h3>
        <output>
          {isAnswered ? 'Your answer was taken' : isClosed && !busy && <ClosedElsewhere task={task} question={id} />}
        </output>
        {isClosed && <Button class="quiet" aria-label="Dismiss" onClick={onDismiss} text="×" />}
      </header>
      <div class="asked">
        <Wording question={question} />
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
                readOnly={isOver}
                value={draft}
                onInput={typingInto(setDraft)}
              />
            )}
          </div>
        )}
        {expires_at && (
          <small>
            {kind === 'signal' ? 'It times out' : 'Without an answer, it is denied'} at {localTime(expires_at)}.
          </small>
        )}
      </div>
      <div class="ways">
        {hint && (
          <textarea
            rows={1}
            aria-label={hint}
            placeholder={hint}
            readOnly={isAnswered}
            onInput={typingInto(setTyped)}
          />
        )}
        {ways.map(([way, label], index) => (
          <ActButton
            key={way}
            class={index === 0 ? 'primary' : ''}
            disabled={busy || isOver || isBlocked[way]}
            repeats={way === 'step'}
            onAct={() => answer(way)}
            text={label}
          />
        ))}
        {kind === 'approval' && tool !== undefined && (
          <Button
            class="edit"
            disabled={busy || isOver}
            onClick={() => setDraft(draft === undefined ? JSON.stringify(args, null, 2) : undefined)}
            text={draft === undefined ? 'Edit arguments' : 'Discard edits'}
          />
        )}
      </div>
      {kind === 'signal' && isBlocked.signal && <Problem text="The input is not valid JSON yet." />}
      <Problem text={isUnreadable ? 'The arguments must be one JSON object.' : error} />
    </section>
  );
}
