/** A role, as a loop file declares it. */
import { z } from 'zod';
import { JsonSchema } from './json-schema.ts';
import { Argv, DurationText, Name, Sandbox, Text } from './loop-file-values.ts';
import { ROLE_KINDS } from './role-kinds.ts';

const ReporterName = z.enum(['node', 'pytest', 'go', 'cargo', 'maven', 'gradle']);
export type ReporterName = z.infer<typeof ReporterName>;

const FileGuard = z.strictObject({
  files: z
    .array(Text)
    .optional()
    .describe('Globs of more files that are tests, or configure their run. ! makes an exception'),
  on_change: z
    .enum(['ask', 'fail', 'allow'])
    .optional()
    .describe('When the work passes only with its own changes to those: ask a person (the default), fail, or allow'),
});

const Check = z.strictObject({
  name: Name.optional().describe('Its name in verdicts. Default: the command'),
  run: Text.describe('A shell command that must exit 0'),
  timeout: DurationText.optional().describe('How long it may run'),
  hidden: Text.optional().describe('A folder that is laid over the files for this check alone. No role can read it'),
  reporters: z
    .array(ReporterName)
    .optional()
    .describe('Test runners to get a report from, in place of writing to LOOP_REPORT'),
});

export const Sample = z.strictObject({
  input: z.unknown().optional().describe('What the role was given'),
  output: z.unknown().optional().describe('The answer'),
  why: Text.optional().describe('What makes it good or bad'),
  good: z.unknown().optional().describe('An answer to imitate. Beside `output`: true or false'),
  bad: z.unknown().optional().describe('An answer to avoid. Beside `output`: true or false'),
});
export type Sample = z.infer<typeof Sample>;

const Examples = z.union([
  z.array(z.union([Text, Sample])),
  z.strictObject({
    good: z.array(z.unknown()).optional().describe('Answers to imitate'),
    bad: z.array(z.unknown()).optional().describe('Answers to avoid'),
  }),
]);

export const AgentName = z.enum(['claude', 'codex', 'opencode', 'qwen']);
export type AgentName = z.infer<typeof AgentName>;

const AgentCommand = z.strictObject({
  command: Argv.describe('A program that speaks the Agent Client Protocol on its standard streams'),
  env: z.record(z.string(), z.string()).optional().describe('Variables to set for it'),
});

export const FileRole = z.strictObject({
  name: Name.describe('Unique in the loop, in any script'),
  description: Text.optional().describe('What it is for. An orchestrator chooses by this'),
  kind: z.enum(ROLE_KINDS).optional().describe('Default: the name if it is one of these, else executor'),
  model: Name.optional().describe('large, medium, small or an alias from `models`'),
  prompt: Text.optional().describe('Its instructions'),
  prompt_file: Text.optional().describe('A file that holds its instructions'),
  tools: z.array(Text).default([]).describe("Built-in tools, modules' tools, <server>.<tool> or <server>.*"),
  examples: Examples.optional().describe('Good and bad answers, shown to its model'),
  output: JsonSchema.optional().describe('JSON Schema of its answer. Without it the answer is text'),
  handoff: z.array(Name).optional().describe('Roles it may hand its assignment to'),
  checks: z
    .array(z.union([Text, Check]))
    .optional()
    .describe('Validator: shell commands that must exit 0. Default: test and lint, if it lists run_test or lint'),
  guard: z
    .union([z.boolean(), FileGuard])
    .optional()
    .describe('Validator: holds the work to the tests as they were at the start'),
  checklist: z.array(Text).optional().describe('Validator: items for its model to judge once the checks pass'),
  spawn: z.array(Name).optional().describe('Orchestrator: the roles from which it may define new ones'),
  command: Argv.optional().describe('In place of `model`: a program that gets the brief on standard input'),
  agent: z
    .union([AgentName, AgentCommand])
    .optional()
    .describe('A coding agent that serves the role, and reaches `model` through a gateway'),
  loop_file: Text.optional().describe('In place of `model`: another loop file, which is run as a child task'),
  external: z.boolean().optional().describe('In place of `model`: served over NATS by a program in any language'),
  sandbox: Sandbox.optional().describe("Replaces these keys of the loop's sandbox for this role"),
});
export type FileRole = z.infer<typeof FileRole>;
