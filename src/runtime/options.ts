/** Refuses options that a method does not have. Passing one over would let the caller believe that it had its effect. */
import { UsageError } from '../protocol/errors.ts';
import { isObject } from '../protocol/json.ts';
import { quote, suggest } from './common/spelling.ts';
import type { Runtime } from './runtime.ts';

type Method = Exclude<keyof Runtime, 'memory' | symbol>;

const SHARED = [
  'input',
  'attachments',
  'thread',
  'fromTask',
  'breaks',
  'mocks',
  'labels',
  'context',
  'priority',
  'memoryScope',
  'limits',
];
const TASK = ['goal', 'id', ...SHARED];

/** By method: the place of its options among its arguments, and their names. */
const OPTIONS: Partial<Record<Method, [place: number, names: string[]]>> = {
  run: [1, [...TASK, 'onText']],
  submit: [1, [...TASK, 'wait']],
  submitBatch: [2, [...SHARED, 'onProgress']],
  codeLoop: [
    0,
    ['folder', 'checks', 'agent', 'attempts', 'id', 'fromTask', 'branch', 'file', 'maxCost', 'maxTokens', 'signal'],
  ],
  serve: [1, ['roles', 'concurrency']],
  status: [0, ['loop']],
  wait: [1, ['signal']],
  show: [1, ['at']],
  list: [0, ['status', 'loop', 'labels', 'thread', 'search', 'since', 'limit', 'after']],
  answer: [1, ['question', 'approve', 'args', 'reject', 'text', 'by']],
  signal: [2, ['input', 'key', 'by']],
  feedback: [2, ['by']],
  cancel: [1, ['by']],
  retry: [1, ['by']],
  fork: [2, ['at', 'result', 'id', 'breaks', 'mocks', 'onText', 'run']],
  stats: [0, ['loop', 'since']],
  eval: [2, ['baseline', 'save', 'concurrency', 'signal']],
  verify: [2, ['signal']],
  diff: [1, ['binary', 'fromTree', 'toTree']],
  apply: [1, ['to']],
  branch: [1, ['name', 'pr', 'to']],
  erase: [0, ['id', 'labels', 'thread', 'loop']],
  prune: [0, ['olderThan']],
};

function refusalOf(method: string, options: unknown, names: string[]): UsageError | undefined {
  const given = isObject(options) ? Object.keys(options).filter((key) => options[key] !== undefined) : [];
  const unknown = given.find((key) => !names.includes(key));
  return unknown === undefined
    ? undefined
    : new UsageError(`${method} has no option ${quote(unknown)}. ${suggest(unknown, names)}`);
}

export function withCheckedOptions(runtime: Runtime): Runtime {
  const checked = Object.entries(OPTIONS).map(([method, [place, names]]) => [
    method,
    (...args: unknown[]) => {
      const refusal = refusalOf(method, args[place], names);
      return refusal ? Promise.reject(refusal) : Reflect.apply(Reflect.get(runtime, method), runtime, args);
    },
  ]);
  return { ...runtime, ...Object.fromEntries(checked) };
}
