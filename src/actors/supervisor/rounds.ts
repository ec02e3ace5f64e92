/** KeyedQueue a stage's answers into the task's output and verdicts. */
import { Judgement, Review } from '../../protocol/answers.ts';
import type { RoleAnswer, Verdict } from '../../protocol/outcome.ts';
import { asText } from '../../protocol/text.ts';
import { describeFinding } from '../roles/sections.ts';
import { reviewOfChecks } from '../roles/validator.ts';
import { NO_ROUNDS, watchRound } from '../stuck/rounds.ts';
import { failedRounds } from './briefing.ts';
import { type Finished, type Round, roleNamed, type StageRun, type Task } from './state.ts';

const ofKind = ({ finished }: StageRun, kind: string) =>
  finished.filter(({ job }) => job.owner.kind === kind).sort((a, b) => a.job.slot - b.job.slot);

/** The executors' answers in declared order, with null for any that is missing. Undefined if it has no executors. */
export function outputOf(task: Task, stage: StageRun): { output: unknown; answers: RoleAnswer[] } | undefined {
  const bySlot = new Map(stage.finished.map(({ job, output }) => [job.slot, output]));
  const all = stage.orders.flatMap(({ role }, slot) =>
    role.kind === 'executor' ? [{ role: role.name, output: bySlot.get(slot) ?? null }] : [],
  );
  const isList = stage.node.for_each !== undefined;
  const isEmptyList = isList && stage.node.roles.every((name) => roleNamed(task, name)?.kind === 'executor');
  if (all.length === 0 && !isEmptyList) return undefined;
  const together = (some: RoleAnswer[]) =>
    isList || some.length > 1 ? some.map(({ output }) => output) : some[0]?.output;
  const roles = all.length === 0 ? stage.node.roles : [...new Set(all.map(({ role }) => role))];
  const answers = roles.map((role) => ({ role, output: together(all.filter((answer) => answer.role === role)) }));
  return { output: together(all), answers };
}

/** No model can pass a check that failed, or that did not run. */
function verdictOf({ job, output, checks: ran }: Finished, round: number): Verdict {
  const checks = (job.owner.checks ?? []).map(
    (name) => ran.find((check) => check.name === name) ?? { name, pass: false, output: 'It did not run.' },
  );
  const byChecks = reviewOfChecks(checks);
  const unanswered: Review = { pass: false, findings: [{ problem: `No verdict was given: ${asText(output)}` }] };
  const { pass, score, findings = [] } = byChecks.pass ? (Review.safeParse(output).data ?? unanswered) : byChecks;
  return { round, role: job.owner.name, pass, ...(typeof score === 'number' && { score }), findings, checks };
}

/** Records what a finished stage made and found. Gives its round, if it had verdicts. */
export function takeStage(task: Task, stage: StageRun): Round | undefined {
  const made = outputOf(task, stage);
  if (made) {
    const others = task.answers.filter(({ role }) => !made.answers.some((answer) => answer.role === role));
    const heard = ofKind(stage, 'executor').reduce(
      (least, { job }) => Math.min(least, job.heard),
      task.guidance.length,
    );
    task.answers = [...others, ...made.answers];
    task.output = made.output;
    task.rejectedBy = [];
    task.lastWork = { state: stage.node.name, orders: stage.orders, heard };
  }

  const number = task.rounds.length + 1;
  const verdicts = ofKind(stage, 'validator').map((finished) => verdictOf(finished, number));
  const rejecting = verdicts.filter(({ pass }) => !pass).map(({ role }) => role);
  task.rejectedBy = [...new Set([...task.rejectedBy.filter((role) => !stage.node.roles.includes(role)), ...rejecting])];
  for (const { job, output } of ofKind(stage, 'judge')) {
    const judgement = Judgement.safeParse(output).data;
    task.output = judgement?.answer ?? null;
    verdicts.push({
      round: number,
      role: job.owner.name,
      pass: judgement?.consensus === true,
      findings: [],
      checks: [],
    });
  }
  if (verdicts.length === 0) return undefined;
  const { output, answers, tree, changedFiles } = task;
  const round = {
    round: number,
    pass: verdicts.every(({ pass }) => pass),
    verdicts,
    output,
    answers,
    tree,
    changedFiles,
  };
  task.rounds = [...task.rounds, round];
  return round;
}

/** The evidence that further rounds would change nothing, if there is any. */
export function watchConvergence(task: Task, { pass, answers, tree, verdicts }: Round): string | undefined {
  if (pass) {
    task.watch = NO_ROUNDS;
    return undefined;
  }
  const findings = verdicts.flatMap((verdict) => verdict.findings.map(describeFinding));
  const output = answers
    .map((answer) => asText(answer.output))
    .sort()
    .join('\n');
  const { watch, stuck } = watchRound(task.watch, { output, tree, findings });
  task.watch = watch;
  return task.recorder.decide('no_convergence', () => stuck);
}

/** Of the rounds since the last pass: most checks passed, then highest score, then fewest findings, then latest. */
export function bestRound(task: Task): Round | undefined {
  const merits = ({ verdicts, round }: Round) => {
    const scores = verdicts.flatMap(({ score }) => score ?? []);
    return [
      verdicts.flatMap(({ checks }) => checks).filter(({ pass }) => pass).length,
      scores.length === 0 ? -1 : scores.reduce((sum, score) => sum + score) / scores.length,
      -verdicts.flatMap(({ findings }) => findings).length,
      round,
    ];
  };
  const better = (a: number[], b: number[]) =>
    a.map((merit, index) => (b[index] ?? 0) - merit).find((gap) => gap !== 0) ?? 0;
  return failedRounds(task).sort((a, b) => better(merits(a), merits(b)))[0];
}
