/** Built-in tools over the task itself: its blackboard, record and memory, and the three that the supervisor serves. */
import { z } from 'zod';
import { Dispatch } from '../../../protocol/answers.ts';
import { BOUNDS } from '../../../protocol/bounds.ts';
import { succeeded } from '../../../protocol/steps.ts';
import { byteLength } from '../../../protocol/text.ts';
import { defineBuiltIn } from './tool.ts';

const RECALL_LIMIT = 5;

const BlackboardKey = z.string().min(1).max(BOUNDS.idBytes);

export const readBlackboard = defineBuiltIn({
  description:
    "Reads an entry of the task's blackboard, where roles leave notes for each other. Without a key, lists the keys. " +
    'Use it to see what others found, and before replacing an entry. Not for files or for earlier tasks.',
  parameters: z.object({
    key: BlackboardKey.optional(),
    private: z.boolean().optional().describe("Read your role's own entries instead of the shared ones"),
  }),
  effect: 'read',
  run: async (args, { task }) => succeeded(await task.readBlackboard(args.key, args.private ?? false)),
});

export const writeBlackboard = defineBuiltIn({
  description:
    "Stores a JSON value on the task's blackboard. Use it for a finding that another role or a later round needs, " +
    'not for your final answer. If someone else changed the key since you read it, the write reports a conflict: ' +
    'read it again, then write again.',
  parameters: z.object({
    key: BlackboardKey,
    value: z
      .unknown()
      .refine((value) => value !== undefined, 'is required')
      .refine(
        (value) => byteLength(JSON.stringify(value) ?? '') <= BOUNDS.blackboardValueBytes,
        `must be at most ${BOUNDS.blackboardValueBytes} bytes as JSON`,
      ),
    append: z.boolean().optional().describe('Add the value to the list under this key. This never conflicts'),
    private: z.boolean().optional().describe('Only your role can read it'),
  }),
  effect: 'idempotent',
});

export const queryState = defineBuiltIn({
  description:
    'Tells where the task stands now: its state, round, answers and verdicts. Use it when your brief lacks something ' +
    'that you need for a decision. Not for waiting: asking again does not move the task on.',
  parameters: z.object({}),
  effect: 'read',
  run: async (_args, { task }) => succeeded(await task.state()),
});

export const recall = defineBuiltIn({
  description:
    'Searches long-term memory by meaning, for facts, procedures and lessons from earlier tasks. Use it when a problem ' +
    "may have come up before. Not for this task's own files or steps. A memory can be out of date.",
  parameters: z.object({ query: z.string().min(1).describe('What you want to know, as a sentence') }),
  effect: 'read',
  run: async ({ query }, { task }) => succeeded(await task.recall(query, RECALL_LIMIT)),
});

export const queryTrace = defineBuiltIn({
  description:
    "Finds messages in this task's record. Use it to see exactly what a role did or what a tool returned. " +
    'Not for an overview: summarize_log gives that.',
  parameters: z.object({
    assignment_id: z.string().optional(),
    role: z.string().optional(),
    type: z.string().optional().describe('Such as action, observation, result or reflection'),
    text: z.string().optional().describe('Only messages that contain this text'),
    limit: z.int().min(1).max(100).default(20),
  }),
  effect: 'read',
  run: async (filter, { task }) => succeeded(await task.trace(filter)),
});

export const summarizeLog = defineBuiltIn({
  description:
    "Gives this task's record in brief. Use it first, to find where things went wrong. " +
    'Not for exact arguments or results: query_trace gives those.',
  parameters: z.object({}),
  effect: 'read',
  run: async (_args, { task }) => succeeded(await task.digest()),
});

export const askHuman = defineBuiltIn({
  description:
    'Asks a person and waits for the answer, which may take hours. Use it for a decision or a fact that only they have. ' +
    'Not for what your other tools can find out, nor to report progress.',
  parameters: z.object({ question: z.string().min(1).describe('Complete in itself: they have not seen your work') }),
  effect: 'idempotent',
});

export const dispatch = defineBuiltIn({
  description:
    'Gives the next piece of work to a role, and ends your turn. Use it for each move; several calls in one reply ' +
    'run in parallel. Not for a role outside the moves that you were offered.',
  parameters: Dispatch,
  effect: 'idempotent',
});
