/** What a task cost, by role and by round. */

import { useState } from 'preact/hooks';
import type { CostReport, Spending } from '../../../runtime/index.ts';
import { useQuery } from '../client.ts';
import { count, elapsed, money, short, tokensInAndOut, tokensOf } from '../figures.ts';
import { Await, Button, colourOf } from '../parts/labels.tsx';
import type { TaskView } from './feed.ts';

interface Measure {
  name: string;
  of(spent: Spending): number;
  show(value: number): string;
}

const TOKENS: Measure = { name: 'Tokens', of: tokensOf, show: short };
const MEASURES: Measure[] = [
  { name: 'Cost', of: ({ cost }) => cost ?? 0, show: money },
  TOKENS,
  { name: 'Time', of: ({ duration_ms }) => duration_ms, show: elapsed },
  { name: 'Model calls', of: ({ model_calls }) => model_calls, show: count },
  { name: 'Tool calls', of: ({ tool_calls }) => tool_calls, show: count },
];

const percent = (part: number, whole: number) => `${whole && (100 * part) / whole}%`;

interface ChartProps {
  costs: CostReport;
  lanes: string[];
  measure: Measure;
}

function ByRole({ costs, lanes, measure }: ChartProps) {
  const roles = Object.entries(costs.roles).map(([role, spent]) => ({ role, value: measure.of(spent) }));
  const [most, total] = [Math.max(...roles.map(({ value }) => value)), measure.of(costs.total)];
  return (
    <figure class="card">
      <figcaption>{measure.name} by role</figcaption>
      <div class="bars">
        {roles.map(({ role, value }) => (
          <div key={role} class={colourOf(lanes, role)}>
            <span class="role">{role}</span>
            <span>
              <i style={{ width: percent(value, most) }} />
            </span>
            <b>{measure.show(value)}</b>
            <small>{total ? Math.round((100 * value) / total) : 0}%</small>
          </div>
        ))}
      </div>
    </figure>
  );
}

function ByRound({ costs, lanes, measure }: ChartProps) {
  const rounds = costs.rounds.map(({ round, roles }) => {
    const parts = Object.entries(roles).map(([role, spent]) => ({ role, value: measure.of(spent) }));
    return { round, parts, total: parts.reduce((sum, { value }) => sum + value, 0) };
  });
  const most = Math.max(...rounds.map(({ total }) => total));
  return (
    <figure class="card">
      <figcaption>{measure.name} by round</figcaption>
      <div class="columns">
        {rounds.map(({ round, parts, total }) => (
          <div key={round}>
            <b>{measure.show(total)}</b>
            <span style={{ height: `calc(${most && total / most} * var(--tallest))` }}>
              {parts.map(({ role, value }) => (
                <i
                  key={role}
                  class={colourOf(lanes, role)}
                  style={{ height: percent(value, total) }}
                  title={`${role}: ${measure.show(value)}`}
                />
              ))}
            </span>
            <small>Round {round}</small>
          </div>
        ))}
      </div>
    </figure>
  );
}

function Report({ costs, lanes }: Omit<ChartProps, 'measure'>) {
  const measures = MEASURES.filter(({ name }) => name !== 'Cost' || costs.total.cost !== null);
  const [picked, pick] = useState<Measure>();
  const measure = picked ?? measures[0] ?? TOKENS;
  const cells = (spent: Spending) =>
    measures.map(({ name, of, show }) => (
      <td key={name} class="number">
        {name === 'Tokens' ? tokensInAndOut(spent) : show(of(spent))}
      </td>
    ));
  return (
    <>
      <div class="filters">
        <div class="chips">
          {measures.map((some) => (
            <Button key={some.name} aria-pressed={some === measure} onClick={() => pick(some)} text={some.name} />
          ))}
        </div>
        <small>
          {costs.total.estimated && 'Some tokens are estimated. '}
          {costs.total.cost === null && 'Give the models a price to see money.'}
        </small>
      </div>
      {costs.flags.map(({ text }) => (
        <p key={text} class="notice">
          {text}
        </p>
      ))}
      <div class="charts">
        <ByRole {...{ costs, lanes, measure }} />
        <ByRound {...{ costs, lanes, measure }} />
      </div>
      <div class="card ledger">
        <table>
          <thead>
            <tr>
              <th>Role</th>
              {measures.map(({ name }) => (
                <th key={name} class="number">
                  {name}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {Object.entries(costs.roles).map(([role, spent]) => (
              <tr key={role}>
                <td class={`role ${colourOf(lanes, role)}`}>{role}</td>
                {cells(spent)}
              </tr>
            ))}
          </tbody>
          <tfoot>
            <tr>
              <td>Total</td>
              {cells(costs.total)}
            </tr>
          </tfoot>
        </table>
      </div>
    </>
  );
}

export function CostView({ head: { outcome }, lanes }: TaskView) {
  const live = outcome.status === 'running';
  return (
    <div class="sheet scrolls">
      <Await of={useQuery('cost', { task: outcome.task_id }, { live })}>
        {(costs) => <Report costs={costs} lanes={lanes} />}
      </Await>
    </div>
  );
}
