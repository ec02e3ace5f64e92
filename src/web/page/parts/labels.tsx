/** Small components that every view uses: a status, an error, a section, a button. */
import type { ComponentChildren, ComponentProps } from 'preact';
import type { Status } from '../../../protocol/outcome.ts';
import { SUPERVISOR, USER } from '../../../protocol/subjects.ts';
import type { Loaded } from '../client.ts';

/** As many as `--role-N` in the styles. */
const COLOURS = 8;

/** The class that sets `--role` for a lane. `lanes` starts with the user and the supervisor. */
export function colourOf(lanes: string[], lane: string): string {
  return lane === USER || lane === SUPERVISOR ? 'role-none' : `role-${Math.max(0, lanes.indexOf(lane) - 2) % COLOURS}`;
}

export const StatusLabel = ({ status }: { status: Status }) => <span class={`status ${status}`}>{status}</span>;

export const Problem = ({ text }: { text: string | undefined }) =>
  text ? (
    <p class="problem" role="alert">
      {text}
    </p>
  ) : null;

export function Await<Value>({ of, children }: { of: Loaded<Value>; children(value: Value): ComponentChildren }) {
  if (of.value !== undefined) return <>{children(of.value)}</>;
  return of.error ? <Problem text={of.error} /> : <p class="loading">Loading…</p>;
}

export const Section = ({ title, children }: { title: string; children: ComponentChildren }) => (
  <section class="section">
    <h3>{title}</h3>
    {children}
  </section>
);

/** One choice among a few. Each name is what the address holds for it. */
export function Chips(props: {
  choices: Record<string, ComponentChildren>;
  chosen: string;
  onChoose(name: string): void;
}) {
  const { choices, chosen, onChoose } = props;
  return (
    <div class="chips">
      {Object.entries(choices).map(([name, text]) => (
        <Button key={name} aria-pressed={name === chosen} onClick={() => onChoose(name)} text={text} />
      ))}
    </div>
  );
}

export const Button = ({ text, ...props }: ComponentProps<'button'> & { text: ComponentChildren }) => (
  <button type="button" {...props}>
    {text}
  </button>
);

export const Notices = ({ texts }: { texts: string[] }) =>
  texts.map((text) => (
    <p key={text} class="notice">
      {text}
    </p>
  ));

/** By name. One that has no value is left out. */
export const Figures = ({ of }: { of: Record<string, ComponentChildren> }) => (
  <dl class="figures">
    {Object.entries(of).map(
      ([name, figure]) =>
        figure && (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{figure}</dd>
          </div>
        ),
    )}
  </dl>
);

/** The head of a table: its columns of text, then those of numbers. */
export const Head = ({ names, numbers }: { names: string[]; numbers: string[] }) => (
  <thead>
    <tr>
      {[...names, ...numbers].map((name) => (
        <th key={name} class={numbers.includes(name) ? 'number' : ''}>
          {name}
        </th>
      ))}
    </tr>
  </thead>
);
