/** The kinds of role. Each also has a prompt in `actors/roles`, where the compiler asks for it. */
import { isObject } from './json.ts';

/** What a role's answer is to its task. The supervisor and the flows go by this, and never by a kind's name. */
export type Product = 'work' | 'verdict' | 'consensus' | 'move' | 'memories' | 'advice';

/** The keys of a role in the loop file that only some kinds may have. */
export const KIND_KEYS = ['checks', 'guard', 'checklist', 'spawn', 'handoff', 'output'] as const;

export interface KindTraits {
  produces: Product;
  keys?: readonly (typeof KIND_KEYS)[number][];
  /** It is told the user's feedback. A reviewer is not, so that it stays independent. */
  takesFeedback?: true;
  /** A loop has at most one, and it is in no stage. */
  single?: true;
  /** It serves the runtime and not the goal, so a task can succeed without its model. */
  auxiliary?: true;
}

const KINDS = {
  executor: { produces: 'work', keys: ['handoff', 'output'], takesFeedback: true },
  validator: { produces: 'verdict', keys: ['checks', 'guard', 'checklist'] },
  orchestrator: { produces: 'move', keys: ['spawn'], takesFeedback: true, single: true },
  judge: { produces: 'consensus', keys: ['output'] },
  memory: { produces: 'memories', single: true, auxiliary: true },
  analyst: { produces: 'advice', single: true, auxiliary: true },
} as const satisfies Record<string, KindTraits>;

export type RoleKind = keyof typeof KINDS;

const isKind = (name: string): name is RoleKind => name in KINDS;

export const ALL_KINDS = Object.keys(KINDS).filter(isKind);
/** Those that a loop file may name. The analyst comes from `supervisor.model`. */
export const ROLE_KINDS = ALL_KINDS.filter((kind) => kind !== 'analyst');

export const traitsOf = ({ kind }: { kind: RoleKind }): KindTraits => KINDS[kind];

export const productOf = (kind: RoleKind | undefined): Product | undefined => kind && KINDS[kind].produces;

export const produces = (role: { kind: RoleKind } | undefined, product: Product): boolean =>
  productOf(role?.kind) === product;

export const producing = <Role extends { kind: RoleKind }>(roles: readonly Role[], product: Product): Role[] =>
  roles.filter((role) => produces(role, product));

/** The part of an answer that the role's `output` describes. A judge's is the task's answer, which is one field of its own. */
export const answerOf = (role: { kind: RoleKind }, output: unknown): unknown =>
  produces(role, 'consensus') && isObject(output) ? output.answer : output;
