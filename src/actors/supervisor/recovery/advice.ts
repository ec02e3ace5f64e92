/** What the analyst may advise, and the check that its advice passes before it is followed. */

import { Advice } from '../../../protocol/answers.ts';
import type { Strategy } from '../../../protocol/definition.ts';
import { describeIssues } from '../../../protocol/envelope.ts';
import { produces, producing } from '../../../protocol/role-kinds.ts';
import { ACTION_NAMES, BUILT_IN_TOOLS, includesTool } from '../../../protocol/tool-names.ts';
import type { Decision } from '../../../protocol/work.ts';
import type { IncidentContext } from './incident.ts';
import { strongerModel } from './rules.ts';

const MAX_SUBTASKS = 20;

function canSplitFurther({ task, job }: IncidentContext): boolean {
  return job !== undefined && produces(job.role, 'work') && job.depth < task.limits.max_depth;
}

/** The roles that could take the job over. */
export function substituteRolesFor(situation: IncidentContext): string[] {
  if (!canSplitFurther(situation)) return [];
  const { task, job } = situation;
  return producing(task.definition.roles, 'work')
    .filter(({ name }) => name !== job?.role.name)
    .map(({ name }) => name);
}

export function strategiesFor(situation: IncidentContext): Strategy[] {
  const { task, incident } = situation;
  if (incident.trigger === 'task_end') return ['abort'];
  return task.definition.supervisor.strategies.filter((strategy) => {
    if (strategy === 'decompose') return canSplitFurther(situation);
    return (
      strategy !== 'escalate' || strongerModel(situation) !== undefined || substituteRolesFor(situation).length > 0
    );
  });
}

/** `the deploy_app tool`, or `tool "deploy"`: a word that is marked as a name, beside the word tool. */
const NAME = String.raw`[\`"']([\w.-]+)[\`"']|(\w+(?:[_.]\w+)+)`;
const NAMED_TOOL = new RegExp(String.raw`(?:${NAME}) tool\b|\btool (?:${NAME})`, 'gi');
const USED_TOOL = /(?<!\b(?:not|never|n't) )\b(?:use|call|run|try|invoke) (?:the )?[`"']?([a-z]+(?:_[a-z]+)+)/gi;

/** A past step that an instruction cites, as in "redo step 3". A bare "step 3" may be part of its own plan. */
const PAST_STEP = /\b(?:redo|repeat|retry|undo|back to|from|at|in) step (\d+)/gi;

function inventedTool(situation: IncidentContext, { instruction, subtasks, role }: Advice): string | undefined {
  const { roles } = situation.task.definition;
  const atWork = situation.job ? [situation.job.role] : roles;
  const concerned = role ? roles.filter(({ name }) => name === role) : atWork;
  const held = [...ACTION_NAMES, ...concerned.flatMap(({ tools }) => tools)];
  const text = [instruction, ...(subtasks ?? [])].join('\n');
  const named = [...text.matchAll(NAMED_TOOL)].flatMap((match) => match.slice(1).filter(Boolean));
  // Code has names of this form too, so one counts as a tool only if it is some tool's name, or says that it is one.
  const isTool = (name: string) =>
    name.endsWith('_tool') || BUILT_IN_TOOLS.has(name) || roles.some(({ tools }) => tools.includes(name));
  const used = [...text.matchAll(USED_TOOL)].map(([, name = '']) => name).filter(isTool);
  return [...named, ...used].find((name) => !includesTool(held, name));
}

function adviceProblem(situation: IncidentContext, advice: Advice): string | undefined {
  const { strategy, instruction, role, root_cause } = advice;
  const subtasks = advice.subtasks ?? [];
  const { task, job } = situation;
  if (role && !task.definition.roles.some(({ name }) => name === role) && role !== job?.role.name)
    return `there is no role "${role}"`;
  if (!strategiesFor(situation).includes(strategy)) return `${strategy} is not allowed here`;
  if (strategy === 'adjust_and_retry' && !instruction?.trim()) return 'adjust_and_retry needs an instruction';
  const isSplit = subtasks.length > 0 && subtasks.length <= MAX_SUBTASKS && subtasks.every((goal) => goal.trim());
  if (strategy === 'decompose' && !isSplit) return `decompose needs 1 to ${MAX_SUBTASKS} subtasks, none of them empty`;
  const takesOver = substituteRolesFor(situation).includes(role ?? '');
  if (strategy === 'escalate' && !takesOver && strongerModel(situation) === undefined)
    return 'there is no stronger model, and it names no role that could take over';
  const cited = [...root_cause.matchAll(/\bstep (\d+)/gi), ...(instruction ?? '').matchAll(PAST_STEP)];
  const step = cited.find(([, number]) => Number(number) > task.spending.steps);
  if (step) return `there has been no step ${step[1]}`;
  const tool = inventedTool(situation, advice);
  return tool && `the role has no tool "${tool}"`;
}

/** The decision that the analyst's answer comes to, or why it is thrown away. */
export function checkAdvice(situation: IncidentContext, answer: unknown): Decision | string {
  const parsed = Advice.safeParse(answer);
  if (!parsed.success) return describeIssues(parsed.error);
  const { root_cause, strategy, instruction, subtasks, role } = parsed.data;
  // The task has ended, so only the cause is of use.
  if (situation.incident.trigger === 'task_end') return { strategy: 'abort', root_cause };
  const takesOver = role && substituteRolesFor(situation).includes(role);
  return (
    adviceProblem(situation, parsed.data) ?? {
      strategy,
      root_cause,
      ...(instruction && { instruction }),
      ...(strategy === 'decompose' && subtasks && { subtasks }),
      ...(strategy === 'escalate' && (takesOver ? { role } : { model: strongerModel(situation) })),
    }
  );
}
