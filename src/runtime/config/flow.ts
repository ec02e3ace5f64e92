/** Reads the `loop` section into a flow with its defaults filled in, and checks that the roles can carry it out. */

import type { Flow, RoleSpec, Stage } from '../../protocol/definition.ts';
import type { FileFlow } from '../../protocol/loop-file-flow.ts';
import { produces, productOf } from '../../protocol/role-kinds.ts';
import { quote } from '../common/spelling.ts';
import { readMachineFlow } from './machine.ts';
import { canBeInStage, checkForEach, readStage, type Team } from './stages.ts';

interface FlowRules {
  keys: (keyof FileFlow)[];
  exit?: FileFlow['exit_condition'];
  /** How many roles of a kind it takes, and how to say so. */
  needs: { kind: RoleSpec['kind']; min: number; max?: number; description: string }[];
}

const FLOW_RULES: Record<FileFlow['type'], FlowRules> = {
  pipeline: { keys: ['stages'], needs: [] },
  review: {
    keys: ['stages'],
    exit: 'validator_pass',
    needs: [
      { kind: 'validator', min: 1, description: 'a validator' },
      { kind: 'executor', min: 1, description: 'an executor' },
    ],
  },
  debate: {
    keys: [],
    exit: 'consensus',
    needs: [
      { kind: 'judge', min: 1, max: 1, description: 'exactly one judge' },
      { kind: 'executor', min: 2, description: 'at least two executors' },
    ],
  },
  machine: { keys: ['initial', 'states'], needs: [] },
};

const flowTypesWhere = (test: (rules: FlowRules) => boolean) =>
  Object.entries(FLOW_RULES)
    .flatMap(([type, rules]) => (test(rules) ? type : []))
    .join(' or ');

function checkFlowRules({ roles, draft: { written, problems } }: Team): void {
  const { type, exit_condition } = written.loop;
  const { keys, exit, needs } = FLOW_RULES[type];
  for (const key of ['stages', 'initial', 'states'] as const) {
    if (written.loop[key] === undefined || keys.includes(key)) continue;
    const fitting = flowTypesWhere((rules) => rules.keys.includes(key));
    problems.error(['loop', key], `a ${type} has no ${quote(key)}. Take it out, or set type to ${fitting}.`);
  }
  if (exit_condition && exit_condition !== exit) {
    const advice = exit
      ? `Did you mean ${quote(exit)}?`
      : `Take it out, or set type to ${flowTypesWhere((rules) => rules.exit === exit_condition)}.`;
    problems.error(
      ['loop', 'exit_condition'],
      `exit_condition ${quote(exit_condition)} does not fit a ${type}. ${advice}`,
    );
  }
  if (roles.some((_, index) => problems.isSkipped(['roles', index, 'kind']))) return;
  for (const { kind, min, max = Infinity, description } of needs) {
    const count = roles.filter((role) => productOf(role.kind) === productOf(kind)).length;
    if (count >= min && count <= max) continue;
    const advice = count < min ? ` Add a role with "kind: ${kind}".` : '';
    problems.error(['loop', 'type'], `a ${type} needs ${description}, and this loop has ${count || 'none'}.${advice}`);
  }
}

function readStages(given: NonNullable<FileFlow['stages']>, team: Team): Stage[] {
  const earlier: string[] = [];
  return given.map((written, index) => {
    const path = ['loop', 'stages', index];
    const stage =
      typeof written === 'string' || Array.isArray(written)
        ? readStage(written, path, {}, path, team)
        : readStage(written.role, [...path, 'role'], written, path, team);
    checkForEach(stage, earlier, path, team);
    earlier.push(...stage.roles);
    return stage;
  });
}

/** Validators always follow a review's last stage, so naming them there changes nothing. */
function dropTrailingValidators(stages: Stage[], { roles, draft }: Team): Stage[] {
  const kindOf = (name: string) => roles.find((role) => role.name === name)?.kind;
  const productBy = (name: string) => productOf(kindOf(name));
  const last = stages.findLastIndex(
    (stage) => stage.for_each || stage.roles.some((name) => productBy(name) !== 'verdict'),
  );
  const work = stages.slice(0, Math.max(last, 0) + 1);
  for (const [index, stage] of work.entries()) {
    for (const name of stage.roles.filter((each) => productBy(each) === 'verdict' || productBy(each) === 'consensus')) {
      const cause = `a review's stages are executors, and ${quote(name)} is a ${kindOf(name)}.`;
      draft.problems.error(
        ['loop', 'stages', index],
        `${cause} Validators run after the last stage; for another order, use a machine.`,
      );
    }
  }
  return work;
}

export function readFlow(team: Team): Flow {
  const { written, problems } = team.draft;
  const { type, stages } = written.loop;
  if (!problems.isSkipped(['loop', 'type'])) checkFlowRules(team);
  if (type === 'machine') return readMachineFlow(team);
  if (type === 'debate') return { type };
  if (stages) {
    const read = readStages(stages, team);
    return { type, stages: type === 'review' ? dropTrailingValidators(read, team) : read };
  }
  const listed = team.roles.filter((role) => (type === 'review' ? produces(role, 'work') : canBeInStage(role)));
  if (type === 'pipeline' && listed.length === 0) {
    problems.error(['loop', 'type'], 'a pipeline needs a role that does the work. Add an executor.');
  }
  return { type, stages: listed.map(({ name }) => ({ roles: [name] })) };
}
