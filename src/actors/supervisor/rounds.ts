/** Turns a stage's answers into the task's output and verdicts. */

import { Judgement, Review } from '../../protocol/answers.ts';
import type { RoleAnswer, Verdict } from '../../protocol/outcome.ts';
import { type Product, produces } from '../../protocol/role-kinds.ts';
import { asText } from '../../protocol/text.ts';
import { describeFinding } from '../roles/sections.ts';
import { reviewOfChecks } from '../roles/validator.ts';
import { detectStuckRound, NO_ROUNDS } from '../stuck/rounds.ts';
import type { FinishedJob, StageRun } from './job.ts';
import { type Round, roleNamed, type Task } from './task.ts';

const finishedWith = ({ finished }: StageRun, product: Product) =>
  finished.filter(({ job }) => produces(job.owner, product)).sort((a, b) => a.job.slot - b.job.slot);

/** Whether the stage ends with a round of verdicts. */
export const isJudged = (stage: StageRun | undefined): boolean =>
  stage?.finished.some(({ job }) => produces(job.owner, 'verdict') || produces(job.owner, 'consensus')) ?? false;

export const findingsOf = ({ verdicts }: Round) => verdicts.flatMap(({ pass, findings }) => (pass ? [] : findings));

/** The rounds since the last one that passed. */
export function failedRounds({ work: { rounds } }: Task): Round[] {
  return rounds.slice(rounds.findLastIndex(({ pass }) => pass) + 1);
}

/** The executors' answers in declared order, with null for any that is missing. Undefined if it has no executors. */
export function outputOf(task: Task, stage: StageRun): { output: unknown; answers: RoleAnswer[] } | undefined {
  const bySlot = new Map(stage.finished.map(({ job, output }) => [job.slot, output]));
  const all = stage.orders.flatMap(({ role }, slot) =>
    produces(role, 'work') ? [{ role: role.name, output: bySlot.get(slot) ?? null }] : [],
  );
  const isList = stage.node.for_each !== undefined;
  const isEmptyList = isList && stage.node.roles.every((name) => produces(roleNamed(task, name), 'work'));
  if (all.length === 0 && !isEmptyList) return undefined;
  const together = (some: RoleAnswer[]) =>
    isList || some.length > 1 ? some.map(({ output }) => output) : some[0]?.output;
  const roles = all.length === 0 ? stage.node.roles : [...new Set(all.map(({ role }) => role))];
  const answers = roles.map((role) => ({ role, output: together(all.filter((answer) => answer.role === role)) }));
  return { output: together(all), answers };
}

/** No model can pass a check that failed, or that did not run. */
function verdictOf({ job, output, checks: reported, evidence }: FinishedJob, round: number): Verdict {
  // A worker that knows nothing of guards reports a check as passed on its exit code alone.
  const ran = reported.filter(
    ({ name }) => !job.role.guard || evidence.some((each) => each.name === name && each.guarded),
  );
  const checks = (job.owner.checks ?? []).map(
    (name) => ran.find((check) => check.name === name) ?? { name, pass: false, output: 'It did not run.' },
  );
  const given = Review.safeParse(output).data;
  const unanswered: Review = { pass: false, findings: [{ problem: `No verdict was given: ${asText(output)}` }] };
  // A worker words the findings of the checks that it ran, and those words are on record.
  const isWorded = given?.pass === false && checks.every((check) => ran.includes(check));
  const review = isWorded || checks.every(({ pass }) => pass) ? (given ?? unanswered) : reviewOfChecks(checks);
  const { pass, score, findings = [] } = review;
  return { round, role: job.owner.name, pass, ...(typeof score === 'number' && { score }), findings, checks };
}

/** Records what a finished stage made and found. */
export function recordStage(task: Task): void {
  const { stage } = task.flow;
  if (!stage) return;
  const made = outputOf(task, stage);
  if (made) {
    const others = task.work.answers.filter(({ role }) => !made.answers.some((answer) => answer.role === role));
    const feedbackSeen = finishedWith(stage, 'work').reduce(
      (least, { job }) => Math.min(least, job.feedbackSeen),
      task.recovery.feedback.length,
    );
    task.work.answers = [...others, ...made.answers];
    task.work.output = made.output;
    task.work.rejectedBy = [];
    task.work.latest = { state: stage.node.name, orders: stage.orders, feedbackSeen };
    task.flow.signalsSinceWork = [];
  }

  const number = task.work.rounds.length + 1;
  const verdicts = finishedWith(stage, 'verdict').map((finished) => verdictOf(finished, number));
  const rejecting = verdicts.filter(({ pass }) => !pass).map(({ role }) => role);
  task.work.rejectedBy = [
    ...new Set([...task.work.rejectedBy.filter((role) => !stage.node.roles.includes(role)), ...rejecting]),
  ];
  for (const { job, output } of finishedWith(stage, 'consensus')) {
    const judgement = Judgement.safeParse(output).data;
    task.work.output = judgement?.answer ?? null;
    verdicts.push({
      round: number,
      role: job.owner.name,
      pass: judgement?.consensus === true,
      findings: [],
      checks: [],
    });
  }
  if (verdicts.length === 0) return;
  const { output, answers, tree, changedFiles, rounds } = task.work;
  const pass = verdicts.every((verdict) => verdict.pass);
  const evidence = finishedWith(stage, 'verdict').flatMap((finished) => finished.evidence);
  task.work.rounds = [...rounds, { round: number, pass, verdicts, evidence, output, answers, tree, changedFiles }];
  if (pass) task.work.convergence = NO_ROUNDS;
}

/** Takes in the round that has just failed. Gives the evidence that further rounds would change nothing, if there is any. */
export function watchConvergence(task: Task): string | undefined {
  const { answers, tree, rounds } = task.work;
  const verdicts = rounds.at(-1)?.verdicts ?? [];
  const findings = verdicts.flatMap((verdict) => verdict.findings.map(describeFinding));
  const output = answers
    .map((answer) => asText(answer.output))
    .sort()
    .join('\n');
  const { watch, stuck } = detectStuckRound(task.work.convergence, { output, tree, findings });
  task.work.convergence = watch;
  return task.recorder.decide('no_convergence', () => stuck);
}

function meritsOf(judged: Round | undefined): number[] {
  const { verdicts = [], evidence = [], round = 0 } = judged ?? {};
  const scores = verdicts.flatMap(({ score }) => score ?? []);
  return [
    Number(judged !== undefined),
    verdicts.flatMap(({ checks }) => checks).filter(({ pass }) => pass).length,
    evidence.reduce(
      (sum, { before, after, fixed_count }) =>
        sum + (before ? fixed_count - (after?.failed ?? Number.MAX_SAFE_INTEGER) : (after?.passed ?? 0)),
      0,
    ),
    scores.length === 0 ? -1 : scores.reduce((sum, score) => sum + score) / scores.length,
    -verdicts.flatMap(({ findings }) => findings).length,
    round,
  ];
}

/** Sorts the better round first: most checks passed, then best tests, then highest score, then fewest findings, then latest. */
export function compareRounds(a: Round | undefined, b: Round | undefined): number {
  const others = meritsOf(b);
  const gaps = meritsOf(a).map((merit, index) => (others[index] ?? 0) - merit);
  return gaps.find((gap) => gap !== 0) ?? 0;
}

/** Of the rounds since the last pass. */
export function bestRound(task: Task): Round | undefined {
  return failedRounds(task).sort(compareRounds)[0];
}
