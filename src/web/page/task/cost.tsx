/** What a task cost, by role and by round. */

import type { CostReport, Spending } from '../../../runtime/index.ts';
import { updateQuery } from '../address.ts';
import { useQuery } from '../client.ts';
import { count, elapsed, money, short, tokensInAndOut, tokensOf } from '../figures.ts';
import { Await, Chips, colourOf, Head, Notices } from '../parts/labels.tsx';
import type { TaskView } from './feed.ts';

interface Measure {
  /** As the address has it. */
  key: string;
  name: string;
  /** Null if it is not known. */
  of(spent: Spending): number | null;
  show(value: number): string;
}

/** A role that called no model has cost nothing. One whose model has no price has cost something unknown. */
const costOf = ({ cost, model_calls }: Spending) => cost ?? (model_calls > 0 ? null : 0);

const TOKENS: Measure = { key: 'tokens', name: 'Tokens', of: tokensOf, show: short };
const MEASURES: Measure[] = [
  { key: 'cost', name: 'Cost', of: costOf, show: money },
  TOKENS,
  { key: 'time', name: 'Time', of: ({ duration_ms }) => duration_ms, show: elapsed },
  { key: 'model_calls', name: 'Model calls', of: ({ model_calls }) => model_calls, show: count },
  { key: 'tool_calls', name: 'Tool calls', of: ({ tool_calls }) => tool_calls, show: count },
];

/** The sum over these roles, which is only a lower bound if one of them is not known. */
function figureOf({ of, show }: Measure, roles: Spending[]): string {
  const values = roles.map(of);
  const sum = values.reduce((total: number, value) => total + (value ?? 0), 0);
  if (!values.includes(null)) return show(sum);
  return sum > 0 ? `≥ ${show(sum)}` : 'no price';
}

const percent = (part: number, whole: number) => `${whole && (100 * part) / whole}%`;

interface ChartProps {
  costs: CostReport;
  lanes: string[];
  measure: Measure;
}

function ByRole({ costs, lanes, measure }: ChartProps) {
  const roles = Object.entries(costs.roles).map(([role, spent]) => ({ role, spent, value: measure.of(spent) }));
  const most = Math.max(...roles.map(({ value }) => value ?? 0));
  const total = roles.every(({ value }) => value !== null) && measure.of(costs.total);
  return (
    <figure class="card">
      <figcaption>{measure.name} by role</figcaption>
      <div class="bars">
        {roles.map(({ role, spent, value }) => (
          <div key={role} class={colourOf(lanes, role)}>
            <span class="role">{role}</span>
            <span>{value !== null && <i style={{ width: percent(value, most) }} />}</span>
            <b>{figureOf(measure, [spent])}</b>
            <small>{total ? `${Math.round((100 * Number(value)) / total)}%` : ''}</small>
          </div>
        ))}
      </div>
    </figure>
  );
}

function ByRound({ costs, lanes, measure }: ChartProps) {
  const rounds = costs.rounds.map(({ round, roles }) => {
    const parts = Object.entries(roles).map(([role, spent]) => ({ role, value: measure.of(spent) ?? 0 }));
    const figure = figureOf(measure, Object.values(roles));
    return { round, parts, figure, total: parts.reduce((sum, { value }) => sum + value, 0) };
  });
  const most = Math.max(...rounds.map(({ total }) => total));
  return (
    <figure class="card">
      <figcaption>{measure.name} by round</figcaption>
      <div class="columns">
        {rounds.map(({ round, parts, figure, total }) => (
          <div key={round}>
            <b>{figure}</b>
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

function Report({ costs, lanes, picked }: Omit<ChartProps, 'measure'> & { picked: string | null }) {
  const measures = MEASURES.filter(({ key }) => key !== 'cost' || costs.total.cost !== null);
  const measure = measures.find(({ key }) => key === picked) ?? measures[0] ?? TOKENS;
  const unpriced = Object.entries(costs.roles).flatMap(([role, spent]) => (costOf(spent) === null ? role : []));
  const cells = (spent: Spending, parts = [spent]) =>
    measures.map((each) => (
      <td key={each.key} class="number">
        {each === TOKENS ? tokensInAndOut(spent) : figureOf(each, parts)}
      </td>
    ));
  return (
    <>
      <div class="filters">
        <Chips
          choices={Object.fromEntries(measures.map(({ key, name }) => [key, name]))}
          chosen={measure.key}
          onChoose={(key) => updateQuery({ measure: key })}
        />
        <small>
          {costs.total.estimated && 'Some tokens are estimated. '}
          {unpriced.length > 0 && `To see what ${unpriced.join(', ')} cost, set models.<alias>.price.`}
        </small>
      </div>
      <Notices texts={costs.flags.map(({ text }) => text)} />
      <div class="charts">
        <ByRole {...{ costs, lanes, measure }} />
        <ByRound {...{ costs, lanes, measure }} />
      </div>
      <div class="card ledger">
        <table>
          <Head names={['Role']} numbers={measures.map(({ name }) => name)} />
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
              {cells(costs.total, Object.values(costs.roles))}
            </tr>
          </tfoot>
        </table>
      </div>
    </>
  );
}

export function CostView({ head: { outcome }, lanes, query }: TaskView) {
  const live = outcome.status === 'running';
  return (
    <div class="sheet scrolls">
      <Await of={useQuery('cost', { task: outcome.task_id }, { live })}>
        {(costs) => <Report costs={costs} lanes={lanes} picked={query.get('measure')} />}
      </Await>
    </div>
  );
}
