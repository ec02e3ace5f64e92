/** How a command is declared, and the options that several share. `--help` loads this, so it imports nothing. */

/** Takes the arguments and options by name, and resolves to the exit code. */
export type Action = (given: Record<string, unknown>) => Promise<number>;

export type Flag = [syntax: string, help: string, traits?: { repeats: true }];

export interface Declaration {
  usage: string;
  summary: string;
  flags?: Flag[];
  /** Imports the action only when it is called. A group has `commands` instead. */
  load?(): Promise<Action>;
  commands?: Declaration[];
}

export const COMMON: Flag[] = [
  ['--data <dir>', 'the data folder (default: LOOP_DATA, or .loopwright)'],
  ['--nats <url>', 'a NATS server (default: NATS_URL, or the local bus)'],
  ['--json', 'print the result as JSON'],
  ['--log-level <level>', 'trace, debug, info, warn, error, fatal or silent (default: LOG_LEVEL)'],
];

export const NO_SANDBOX: Flag = ['--no-sandbox', 'run commands and checks unconfined'];
export const ID: Flag = ['--id <id>', "the task's id; an existing task is carried on"];
export const BY: Flag = ['--by <who>', 'the name on record (default: your user name)'];
export const BREAK: Flag = [
  '--break <point>',
  'stop at step, reflection, tool:NAME, role:NAME or state:NAME; may be repeated',
  { repeats: true },
];

export const MOCK: Flag = ['--mock <file>', 'JSON: by tool, the result that stands in for every call to it'];
export const APPLY: Flag = ['--apply', 'bring the changed files into the workspace if the task succeeds'];

export const TASK: Flag[] = [
  ['--input <json>', 'data for the roles, beside the goal'],
  ID,
  ['--thread <key>', "run after the thread's earlier tasks, and see their goals and outputs"],
  BREAK,
  MOCK,
  APPLY,
];

export const SERVING: Flag[] = [
  ['--concurrency <n>', 'how many assignments of each role run at once'],
  ['--drain <duration>', 'how long SIGTERM waits for work in hand (default: 30s)'],
  NO_SANDBOX,
];
