/** What a release promises. A name may be added to these lists, but never changed or taken out. */
import { readFileSync } from 'node:fs';
import { inspect } from 'node:util';
import { expect, it, onTestFinished, vi } from 'vitest';
import { COMMANDS } from '../../../src/cli/commands.ts';
import { COMMON } from '../../../src/cli/declaration.ts';
import * as library from '../../../src/index.ts';
import { Header, MESSAGES } from '../../../src/protocol/envelope.ts';
import { Outcome } from '../../../src/protocol/outcome.ts';
import { JournalRecord } from '../../../src/protocol/record.ts';
import { BUILT_IN_TOOLS } from '../../../src/protocol/tool-names.ts';
import * as testing from '../../../src/testing/index.ts';
import { tempFolder } from '../../support/runtime.js';

const words = (text) => text.match(/\S+/g).sort();
const keysOf = (object) => Object.keys(object).sort();
const declarations = (path) => readFileSync(new URL(`../../../dist/${path}.d.ts`, import.meta.url), 'utf8');

it('exports these values and types', () => {
  expect(keysOf(library)).toEqual(
    words(`RefusedError UsageError check compact defineLoop defineRole defineTool init listTemplates loadLoop login openRuntime replay
      serveHttp serveMcp startNatsServer`),
  );
  expect(keysOf(testing)).toEqual(words('callTool callTools finalAnswer scriptedModel'));
  const listed = declarations('index')
    .match(/(?<=\{)[^}]*/g)
    .join(' ')
    .match(/\w+/g);
  expect(listed.filter((name) => name !== 'type' && !(name in library)).sort()).toEqual(
    words(`AnswerOptions AssistantMessage Attachment AttachmentSource
      BatchOptions BranchOptions ChatExample ChatExportOptions ChatRequest CheckOptions CheckReport CodeLoop CodeOptions Comparison CostReport
      NatsServer NatsServerOptions DeadLetter Divergence Envelope EvalCase EvalOptions
      EvalReport ForkOptions Inspection ListOptions LoginOptions Loop LoopInput Memory ModelFunction Outcome Question Replay Resent
      RoleInput RunOptions Runtime RuntimeOptions ServeOptions Service Stats StatsOptions Status StreamedText TailOptions
      SignalOptions Erased EraseOptions HttpOptions HttpService ServiceStatus Priority TaskLimits TypedLoop TypedOutcome TaskExport TaskOptions Tool ToolContext Usage Verdict Verification`),
  );
});

it('gives a runtime these methods', async () => {
  const runtime = await library.openRuntime({ data: tempFolder(), env: {} });
  onTestFinished(() => runtime.close());
  expect(keysOf(runtime)).toEqual(
    words(`answer apply attachment branch cancel close codeLoop compare continue cost dead diff erase eval export exportChat feedback fork isServed list memory prune
      replay resend retry run serve show signal stats status step submit submitBatch tail verify wait`),
  );
  expect(keysOf(runtime.memory)).toEqual(words('add addFile forget import list search'));
});

it('shows these fields of a loop, in its type and when it is printed, and so no key', () => {
  vi.stubEnv('OPENAI_API_KEY', 'sk-never-to-be-printed');
  onTestFinished(vi.unstubAllEnvs);
  const loop = library.defineLoop({ roles: [{ name: 'writer', model: 'large' }] });
  for (const printed of [inspect(loop, { depth: null }), JSON.stringify(loop)]) {
    expect(printed).toContain(loop.definition.hash);
    expect(printed).not.toContain('sk-never-to-be-printed');
  }
  const bodies = declarations('runtime/config/loop')
    .match(/^export interface Loop \{.*?^\}/gms)
    .join('\n');
  expect(bodies.match(/\w+(?=\??: )/g).sort()).toEqual(words('definition file task warnings'));
});

it('has these commands and flags', () => {
  const syntaxOf = (flags) => flags.map(([syntax]) => syntax);
  const linesOf = ({ usage, flags = [], commands }) =>
    commands?.flatMap(linesOf).map((line) => `${usage} ${line}`) ?? [[usage, ...syntaxOf(flags)].join(' ')];
  expect(syntaxOf(COMMON)).toEqual(['--data <dir>', '--nats <url>', '--json', '--log-level <level>']);
  expect(Object.values(COMMANDS).flat().flatMap(linesOf).sort()).toEqual([
    'answer <id> --question <qid> --approve --args <json> --reject --text <text> --by <who>',
    'apply <id> --to <dir> --branch <name> --pr',
    'cancel <id> --by <who>',
    'check <file> --probe',
    'code [goal] --check <command> --agent <name> --attempts <n> --max-tokens <n> --max-cost <amount> --branch <name> --pr --from-task <id> --attach <file> --id <id> --no-sandbox',
    'compact',
    'compare <a> <b>',
    'continue <id>',
    'dead --resend [id]',
    'demo --id <id> --no-sandbox',
    'diff <id>',
    'erase [id] --thread <key> --label <key=value> --loop <name>',
    'eval <file> <cases> --baseline <file> --save <file> --concurrency <n> --no-sandbox',
    'export [id] --format <format> --status <status> --since <duration> --label <key=value> --thread <key> --loop <name> --search <text> --limit <n> --role <name> --accepted',
    'feedback <id> <text> --by <who>',
    'fork <file> <original> --at <message> --result <json> --id <id> --break <point> --mock <file> --apply --no-sandbox',
    'init [template] --list',
    'list --status <status> --since <duration> --label <key=value> --thread <key> --loop <name> --search <text> --limit <n>',
    'login <file> <server>',
    'mcp <file> --concurrency <n> --drain <duration> --no-sandbox',
    'memory add [text] --file <path> --scope <name> --model <name>',
    'memory forget <id> --scope <name>',
    'memory import <file> --scope <name> --model <name>',
    'memory list --scope <name> --limit <n>',
    'memory search <query> --scope <name> --limit <n> --model <name>',
    'prune --older-than <duration>',
    'replay <file> [id] --from <export>',
    'retry <id> --by <who>',
    'run <file> [goal] --input <json> --attach <file> --id <id> --thread <key> --label <key=value> --context <json> --priority <level> --memory-scope <name> --max-cost <amount> --max-tokens <n> --from-task <id> --break <point> --mock <file> --apply --branch <name> --pr --no-sandbox',
    'serve <file> --role <names> --http <address> --concurrency <n> --drain <duration> --no-sandbox',
    'show <id> --cost --at <message>',
    'signal <id> <name> --input <json> --key <key> --by <who>',
    'stats --since <duration> --loop <name>',
    'status --loop <name>',
    'step <id>',
    'submit <file> [goal] --batch <file> --wait --input <json> --attach <file> --id <id> --thread <key> --label <key=value> --context <json> --priority <level> --memory-scope <name> --max-cost <amount> --max-tokens <n> --from-task <id> --break <point> --mock <file> --apply --branch <name> --pr',
    'tail [id] --role <name> --type <type> --no-follow',
    'ui [file] --port <port> --host <address> --token <token> --no-sandbox',
    'up <file> --nats-port <port> --ui-port <port> --concurrency <n> --drain <duration> --no-sandbox',
    'verify <file> <id> --no-sandbox',
  ]);
});

it('reads these keys of a loop file, and has these built-in tools', () => {
  const pathsIn = (schema, above) =>
    Object.entries(schema.properties ?? {}).flatMap(([key, value]) => [
      above + key,
      ...inside(value, `${above}${key}.`),
    ]);
  const inside = (schema, above) => [
    ...pathsIn(schema, above),
    ...[schema.items, schema.additionalProperties, schema.anyOf]
      .flat()
      .filter((inner) => typeof inner === 'object')
      .flatMap((inner) => inside(inner, above)),
  ];
  const schema = JSON.parse(readFileSync(new URL('../../../loop.schema.json', import.meta.url), 'utf8'));
  expect([...new Set(inside(schema, ''))].sort()).toEqual(
    words(`approvals approvals.allow approvals.notify approvals.require approvals.timeout commands commands.lint
      commands.test fetch fetch.allow limits limits.lease limits.max_cost limits.max_depth limits.max_outage
      limits.max_reflections limits.max_retries limits.max_steps limits.max_task_steps limits.max_tokens limits.role_timeout
      limits.task_timeout limits.tool_timeout loop loop.exit_condition loop.initial loop.max_rounds loop.stages
      loop.stages.concurrency loop.stages.for_each loop.stages.on_error loop.stages.role loop.states loop.states.ask
      loop.states.concurrency loop.states.for_each loop.states.next loop.states.next.fail loop.states.next.pass
      loop.states.on_error loop.states.role loop.states.roles loop.type mcp mcp.args mcp.command mcp.cwd mcp.disabled
      mcp.env mcp.headers mcp.oauth mcp.oauth.client_id mcp.oauth.client_secret mcp.oauth.grant mcp.oauth.issuer
      mcp.oauth.port mcp.oauth.scope mcp.type mcp.url mcpServers mcpServers.args mcpServers.command mcpServers.cwd
      mcpServers.disabled mcpServers.env mcpServers.headers mcpServers.oauth mcpServers.oauth.client_id
      mcpServers.oauth.client_secret mcpServers.oauth.grant mcpServers.oauth.issuer mcpServers.oauth.port
      mcpServers.oauth.scope mcpServers.type mcpServers.url memory memory.model memory.scope models models.api
      models.api_key_env models.base_url models.context_tokens models.escalate_to models.fallback models.images
      models.max_concurrency models.mode models.model models.params models.price models.price.cache_write
      models.price.cached_input models.price.input models.price.output models.rate models.rate.requests models.rate.tokens models.provider models.stream models.timeout
      input output modules name roles roles.agent roles.agent.command roles.agent.env roles.checklist
      roles.checks roles.checks.name roles.checks.run roles.checks.timeout roles.checks.hidden roles.checks.reporters roles.guard roles.guard.files roles.guard.on_change loop.attempts roles.command roles.description
      roles.examples roles.examples.bad roles.examples.good roles.examples.input roles.examples.output
      roles.examples.why roles.external roles.handoff roles.kind roles.model roles.name roles.output roles.prompt
      roles.prompt_file roles.sandbox roles.sandbox.env roles.sandbox.memory
      roles.sandbox.network roles.sandbox.read roles.sandbox.write
      roles.spawn roles.tools sandbox sandbox.env sandbox.memory sandbox.network sandbox.read sandbox.write search
      search.api_key_env search.base_url search.provider supervisor supervisor.checkpoint_every supervisor.model
      supervisor.on_exhausted supervisor.strategies task workspace workspace.git workspace.include workspace.path
      workspace.protect workspace.scratch workspace.setup workspace.setup.inputs workspace.setup.network
      workspace.setup.run workspace.share loop.states.wait loop.states.timeout loop.states.sleep roles.loop_file
      schedules schedules.name schedules.cron schedules.timezone schedules.goal schedules.input`),
  );
  // A tool that is added is a row of a table. One that is taken away breaks loop files.
  expect([...BUILT_IN_TOOLS.keys()]).toEqual(
    expect.arrayContaining(
      words(`ask_human calculate delete_file dispatch edit_file fetch_url lint list_files parse_ast query_state
      query_trace read_blackboard read_file recall run_command run_test search_code summarize_log web_search
      write_blackboard write_file`),
    ),
  );
});

it('journals these fields and types of message', () => {
  expect(keysOf(JournalRecord.shape)).toEqual(words('at claim engine facts hold input nonce output v'));
  expect(keysOf(Header.shape)).toEqual(
    words('assignment_id depends_on engine from id idempotency_key pins step task_id timestamp to trace_id v version'),
  );
  expect(keysOf(MESSAGES)).toEqual(
    words(`action activity model_call amend answer assignment attempt branch cancel check check_in claim decision entry evidence expired failure feedback
      fork interrupted late limits merge note observation outage outcome pruned question reflection refusal remembered
      reopen result resume retry revision revoke start submit summary timer transition trouble wait child directive signal sleep`),
  );
  expect(keysOf(Outcome.shape)).toEqual(
    words(`attempt evidence labels priority branch pull_request changed_files created_at definition dissent fork goal loop output questions reason roles rounds status
      task_id tree usage verdicts parent`),
  );
});
