/** `run_test`, `lint` and `run_command`: shell commands in the sandbox. */
import { z } from 'zod';
import { failed, succeeded, type ToolResult } from '../../../../protocol/steps.ts';
import { reachesOutside } from '../../../config/loop.ts';
import { fitsInEnv } from '../../workspace/sandbox.ts';
import { runShell } from '../../workspace/shell.ts';
import { type CallContext, defineBuiltIn } from '../tool.ts';

async function runInSandbox(line: string, subject: string, context: CallContext): Promise<ToolResult> {
  const command = { policy: context.role.sandbox, env: context.loop.env, signal: context.signal };
  const { code, output, failure } = await runShell(await context.files(), line, command);
  const data = { exit_code: code, output };
  return failure ? failed(`${subject} ${failure}`, data) : succeeded(data);
}

function projectCommandTool(key: 'test' | 'lint', description: string) {
  return defineBuiltIn({
    description,
    parameters: z.object({}),
    effect: 'read',
    run: (_args, context) => runInSandbox(context.loop.commands[key], `\`${context.loop.commands[key]}\``, context),
  });
}

export const runTest = projectCommandTool(
  'test',
  "Runs the project's tests on the files as they are now, and gives the exit code and output. Use it after a change, " +
    'and before you say that work is done. Do not run it again with nothing changed, or to make files: what it writes is thrown away.',
);

export const lint = projectCommandTool(
  'lint',
  "Runs the project's linter, and gives the exit code and output. Use it to find faults of style and static errors. " +
    'Do not use it to check behaviour (use run_test), or to fix files: what it writes is thrown away.',
);

export const runCommand = defineBuiltIn({
  description:
    "Runs a shell command in the project's root, and gives the exit code and output. Use it for what no other tool does, " +
    'such as running a script or moving files. Its changes to files are kept, except ignored files and empty folders, so build and ' +
    'use a build in one command. Do not use it to start a server for later, for anything interactive, or to reach the network unless told that you can.',
  parameters: z.object({
    command: z
      .string()
      .min(1)
      .refine(fitsInEnv, 'is too long for a command, or holds a zero byte')
      .describe('A line for /bin/sh'),
  }),
  // Confined to the task's files, all that a crashed command did is rolled back.
  effect: ({ sandbox }) => (reachesOutside(sandbox) ? 'external' : 'idempotent'),
  run: ({ command }, context) => runInSandbox(command, 'The command', context),
});
