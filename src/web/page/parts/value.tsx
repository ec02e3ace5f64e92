/** Any value from a model, a tool or a user, laid out for reading. It only ever becomes text nodes. */
import { options } from 'preact';
import { useState } from 'preact/hooks';
import { isObject } from '../../../protocol/json.ts';
import { unicodeEscape } from '../../../protocol/text.ts';
import { count } from '../figures.ts';
import { Button } from './labels.tsx';

const FIRST_CHARS = 6000;
const FIRST_ITEMS = 30;
const DEEPEST = 4;
/** Characters that show as nothing or reorder their neighbours, so that an approver would misread the text. */
const INVISIBLE = /(?![\t\n\r])[\p{Cc}\p{Bidi_Control}\u200b\u2060-\u2064\ufeff\u{e0000}-\u{e007f}]/gu;

function visible(child: unknown): unknown {
  if (Array.isArray(child)) return child.map(visible);
  if (typeof child !== 'string') return child;
  return child.replace(INVISIBLE, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`);
}

/** From now on, all text on the page spells these characters out, so that no view can forget to. */
export function escapeInvisibleText(): void {
  options.vnode = ({ props }) => {
    if (props?.children) Object.assign(props, { children: visible(props.children) });
  };
}

/** JSON that keeps its value when it is copied from the page. */
export const copyable = (value: unknown): string =>
  JSON.stringify(value).replace(INVISIBLE, (mark) => mark.split('').map(unicodeEscape).join(''));
export const pretty = (value: unknown): string => JSON.stringify(value, null, 2) ?? '';

export function Text({ text, prose = false }: { text: string; prose?: boolean }) {
  const [whole, setWhole] = useState(false);
  const isCut = !whole && text.length > FIRST_CHARS;
  const layout = text.includes('\n') ? 'block' : '';
  return (
    <>
      <pre class={prose ? 'prose' : layout}>{isCut ? text.slice(0, FIRST_CHARS) : text}</pre>
      {isCut && (
        <Button class="more" text={`Show all ${count(text.length)} characters`} onClick={() => setWhole(true)} />
      )}
    </>
  );
}

export function Value({ value, depth = 0 }: { value: unknown; depth?: number }) {
  const [whole, setWhole] = useState(false);
  if (typeof value === 'string' && value !== '') return <Text text={value} />;
  const entries = isObject(value) || Array.isArray(value) ? Object.entries(value) : [];
  if (entries.length === 0 || depth === DEEPEST) return <Text text={pretty(value)} />;
  const isCut = !whole && entries.length > FIRST_ITEMS;
  return (
    <>
      <dl class={Array.isArray(value) ? 'value list' : 'value'}>
        {(isCut ? entries.slice(0, FIRST_ITEMS) : entries).map(([key, field]) => (
          <div key={key} class={/^[[{].|\\n/.test(JSON.stringify(field)?.slice(0, 400) ?? '') ? 'tall' : ''}>
            <dt>{key}</dt>
            <dd>
              <Value value={field} depth={depth + 1} />
            </dd>
          </div>
        ))}
      </dl>
      {isCut && <Button class="more" text={`Show all ${count(entries.length)}`} onClick={() => setWhole(true)} />}
    </>
  );
}
