/** How a command is declared, and the options that all share. `--help` loads this, so it imports nothing. */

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
