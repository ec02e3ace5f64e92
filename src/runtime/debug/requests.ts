/** What a loop file would put into a recorded step's request, worked out with no key, model or server. */
import { wireOf } from '../../actors/prompts/wire.ts';
import type { RequestSetup, ToolSpec } from '../../protocol/chat.ts';
import { mailboxOf, type RoleSpec } from '../../protocol/definition.ts';
import type { Call } from '../../protocol/steps.ts';
import { BUILT_IN_TOOLS, includesTool } from '../../protocol/tool-names.ts';
import { type Redactor, redactor } from '../common/secrets.ts';
import type { Loop, ModelConfig } from '../config/loop.ts';
import { wireLike } from '../effects/model/wire.ts';
import { openToolRegistry, type ToolRegistry } from '../effects/tools/registry.ts';
import type { ToolSet } from '../effects/tools/tool-set.ts';

const SILENT = { debug() {}, warn() {} };

/** The name of a variable that is not set here is left in the value. */
const isUnset = (value: unknown) => /\$\{\w+\}/.test(JSON.stringify(value) ?? '');

/** A request's dialect was learnt from the endpoint's errors, so it is taken from the record. */
function wireInRecordedDialect(recorded: RequestSetup, alias: string, config: ModelConfig): RequestSetup['wire'] {
  const wire = wireOf(recorded);
  const params = Object.entries(config.params).map(([key, value]) => [
    key,
    isUnset(value) ? wire.fields?.[key] : value,
  ]);
  const model = config.model ?? (alias === recorded.model ? wire.model : alias);
  return wireLike(wire, { ...config, model, params: Object.fromEntries(params) });
}

export class RequestBuilder {
  readonly #loop: Loop;
  readonly #toolRegistry: ToolRegistry;
  readonly #redactor: Redactor;
  readonly #setups = new WeakMap<RequestSetup, Map<string, RequestSetup>>();

  constructor(loop: Loop) {
    this.#loop = loop;
    this.#toolRegistry = openToolRegistry(loop, { log: SILENT });
    this.#redactor = redactor(loop.secrets);
  }

  /** Undefined for an MCP server's tool: asking for it would start the server. */
  async #toolSet(role: RoleSpec, tool: string): Promise<ToolSet | undefined> {
    const local = this.#loop.roles.get(mailboxOf(role));
    if (!local || !(this.#loop.tools.has(tool) || BUILT_IN_TOOLS.has(tool))) return undefined;
    const toolSet = await this.#toolRegistry.toolSet([tool], local);
    return 'reason' in toolSet ? undefined : toolSet;
  }

  async #tools(role: RoleSpec, recorded: ToolSpec[]): Promise<ToolSpec[]> {
    const specs = new Map<string, ToolSpec>();
    for (const name of role.tools) {
      const onRecord = recorded.filter((spec) => includesTool([name], spec.name));
      // A built-in tool's description is the engine's wording, which the loop file has no say in.
      const isBuiltIn = !this.#loop.tools.has(name) && onRecord.length > 0;
      const found = isBuiltIn ? onRecord : ((await this.#toolSet(role, name))?.specs ?? onRecord);
      const unseen = { name, description: '(not in the record)', parameters: {} };
      for (const spec of found.length > 0 || name.endsWith('.*') ? found : [unseen]) specs.set(spec.name, spec);
    }
    return [...specs.values()];
  }

  async setup(role: RoleSpec, recorded: RequestSetup): Promise<RequestSetup> {
    const alias = role.model ?? '';
    const known = this.#setups.get(recorded) ?? new Map<string, RequestSetup>();
    const config = this.#loop.models.get(alias);
    const setup = known.get(alias) ?? {
      model: alias,
      mode: config?.mode ?? recorded.mode,
      tools: await this.#tools(role, recorded.tools),
      context_tokens: config?.contextTokens ?? 0,
      wire: config ? this.#redactor.value(wireInRecordedDialect(recorded, alias, config)) : {},
    };
    this.#setups.set(recorded, known.set(alias, setup));
    return setup;
  }

  /** How the loop would class the call now. Its arguments are the recorded ones, which are already normalised. */
  async validate(role: RoleSpec, call: Call): Promise<Call> {
    const toolSet = call.error === undefined ? await this.#toolSet(role, call.tool) : undefined;
    return toolSet ? { ...(await toolSet.validate(call.tool, call.args)), args: call.args } : call;
  }
}
