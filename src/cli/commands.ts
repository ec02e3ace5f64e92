/** Every command, under its heading in `--help`. */
import type { Declaration, Flag } from './declaration.ts';

const NO_SANDBOX: Flag = ['--no-sandbox', 'run commands and checks unconfined'];
const ID_FLAG: Flag = ['--id <id>', "the task's id; an existing task is carried on"];
const BY: Flag = ['--by <who>', 'the name on record (default: your user name)'];
const BREAK_FLAG: Flag = [
  '--break <point>',
  'stop at step, reflection, tool:NAME, role:NAME or state:NAME; may be repeated',
  { repeats: true },
];

const MOCK_FLAG: Flag = ['--mock <file>', 'JSON: by tool, the result that stands in for every call to it'];
const APPLY_FLAG: Flag = ['--apply', 'bring the changed files into the workspace if the task succeeds'];

const BRANCH_FLAGS: Flag[] = [
  ['--branch <name>', "commit the changes to this new branch; after a final /, the task's id is added"],
  ['--pr', 'also push the branch, and open a pull request with gh'],
];
const ATTACH_FLAG: Flag = [
  '--attach <file>',
  'an image, a PDF or a text file for the roles; may be repeated',
  { repeats: true },
];
const FROM_TASK_FLAG: Flag = ['--from-task <id>', "start from that task's files, knowing its goal and answer"];

const TASK_FLAGS: Flag[] = [
  ['--input <json>', 'data for the roles, beside the goal'],
  ATTACH_FLAG,
  ID_FLAG,
  ['--thread <key>', "run after the thread's earlier tasks, and see their goals and outputs"],
  ['--label <key=value>', 'to find the task by; may be repeated', { repeats: true }],
  ['--context <json>', 'data for tools and function roles, which no model sees'],
  ['--priority <level>', 'high, normal or low'],
  ['--memory-scope <name>', "keep its memories apart, under the loop's scope"],
  ['--max-cost <amount>', "lower the loop's limit for this task"],
  ['--max-tokens <n>', "lower the loop's limit for this task"],
  FROM_TASK_FLAG,
  BREAK_FLAG,
  MOCK_FLAG,
  APPLY_FLAG,
  ...BRANCH_FLAGS,
];

const SERVE_FLAGS: Flag[] = [
  ['--concurrency <n>', 'how many assignments of each role run at once'],
  ['--drain <duration>', 'how long SIGTERM waits for work in hand (default: 30s)'],
  NO_SANDBOX,
];

const SCOPE: Flag = ['--scope <name>', "whose memory: a loop's scope, or shared (the default), which every loop reads"];
const EMBEDDER: Flag = ['--model <name>', 'the embedding model: a hub name or a folder'];
const LIMIT: Flag = ['--limit <n>', 'at most this many'];

const LIST_FLAGS: Flag[] = [
  ['--status <status>', 'queued, running, waiting, succeeded, incomplete, failed or cancelled'],
  ['--since <duration>', 'only those created this recently, such as 1d'],
  ['--label <key=value>', 'only those with this label; may be repeated', { repeats: true }],
  ['--thread <key>', "only this thread's"],
  ['--loop <name>', "only this loop's"],
  ['--search <text>', 'only those whose goal or answer holds this'],
  LIMIT,
];

const control = () => import('./commands/control.ts');
const debug = () => import('./commands/debug.ts');
const files = () => import('./commands/files.ts');
const memory = () => import('./commands/memory.ts');

export const COMMANDS: Record<string, Declaration[]> = {
  Start: [
    {
      usage: 'demo',
      summary: 'run the bundled example: four roles refactor unsafe SQL',
      flags: [ID_FLAG, NO_SANDBOX],
      load: async () => (await import('./commands/run.ts')).demo,
    },
    {
      usage: 'init [template]',
      summary: 'start a project in this folder',
      flags: [['--list', 'list the templates']],
      load: async () => (await import('./commands/init.ts')).initProject,
    },
    {
      usage: 'check <file>',
      summary: 'validate a loop file, print its statechart and say what is missing',
      flags: [['--probe', 'make two small calls to each model, and say which mode works']],
      load: async () => (await import('./commands/check.ts')).checkFile,
    },
    {
      usage: 'login <file> <server>',
      summary: "sign in to one of a loop's MCP servers, in the browser",
      load: async () => (await import('./commands/login.ts')).signIn,
    },
  ],
  Run: [
    {
      usage: 'code [goal]',
      summary: 'work on this git repository until its tests pass, and commit to a new branch',
      flags: [
        ['--check <command>', 'must pass, in place of the commands that are found; may be repeated', { repeats: true }],
        ['--agent <name>', 'a coding agent to do the work: claude, codex, opencode or qwen'],
        ['--attempts <n>', 'tries side by side, under the one budget; the first to pass wins'],
        ['--max-tokens <n>', "the task's budget (default: 5000000)"],
        ['--max-cost <amount>', "the task's budget in money; LOOP_PRICE gives the model's price"],
        ...BRANCH_FLAGS,
        FROM_TASK_FLAG,
        ATTACH_FLAG,
        ID_FLAG,
        NO_SANDBOX,
      ],
      load: async () => (await import('./commands/code.ts')).code,
    },
    {
      usage: 'run <file> [goal]',
      summary: 'host the roles here and run one task',
      flags: [...TASK_FLAGS, NO_SANDBOX],
      load: async () => (await import('./commands/run.ts')).run,
    },
    {
      usage: 'serve <file>',
      summary: "host roles for all of a loop's tasks",
      flags: [
        ['--role <names>', 'only these, with commas between them; supervisor is one', { repeats: true }],
        ['--http <address>', '[HOST:]PORT for the HTTP API, health, metrics and MCP; see LOOP_HTTP_TOKEN'],
        ...SERVE_FLAGS,
      ],
      load: async () => (await import('./commands/serve.ts')).serve,
    },
    {
      usage: 'mcp <file>',
      summary: 'serve a loop as an MCP tool, on standard input and output',
      flags: SERVE_FLAGS,
      load: async () => (await import('./commands/serve.ts')).mcp,
    },
    {
      usage: 'up <file>',
      summary: 'start nats-server, a process per role and the web page, and restart what dies',
      flags: [
        ['--nats-port <port>', 'where the nats-server that it starts listens (default: 4222)'],
        ['--ui-port <port>', 'where the web page listens (default: 4747)'],
        ...SERVE_FLAGS,
      ],
      load: async () => (await import('./commands/up.ts')).up,
    },
    {
      usage: 'submit <file> [goal]',
      summary: 'queue work for whoever serves the loop',
      flags: [
        ['--batch <file>', 'one task a line: {"goal", "input"?, "id"?, "options"?}; - is standard input'],
        ['--wait', 'wait for the outcome'],
        ...TASK_FLAGS,
      ],
      load: async () => (await import('./commands/submit.ts')).submit,
    },
  ],
  Look: [
    {
      usage: 'list',
      summary: 'list tasks, newest first',
      flags: LIST_FLAGS,
      load: async () => (await import('./commands/list.ts')).list,
    },
    {
      usage: 'show <id>',
      summary: "a task's outcome, its cost, and what it waits for",
      flags: [
        ['--cost', 'only the cost report'],
        ['--at <message>', "the actor's state, the blackboard and the exact model request at this message"],
      ],
      load: async () => (await import('./commands/show.ts')).show,
    },
    {
      usage: 'tail [id]',
      summary: "a task's messages from its start, or all tasks' from now",
      flags: [
        ['--role <name>', 'only messages from or to this role'],
        ['--type <type>', 'only messages of this type, such as observation'],
        ['--no-follow', 'stop at the last message stored'],
      ],
      load: async () => (await import('./commands/tail.ts')).tail,
    },
    { usage: 'diff <id>', summary: "a task's changes, as a patch", load: async () => (await files()).diff },
    {
      usage: 'verify <file> <id>',
      summary: "run the loop's checks again on a clean copy of a task's result, with no model",
      flags: [NO_SANDBOX],
      load: async () => (await files()).verify,
    },
    {
      usage: 'ui [file]',
      summary: 'serve the web page; with the loop file it can also fork and run tasks',
      flags: [
        ['--port <port>', 'where it listens; 0 is any free port (default: 4747, if that is free)'],
        ['--host <address>', 'the address to listen on; any but loopback needs a token (default: 127.0.0.1)'],
        ['--token <token>', 'the secret that visitors need (default: LOOP_UI_TOKEN)'],
        NO_SANDBOX,
      ],
      load: async () => (await import('./commands/ui.ts')).ui,
    },
    {
      usage: 'status',
      summary: 'the workers and queues; exits 1 if mail waits for a role that nobody serves',
      flags: [['--loop <name>', "only this loop's"]],
      load: async () => (await import('./commands/status.ts')).status,
    },
    {
      usage: 'dead',
      summary: 'list the messages that could not be read or used',
      flags: [['--resend [id]', 'put them back in their mailboxes, or only the one with this id']],
      load: async () => (await import('./commands/dead.ts')).dead,
    },
  ],
  Steer: [
    {
      usage: 'answer <id>',
      summary: 'decide an open question',
      flags: [
        ['--question <qid>', 'which one, if several are open'],
        ['--approve', 'say yes'],
        ['--args <json>', "with --approve: run the call with these arguments in place of the model's"],
        ['--reject', 'say no'],
        ['--text <text>', 'the answer, or a remark beside --approve or --reject'],
        BY,
      ],
      load: async () => (await control()).answer,
    },
    {
      usage: 'signal <id> <name>',
      summary: "end a task's wait of that name, now or when it gets there",
      flags: [
        ['--input <json>', 'what later roles are told'],
        ['--key <key>', 'of the signals with one name and key, only the first counts'],
        BY,
      ],
      load: async () => (await control()).signal,
    },
    {
      usage: 'feedback <id> <text>',
      summary: 'tell the supervisor that something is wrong',
      flags: [BY],
      load: async () => (await control()).feedback,
    },
    {
      usage: 'step <id>',
      summary: 'let a task at a breakpoint take one step',
      load: async () => (await control()).step,
    },
    {
      usage: 'continue <id>',
      summary: 'let a task at a breakpoint go on',
      load: async () => (await control()).continueTask,
    },
    {
      usage: 'retry <id>',
      summary: 'carry a failed task on from the step that failed',
      flags: [BY],
      load: async () => (await control()).retry,
    },
    { usage: 'cancel <id>', summary: 'stop a task for good', flags: [BY], load: async () => (await control()).cancel },
    {
      usage: 'apply <id>',
      summary: "bring a task's changes into the workspace: three-way, all or nothing",
      flags: [['--to <dir>', 'into this folder instead'], ...BRANCH_FLAGS],
      load: async () => (await files()).apply,
    },
  ],
  Debug: [
    {
      usage: 'replay <file> [id]',
      summary: 'run a record again for free, and name the first thing that FILE would do differently',
      flags: [['--from <export>', 'replay this file, offline, in place of a stored task']],
      load: async () => (await debug()).replay,
    },
    {
      usage: 'fork <file> <original>',
      summary: "run a new task that shares another's past up to a message",
      flags: [
        ['--at <message>', 'the last message that they share (required)'],
        ['--result <json>', 'replaces the data of the observation there'],
        ['--id <id>', "the new task's id"],
        BREAK_FLAG,
        MOCK_FLAG,
        APPLY_FLAG,
        NO_SANDBOX,
      ],
      load: async () => (await debug()).fork,
    },
    {
      usage: 'compare <a> <b>',
      summary: 'where two tasks part, and their outcomes and costs',
      load: async () => (await debug()).compare,
    },
    {
      usage: 'export [id]',
      summary: "print a task's whole record, or finished assignments for fine-tuning",
      flags: [
        [
          '--format <format>',
          'record (the default), or chat: a conversation a line, of one task or of those that list gives',
        ],
        ...LIST_FLAGS,
        ['--role <name>', "only this role's assignments"],
        ['--accepted', 'only from tasks that succeeded, and no work that a validator rejected'],
      ],
      load: async () => (await import('./commands/export.ts')).exportTasks,
    },
  ],
  Measure: [
    {
      usage: 'stats',
      summary: 'success, cost and time by loop and definition; tools, reflections, feedback',
      flags: [
        ['--since <duration>', 'only tasks created this recently, such as 7d'],
        ['--loop <name>', "only this loop's tasks"],
      ],
      load: async () => (await import('./commands/stats.ts')).stats,
    },
    {
      usage: 'eval <file> <cases>',
      summary: 'run a file of cases with expectations, and exit 1 on a regression',
      flags: [
        ['--baseline <file>', 'compare with these saved results; without it, any failure exits 1'],
        ['--save <file>', 'keep the results as a baseline'],
        ['--concurrency <n>', 'how many cases run at once (default: 4)'],
        NO_SANDBOX,
      ],
      load: async () => (await import('./commands/eval.ts')).evaluate,
    },
  ],
  Keep: [
    {
      usage: 'memory',
      summary: 'add, import, search, list and forget long-term memories',
      commands: [
        {
          usage: 'add [text]',
          summary: 'remember a text, or a document',
          flags: [
            ['--file <path>', 'a text, Markdown or PDF file, in chunks; may be repeated', { repeats: true }],
            SCOPE,
            EMBEDDER,
          ],
          load: async () => (await memory()).add,
        },
        {
          usage: 'import <file>',
          summary: 'remember each line: {"text", "kind"?, "source"?, "confidence"?}',
          flags: [SCOPE, EMBEDDER],
          load: async () => (await memory()).importFile,
        },
        {
          usage: 'search <query>',
          summary: 'find entries by meaning and by keyword',
          flags: [SCOPE, LIMIT, EMBEDDER],
          load: async () => (await memory()).search,
        },
        { usage: 'list', summary: 'list entries', flags: [SCOPE, LIMIT], load: async () => (await memory()).list },
        {
          usage: 'forget <id>',
          summary: 'delete an entry, everywhere',
          flags: [SCOPE],
          load: async () => (await memory()).forget,
        },
      ],
    },
    {
      usage: 'prune',
      summary: 'delete tasks that ended long ago',
      flags: [['--older-than <duration>', 'such as 30d (required)']],
      load: async () => (await import('./commands/prune.ts')).prune,
    },
    {
      usage: 'erase [id]',
      summary: 'cancel tasks, and remove their text, files and memories for good',
      flags: [
        ['--thread <key>', "all of this thread's tasks"],
        ['--label <key=value>', 'all tasks with this label; may be repeated', { repeats: true }],
        ['--loop <name>', "only this loop's"],
      ],
      load: async () => (await import('./commands/erase.ts')).erase,
    },
    {
      usage: 'compact',
      summary: 'take what was erased, pruned or forgotten off the disk',
      load: async () => (await import('./commands/erase.ts')).compact,
    },
  ],
};
