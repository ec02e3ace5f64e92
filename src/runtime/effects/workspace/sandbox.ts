/** Runs a command in a copy, inside this system's sandbox. */

import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { RefusedError } from '../../../protocol/errors.ts';
import type { WorkingCopy } from './copy/copy.ts';
import { removePath } from './disk.ts';
import { lstatIfExists, pathInside, realPath } from './paths.ts';
import { bubblewrap } from './sandbox/bubblewrap.ts';
import type { ExtraMount, Extras, Sandbox } from './sandbox/confinement.ts';
import { type NetworkAccess, openNetwork } from './sandbox/network.ts';
import { runProcess } from './sandbox/process.ts';
import { seatbelt } from './sandbox/seatbelt.ts';
import { findToolchains } from './sandbox/toolchains.ts';
import { hoistedPackages } from './shared.ts';
import type { Command, CommandResult } from './workspace.ts';

const SANDBOXES: Partial<Record<NodeJS.Platform, Sandbox>> = { linux: bubblewrap, darwin: seatbelt };
const PROBE_TIMEOUT_MS = 30_000;
const NO_SANDBOX_ADVICE = 'pass --no-sandbox to run commands unconfined';
/** Linux takes 128 KB for a variable, with its name. */
const MAX_VARIABLE_BYTES = 127 * 1024;

/** There is no terminal, nobody to answer a prompt, and usually no network. */
const NON_INTERACTIVE_ENV = {
  CI: 'true',
  NO_COLOR: '1',
  LANG: process.platform === 'darwin' ? 'en_US.UTF-8' : 'C.UTF-8',
  npm_config_update_notifier: 'false',
};

export interface SandboxOptions {
  sandbox: boolean;
  data: string;
}

/** Whether commands see the copy at the path of the user's folder, and other things where a mount puts them. */
export const mountsCopy = ({ sandbox }: SandboxOptions) => sandbox && process.platform === 'linux';

/** Where a command finds what is mounted. On macOS that is in a home folder of links, or where it really is. */
export function seenAt(copy: WorkingCopy, options: SandboxOptions, { at, from }: ExtraMount): string {
  const inHome = pathInside(homedir(), at);
  if (mountsCopy(options)) return at;
  return options.sandbox && inHome !== undefined ? join(copy.home, 'scratch', inHome) : from;
}

let sandboxWorks = false;

/** Why commands cannot be confined on this machine and what to do, or undefined if they can. */
export async function sandboxProblem(): Promise<string | undefined> {
  if (sandboxWorks) return undefined;
  const sandbox = SANDBOXES[process.platform];
  if (!sandbox) return `There is no sandbox for ${process.platform}. Use Linux or macOS, or ${NO_SANDBOX_ADVICE}.`;
  const env = { PATH: process.env.PATH ?? '' };
  const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS);
  const { code, stderr } = await runProcess({ argv: sandbox.probe, cwd: '/', env, signal });
  sandboxWorks = code === 0;
  if (sandboxWorks) return undefined;
  const why = code === 127 ? `${sandbox.probe[0]} is not installed` : stderr.trim() || 'it did not start';
  return `There is no working sandbox (${why}). ${sandbox.advice(stderr)}, or ${NO_SANDBOX_ADVICE}.`;
}

export const fitsInEnv = (value: string) => Buffer.byteLength(value) <= MAX_VARIABLE_BYTES && !value.includes('\0');

/** A value that no variable can hold goes in a file, which `<NAME>_FILE` names. */
function moveLongValuesToFiles(variables: Record<string, string>, folder: string) {
  const files: string[] = [];
  const entries = Object.entries(variables).map(([name, value]) => {
    if (fitsInEnv(value)) return [name, value];
    const file = join(folder, name);
    writeFileSync(file, value);
    files.push(file);
    return [`${name}_FILE`, file];
  });
  return { variables: Object.fromEntries(entries), files };
}

async function execWith(
  network: NetworkAccess,
  copy: WorkingCopy,
  command: Command,
  options: SandboxOptions,
  extras: Extras,
): Promise<CommandResult> {
  const problem = options.sandbox ? await sandboxProblem() : undefined;
  if (problem) throw new RefusedError(problem);
  const { policy } = command;
  const { rules } = copy.source;
  const data = realPath(options.data);
  const scratch = join(copy.home, 'scratch');
  for (const folder of [scratch, ...policy.write])
    if (!lstatIfExists(folder, '')) mkdirSync(folder, { recursive: true });
  // Where the copy is not mounted over the user's folder, Node has to find these above it.
  const [hoisted] = hoistedPackages(rules);
  if (hoisted && !lstatIfExists(copy.home, 'node_modules')) symlinkSync(hoisted, join(copy.home, 'node_modules'));

  const tools = findToolchains([rules.root, data]);
  const given = moveLongValuesToFiles(command.variables ?? {}, scratch);
  const sandbox = options.sandbox ? SANDBOXES[process.platform] : undefined;
  const entered = await sandbox?.enter({
    copy,
    policy,
    readable: [...tools.folders, ...given.files, ...network.readable],
    mounts: extras.mounts,
    ports: [network.port, command.port].filter((port) => port !== undefined),
    home: command.home,
    data,
    scratch,
  });
  const named = policy.env.flatMap((name) => (command.env[name] === undefined ? [] : [[name, command.env[name]]]));
  const env = {
    ...NON_INTERACTIVE_ENV,
    ...tools.variables,
    // The copy may lie inside the user's repository, which git must not take for its own.
    ...(entered?.variables ?? {
      HOME: command.home ?? homedir(),
      TMPDIR: tmpdir(),
      GIT_CEILING_DIRECTORIES: copy.home,
    }),
    ...extras.variables,
    ...Object.fromEntries(named),
    ...network.variables,
    ...given.variables,
  };
  // Through a shell, a missing program exits 127 as it does outside a sandbox.
  const prefix = entered ? [...entered.prefix, ...network.prefix, '/bin/sh', '-c', 'exec "$@"', 'sh'] : [];
  try {
    return await runProcess({
      ...command,
      argv: [...prefix, ...command.argv],
      cwd: copy.folder,
      env,
      memoryBytes: policy.memoryBytes,
    });
  } finally {
    await entered?.leave?.();
    await removePath(scratch, '');
  }
}

export async function execInCopy(
  copy: WorkingCopy,
  command: Command,
  options: SandboxOptions,
  extras: Extras,
): Promise<CommandResult> {
  const network = await openNetwork(command.policy, options.sandbox);
  return network.explain(await execWith(network, copy, command, options, extras).finally(network.close));
}
