/** `eval`: runs a suite of cases, and exits 1 on a regression. */
import { z } from 'zod';
import { type CaseResult, type EvalReport, loadLoop, type Totals } from '../../runtime/index.ts';
import { action, Count } from '../action.ts';
import { EXIT, exitCodeOfSignal, untilStopSignal } from '../exit.ts';
import { paragraphs } from '../present/outcome.ts';
import { count, money, percent, plural } from '../terminal/figures.ts';
import { stderr, stdout } from '../terminal/streams.ts';
import { type Column, numberColumn, table } from '../terminal/table.ts';
import { oneLine } from '../terminal/text.ts';

const File = z.string().min(1, 'needs a file').optional();
const Arguments = { file: z.string(), cases: z.string(), baseline: File, save: File, concurrency: Count };

function caseTable({ cases, regressions, baseline }: EvalReport): string[] {
  const remarks = new Map([
    ...(baseline ? regressions : []).map((id) => [id, ' (regressed)'] as const),
    ...(baseline?.added ?? []).map((id) => [id, ' (new)'] as const),
    ...(baseline?.fixed ?? []).map((id) => [id, ' (fixed)'] as const),
  ]);
  const columns: Column<CaseResult>[] = [
    {
      title: 'result',
      cell: ({ id, pass }) => `${pass ? 'pass' : 'FAIL'}${remarks.get(id) ?? ''}`,
      paint: (text, { pass }) => stdout.colours[pass ? 'green' : 'red'](text),
    },
    { title: 'task', cell: ({ task_id }) => task_id },
    numberColumn('rounds', ({ rounds }) => count(rounds)),
    numberColumn('tokens', ({ tokens }) => count(tokens)),
    numberColumn('cost', ({ cost }) => money(cost)),
    { title: 'case', truncates: true, cell: ({ id }) => id },
  ];
  return table(columns, cases);
}

function percentChange(before: number | null, now: number | null): string {
  return before && now !== null ? ` (${now < before ? '-' : '+'}${percent(Math.abs(now / before - 1))})` : '';
}

function comparison({ before, now, removed }: NonNullable<EvalReport['baseline']>): string[] {
  const gone = removed.length > 0 ? [`Only in the baseline: ${oneLine(removed.join(', '))}.`] : [];
  if (now.cases === 0) return ['No case is in the baseline.', ...gone];
  const row = (name: string, cell: (totals: Totals) => string, delta = '') => ({ name, cell, delta });
  const rows = [
    row('pass rate', ({ pass_rate }) => percent(pass_rate)),
    row('tokens', ({ tokens }) => count(tokens), percentChange(before.tokens, now.tokens)),
    row('cost', ({ cost }) => money(cost), percentChange(before.cost, now.cost)),
  ];
  const columns: Column<(typeof rows)[number]>[] = [
    { title: `${plural(now.cases, 'case')} in both`, cell: ({ name }) => name },
    numberColumn('baseline', ({ cell }) => cell(before)),
    numberColumn('now', ({ cell }) => cell(now)),
    { title: '', cell: ({ delta }) => delta },
  ];
  return [...table(columns, rows), ...gone];
}

function reportLines(report: EvalReport): string[] {
  const { total, cases, regressions, baseline } = report;
  const cost = total.cost === null ? '' : `, cost ${money(total.cost)}`;
  const verdict = regressions.length > 0 ? ` ${plural(regressions.length, 'regression')}.` : ' No regression.';
  return paragraphs(
    caseTable(report),
    ...cases
      .filter(({ pass }) => !pass)
      .map(({ id, failures }) => [stdout.colours.bold(oneLine(id)), ...failures.map((line) => `  ${oneLine(line)}`)]),
    baseline ? comparison(baseline) : [],
    [
      `${count(total.passed)} of ${count(total.cases)} passed (${percent(total.pass_rate)}), ` +
        `${plural(total.tokens, 'token')}${cost}.${baseline ? verdict : ''}`,
    ],
  );
}

export const evaluate = action(Arguments, async ({ file, cases, ...options }, session) => {
  const loop = await loadLoop(file);
  const runtime = await session.runtime();
  const stop = new AbortController();
  const stopped = untilStopSignal().finally(() => stop.abort());
  const report = await runtime.eval(loop, cases, { ...options, signal: stop.signal }).catch((error) => {
    if (!stop.signal.aborted) throw error;
    return stopped;
  });
  if (typeof report === 'string') {
    stderr.line('Stopped. The cases that were running are cancelled, and nothing is saved.');
    return exitCodeOfSignal(report);
  }
  await session.print(report, () => reportLines(report));
  if (options.save !== undefined) {
    const kept = 'is unchanged, because of the regression. To accept it, save without --baseline';
    stderr.line(oneLine(report.saved ? `Saved ${options.save}.` : `${options.save} ${kept}.`));
  }
  return report.regressions.length > 0 ? EXIT.failed : EXIT.ok;
});
