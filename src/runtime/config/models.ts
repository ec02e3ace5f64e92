/** Resolves model aliases, and checks their fallbacks, escalations and prices. */
import type { Definition, RoleSpec } from '../../protocol/definition.ts';
import { FileModel, ProviderName } from '../../protocol/loop-file.ts';
import { nearest, quote, suggest } from '../common/spelling.ts';
import type { Draft } from './draft.ts';
import { reachable } from './graph.ts';
import type { Loop, ModelConfig } from './loop.ts';
import type { KeyPath } from './problems.ts';
import { DEFAULT_PROVIDER_OF, PROVIDERS } from './providers.ts';

const MODEL_TIERS = ['large', 'medium', 'small'];
const MODEL_LINK_KEYS = ['fallback', 'escalate_to'] as const;

function declaredModels({ written }: Draft): Map<string, FileModel> {
  return new Map([
    ...MODEL_TIERS.map((tier) => [tier, FileModel.parse({})] as const),
    ...Object.entries(written.models),
  ]);
}

export function checkModelAlias(draft: Draft, alias: string, path: KeyPath, user: string): void {
  const aliases = [...declaredModels(draft).keys()];
  if (aliases.includes(alias) || draft.problems.isSkipped(['models', alias])) return;
  const declare = nearest(alias, aliases) ? '' : ' Or declare it under "models".';
  draft.problems.error(path, `${user} names unknown model ${quote(alias)}. ${suggest(alias, aliases)}${declare}`);
}

/** `LOOP_PROVIDER` goes with `LOOP_MODEL`: it is for an alias that says nothing of its model or its endpoint. */
function providerInEnvironment({ model, provider, base_url, api, api_key_env }: FileModel, env: Loop['env']) {
  return (model ?? provider ?? base_url ?? api ?? api_key_env) ? undefined : env.LOOP_PROVIDER?.trim().toLowerCase();
}

function endpointOf(given: FileModel, model: string | undefined, env: Loop['env']) {
  const provider = given.provider ?? ProviderName.safeParse(providerInEnvironment(given, env)).data;
  const preset = PROVIDERS[provider ?? DEFAULT_PROVIDER_OF[given.api ?? 'chat']];
  const address = given.base_url ?? (env[preset.baseUrlEnv ?? '']?.trim() || preset.baseUrl || '');
  const baseUrl = address.replace(/^(https?:\/\/[^/?]+)\/?(?=\?|$)/i, (whole, origin) =>
    preset.defaultPath ? origin + preset.defaultPath : whole,
  );
  return {
    provider,
    api: given.api ?? (provider && !preset.chatOnlyUrls?.test(baseUrl) ? preset.api : 'chat'),
    baseUrl,
    apiKeyEnv: given.api_key_env ?? preset.apiKeyEnv,
    keyOptional:
      (given.api_key_env ?? preset.apiKeyEnv) === preset.apiKeyEnv && (!provider || preset.keyOptional === true),
    images: given.images ?? (preset.textOnlyModels?.test(model ?? '') ? false : undefined),
  };
}

function checkProviderInEnvironment(inUse: FileModel[], { env, problems }: Draft): void {
  const name = inUse.map((given) => providerInEnvironment(given, env)).find(Boolean);
  if (!name || ProviderName.safeParse(name).success) return;
  problems.error(
    ['models'],
    `LOOP_PROVIDER names unknown provider ${quote(name)}. ${suggest(name, ProviderName.options)}`,
  );
}

function toModelConfig(alias: string, given: FileModel, { env, code, problems }: Draft): ModelConfig {
  const call = code.models.get(alias);
  const ofTier = MODEL_TIERS.includes(alias) ? env[`LOOP_MODEL_${alias.toUpperCase()}`]?.trim() : undefined;
  const model = given.model ?? (call ? alias : ofTier || env.LOOP_MODEL?.trim() || undefined);
  return {
    call,
    model: problems.isSkipped(['models', alias, 'model']) ? undefined : model,
    ...endpointOf(given, model, env),
    ...(call && { provider: undefined, api: 'chat' }),
    mode: given.mode,
    stream: given.stream ?? (call && 'stream' in call && call.stream === true ? true : undefined),
    timeoutMs: given.timeout,
    contextTokens: given.context_tokens,
    maxConcurrency: given.max_concurrency,
    rate: given.rate,
    price: given.price,
    params: given.params,
  };
}

function checkModelLinks(all: Map<string, FileModel>, draft: Draft): void {
  for (const link of MODEL_LINK_KEYS) {
    const inCycle = new Set<string>();
    for (const [alias, { [link]: target }] of all) {
      if (target === undefined || inCycle.has(alias)) continue;
      const path = ['models', alias, link];
      checkModelAlias(draft, target, path, `${link} of model ${quote(alias)}`);
      const chain = [...reachable([target], (each) => [all.get(each)?.[link] ?? []].flat())];
      if (!chain.includes(alias)) continue;
      for (const each of chain) inCycle.add(each);
      draft.problems.error(path, `${link} goes in a cycle: ${[alias, ...chain].join(' -> ')}. Take one link out.`);
    }
  }
}

export function readModels(
  draft: Draft,
  roles: RoleSpec[],
): Pick<Loop, 'models' | 'summariser'> & { pinned: Definition['models'] } {
  const { written, env, problems } = draft;
  const all = declaredModels(draft);
  checkModelLinks(all, draft);
  const models = new Map([...all].map(([alias, given]) => [alias, toModelConfig(alias, given, draft)]));

  const withLinks = (aliases: string[]) =>
    [...reachable(aliases, (alias) => MODEL_LINK_KEYS.flatMap((link) => all.get(alias)?.[link] ?? []))].filter(
      (alias) => all.has(alias),
    );
  const unpriced = (aliases: string[]) =>
    written.limits.max_cost === undefined ? [] : aliases.filter((alias) => !all.get(alias)?.price);

  const inUse = withLinks(roles.flatMap(({ model }) => model ?? []));
  checkProviderInEnvironment(
    inUse.flatMap((alias) => (models.get(alias)?.call ? [] : (all.get(alias) ?? []))),
    draft,
  );
  for (const alias of unpriced(inUse).filter((each) => !problems.isSkipped(['models', each, 'price']))) {
    problems.error(
      ['limits', 'max_cost'],
      `max_cost needs a price for model ${quote(alias)}. Set models.${alias}.price to {input, output}, per million tokens.`,
    );
  }

  const hasSmall = 'small' in written.models || Boolean(env.LOOP_MODEL_SMALL?.trim());
  return {
    models,
    summariser: hasSmall && unpriced(withLinks(['small'])).length === 0 ? 'small' : undefined,
    pinned: Object.fromEntries(
      inUse.map((alias) => {
        const { fallback, escalate_to } = all.get(alias) ?? {};
        return [alias, { model: models.get(alias)?.model, fallback, escalate_to }];
      }),
    ),
  };
}
