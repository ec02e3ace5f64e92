/** Writes the review loop that `code` runs, as a loop file. */

import { basename } from 'node:path';
import { BOUNDS } from '../../../protocol/bounds.ts';
import { UsageError } from '../../../protocol/errors.ts';
import type { AgentName, ReporterName } from '../../../protocol/loop-file-roles.ts';
import type { Survey } from './survey.ts';

const DEFAULT_TOKENS = 5_000_000;
const CHECK_TIMEOUT = '15m';
const TOOLS = [
  'list_files',
  'read_file',
  'search_code',
  'parse_ast',
  'edit_file',
  'write_file',
  'delete_file',
  'run_command',
  'run_test',
];
/** For a command whose test runner is not known. These cost nothing where their runner is not used. */
const ANY_COMMAND: ReporterName[] = ['node', 'pytest', 'go', 'cargo'];
const PRICE_PARTS = ['input', 'output', 'cached_input', 'cache_write'];

export interface CodeCheck {
  run: string;
  isLint: boolean;
  reporters?: ReporterName[];
}

export interface Budget {
  maxCost?: number;
  maxTokens?: number;
}

export function checksOf({ stacks }: Survey, given: string[]): CodeCheck[] {
  const known = [...new Set(stacks.flatMap(({ reporter }) => reporter ?? []))];
  const testOf = (run: string, own?: ReporterName): CodeCheck => {
    const reporters = own ? [own] : [...new Set([...known, ...ANY_COMMAND])];
    return { run, isLint: false, ...(!run.includes('LOOP_REPORT') && { reporters }) };
  };
  if (given.length > 0) return [...new Set(given)].map((run) => testOf(run));
  const checks = (['test', 'lint'] as const).flatMap((kind) =>
    stacks.flatMap(
      ({ [kind]: run, reporter }) => (run && (kind === 'lint' ? { run, isLint: true } : testOf(run, reporter))) || [],
    ),
  );
  if (checks.some(({ isLint }) => !isLint)) return checks;
  const found =
    stacks.length > 0 ? `This ${stacks[0]?.name} project has no test command` : 'No known kind of project is here';
  throw new UsageError(
    `${found}, so nothing could decide when the task is done. Name a command that must pass: --check "COMMAND"`,
  );
}

/** From `LOOP_PRICE`, since `code` has no file in which to give one. */
export function pricedModels({ maxCost }: Budget): { models: { large: { price: object } } } | undefined {
  const text = process.env.LOOP_PRICE?.trim();
  const example = 'to the price of a million tokens as INPUT/OUTPUT or INPUT/OUTPUT/CACHED/CACHE_WRITE, such as 3/15';
  if (!text && maxCost !== undefined)
    throw new UsageError(`A limit on cost needs the model's price. Set LOOP_PRICE ${example}.`);
  if (!text) return undefined;
  const parts = text.split('/').map((part) => part.trim());
  if (parts.length < 2 || parts.length > PRICE_PARTS.length || !parts.every((part) => /^\d*\.?\d+$/.test(part)))
    throw new UsageError(`Set LOOP_PRICE ${example}.`);
  return {
    models: { large: { price: Object.fromEntries(parts.map((part, index) => [PRICE_PARTS[index], Number(part)])) } },
  };
}

export const budgetKeys = ({ maxCost, maxTokens }: Budget) => ({
  ...(maxTokens !== undefined && { max_tokens: maxTokens }),
  ...(maxCost !== undefined && { max_cost: maxCost }),
});

function promptOf({ instructions }: Survey, checks: CodeCheck[]): string {
  return [
    'You work in a private copy of a git repository, with no network. Make the smallest change that meets the goal, in ' +
      "the project's own style. Mend the code, and add tests where they help. The checks are also run with the tests as " +
      "they are now, so changing or removing one needs a person's approval. Leave your changes uncommitted. " +
      'Here, ignored files such as build output do last from one of your commands to the next, but the checks never see them.',
    `Your work is accepted when each of these exits 0:\n${checks.map(({ run }) => `- ${run}`).join('\n')}`,
    ...instructions.map(({ path, text }) => `The repository's ${path} says:\n\n${text}`),
  ].join('\n\n');
}

/** Claude Code speaks to Anthropic, unless the environment names only another endpoint. */
function modelsFor(budget: Budget, agent: AgentName | undefined): { models: object } | undefined {
  const priced = pricedModels(budget);
  const { LOOP_PROVIDER, OPENAI_BASE_URL, ANTHROPIC_API_KEY } = process.env;
  if (agent !== 'claude' || LOOP_PROVIDER || (OPENAI_BASE_URL && !ANTHROPIC_API_KEY)) return priced;
  return { models: { large: { provider: 'anthropic', ...priced?.models.large } } };
}

const literalGlob = (path: string) => path.replace(/[*?[\]{}()!\\]/g, '\\$&');

/** `path` is the repository's root, as the loop file is to name it. */
export function codeLoopFile(
  survey: Survey,
  checks: CodeCheck[],
  { agent, attempts, ...budget }: Budget & { agent?: AgentName; attempts?: number },
  path: string,
): Record<string, unknown> {
  const { root, stacks, include } = survey;
  const all = (key: 'setup' | 'share' | 'read') => [
    ...new Set(stacks.flatMap((stack): string | string[] => stack[key] ?? [])),
  ];
  const [setup, share, read] = [all('setup'), all('share').filter((folder) => folder !== '.venv'), all('read')];
  return {
    name: `code-${basename(root).replace(/[^\w-]+/g, '-')}`.slice(0, BOUNDS.nameBytes),
    ...modelsFor(budget, agent),
    workspace: {
      path,
      git: true,
      scratch: true,
      ...(setup.length > 0 && { setup: setup.join(' && ') }),
      ...(include.length > 0 && { include: include.map(literalGlob) }),
      ...(share.length > 0 && { share: ['**/node_modules', '.venv', ...share.map(literalGlob)] }),
    },
    ...(read.length > 0 && { sandbox: { read } }),
    commands: { test: checks.flatMap(({ run, isLint }) => (isLint ? [] : run)).join(' && ') },
    roles: [
      { name: 'coder', model: 'large', prompt: promptOf(survey, checks), ...(agent ? { agent } : { tools: TOOLS }) },
      {
        name: 'validator',
        guard: true,
        checks: checks.map(({ run, reporters }) => ({ run, timeout: CHECK_TIMEOUT, reporters })),
      },
    ],
    loop: { type: 'review', max_rounds: 5, attempts },
    limits: {
      max_tokens: DEFAULT_TOKENS,
      ...budgetKeys(budget),
      max_steps: 250,
      tool_timeout: CHECK_TIMEOUT,
      role_timeout: '2h',
    },
  };
}
