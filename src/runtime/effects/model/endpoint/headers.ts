/** The headers that an endpoint gets beside the SDK's own. An account's settings go only to that vendor's endpoint. */
import type { Loop, ModelConfig } from '../../../config/loop.ts';
import { PROVIDERS, type Provider } from '../../../config/providers.ts';

/** Each is the vendor's own variable. `custom` holds lines of `Name: value`. */
const ACCOUNT_VARIABLES: { provider: Provider; custom: string; single: Record<string, string> }[] = [
  {
    provider: PROVIDERS.openai,
    custom: 'OPENAI_CUSTOM_HEADERS',
    single: { 'openai-organization': 'OPENAI_ORG_ID', 'openai-project': 'OPENAI_PROJECT_ID' },
  },
  { provider: PROVIDERS.anthropic, custom: 'ANTHROPIC_CUSTOM_HEADERS', single: {} },
];

const normalUrl = (url = '') => (URL.canParse(url.trim()) ? new URL(url.trim()).href.replace(/\/+$/, '') : undefined);

export function parseHeaderLines(text = ''): [string, string][] {
  return [...text.matchAll(/^\s*([^:\s]+)\s*:(.*)$/gm)].map(([, name = '', value = '']) => [name, value]);
}

export function headersFor(env: Loop['env'], config: ModelConfig, key: string | undefined): Record<string, string> {
  const isDefaultOf = ({ baseUrl, baseUrlEnv = '' }: Provider) =>
    [baseUrl, env[baseUrlEnv]].some((url) => normalUrl(url) === normalUrl(config.baseUrl));
  const account = ACCOUNT_VARIABLES.filter(({ provider }) => isDefaultOf(provider)).flatMap(({ custom, single }) => [
    ...Object.entries(single).map(([header, variable]): [string, string] => [header, env[variable] ?? '']),
    ...parseHeaderLines(env[custom]),
  ]);
  const keyHeader = config.provider && PROVIDERS[config.provider].keyHeader;
  return {
    ...(keyHeader && key && { [keyHeader]: key }),
    ...Object.fromEntries(
      account.flatMap(([name, value]) => (value.trim() ? [[name.toLowerCase(), value.trim()]] : [])),
    ),
  };
}
