/** Finds a role's agent on this machine, with the folders that the sandbox must show for it to run. */
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { isObject, parseJson } from '../../../protocol/json.ts';
import { AGENT_PRESETS, type AgentPreset } from '../../config/agent-presets.ts';
import type { LocalRole } from '../../config/loop.ts';
import { realPath } from '../workspace/paths.ts';

export type AgentConfig = NonNullable<LocalRole['agent']>;

const isFile = (path: string) => isAbsolute(path) && existsSync(path) && statSync(path).isFile();

const onPath = (program: string): string | undefined =>
  (program.includes('/') ? [program] : (process.env.PATH ?? '').split(':').map((bin) => join(bin, program))).find(
    isFile,
  );

/** A program in a package needs the packages beside its own. */
const installationOf = (file: string) => /^.*?\/node_modules(?=\/)/.exec(file)?.[0] ?? file;

/** The version that runs a script in the sandbox. */
function nodeVersion(): number {
  const node = onPath('node');
  const isOurs = !node || realPath(node) === realPath(process.execPath);
  return Number.parseInt(
    (isOurs ? process.version : execFileSync(node, ['--version'], { encoding: 'utf8' })).slice(1),
    10,
  );
}

/** The least major version of Node that the program's package declares. */
function nodeNeededBy(path: string): number {
  const folder = dirname(path);
  const file = join(folder, 'package.json');
  if (!existsSync(file)) return folder === path ? 0 : nodeNeededBy(folder);
  const manifest = parseJson(readFileSync(file, 'utf8'));
  const range = isObject(manifest) && isObject(manifest.engines) && manifest.engines.node;
  return Number(/\d+/.exec(String(range))?.[0] ?? 0);
}

function whyPresetCannotRun(name: string, preset: AgentPreset): string | undefined {
  const program = onPath(preset.command[0]);
  const needed = program ? nodeNeededBy(realPath(program)) : (preset.node ?? 0);
  const install = `npm install -g ${preset.package}`;
  const version = needed > 0 ? nodeVersion() : 0;
  const upgrade =
    version < needed &&
    `needs Node ${needed} or later, and this is Node ${version}. Upgrade Node, then run: ${install}`;
  if (program) return upgrade ? `The agent "${name}" ${upgrade}` : undefined;
  return `The agent "${name}" is not installed: there is no ${preset.command[0]} on PATH. ${upgrade ? `It ${upgrade}` : `Run: ${install}`}`;
}

/** Why the agent cannot be started here, and what to do about it. */
export function whyAgentCannotRun(agent: AgentConfig): string | undefined {
  if (typeof agent === 'string') return whyPresetCannotRun(agent, AGENT_PRESETS[agent]);
  const [program = ''] = agent.command;
  // A relative path may be one of the task's files.
  if (onPath(program) || (program.includes('/') && !isAbsolute(program))) return undefined;
  return `The agent's program "${program}" was not found. Install it, or give its whole path in agent.command.`;
}

/** A relative path is one of the task's files. Failing that, it may name a file from the loop file's folder. */
export function resolveFiles(command: string[], taskFolder: string, loopFolder: string): string[] {
  return command.map((word, index) => {
    const isPath = index > 0 || word.includes('/');
    const file = resolve(loopFolder, word);
    return isPath && isFile(file) && !existsSync(resolve(taskFolder, word)) ? file : word;
  });
}

/** The command with its program found, and the files that it names. */
export function locateCommand([program = '', ...args]: string[]): { argv: string[]; readable: string[] } {
  const argv = [onPath(program) ?? program, ...args];
  const named = argv.filter(isFile).flatMap((file) => [file, realPath(file)].map(installationOf));
  return { argv, readable: [...new Set(named)] };
}
