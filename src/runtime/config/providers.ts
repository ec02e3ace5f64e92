/** The provider presets: where each is, which variable holds its key, and which API it speaks. */
import type { ProviderName } from '../../protocol/loop-file.ts';
import type { ApiName } from '../../protocol/message.ts';

export interface Provider {
  api: ApiName;
  /** Absent where each account has its own. */
  baseUrl?: string;
  /** The vendor's own variable for another address. */
  baseUrlEnv?: string;
  /** Added to an address that is only a host. */
  defaultPath?: string;
  /** Addresses of the provider that serve only Chat Completions. */
  chatOnlyUrls?: RegExp;
  apiKeyEnv: string;
  /** A server of the user's own, which may need no key. */
  keyOptional?: true;
  /** A header that carries the key too. */
  keyHeader?: string;
  /** Its models that are known to take no images. */
  textOnlyModels?: RegExp;
}

export const PROVIDERS: Record<ProviderName, Provider> = {
  openai: {
    api: 'responses',
    baseUrl: 'https://api.openai.com/v1',
    baseUrlEnv: 'OPENAI_BASE_URL',
    apiKeyEnv: 'OPENAI_API_KEY',
  },
  anthropic: {
    api: 'anthropic',
    baseUrl: 'https://api.anthropic.com',
    baseUrlEnv: 'ANTHROPIC_BASE_URL',
    apiKeyEnv: 'ANTHROPIC_API_KEY',
  },
  gemini: {
    api: 'chat',
    baseUrl: 'https://generativelanguage.googleapis.com/v1beta/openai',
    apiKeyEnv: 'GEMINI_API_KEY',
  },
  azure: {
    api: 'responses',
    baseUrlEnv: 'AZURE_OPENAI_ENDPOINT',
    defaultPath: '/openai/v1',
    chatOnlyUrls: /\/deployments\//,
    apiKeyEnv: 'AZURE_OPENAI_API_KEY',
    keyHeader: 'api-key',
  },
  deepseek: {
    api: 'chat',
    baseUrl: 'https://api.deepseek.com',
    apiKeyEnv: 'DEEPSEEK_API_KEY',
    textOnlyModels: /^deepseek-v4-pro$/i,
  },
  glm: {
    api: 'chat',
    baseUrl: 'https://api.z.ai/api/paas/v4',
    apiKeyEnv: 'ZAI_API_KEY',
    textOnlyModels: /^glm-(4\.\d|5|5\.[12])(-air)?$/i,
  },
  qwen: {
    api: 'chat',
    baseUrl: 'https://dashscope-intl.aliyuncs.com/compatible-mode/v1',
    apiKeyEnv: 'DASHSCOPE_API_KEY',
    textOnlyModels: /^qwen3-coder/i,
  },
  kimi: { api: 'chat', baseUrl: 'https://api.moonshot.ai/v1', apiKeyEnv: 'MOONSHOT_API_KEY' },
  openrouter: { api: 'chat', baseUrl: 'https://openrouter.ai/api/v1', apiKeyEnv: 'OPENROUTER_API_KEY' },
  ollama: { api: 'chat', baseUrl: 'http://localhost:11434/v1', apiKeyEnv: 'OLLAMA_API_KEY', keyOptional: true },
  llamacpp: { api: 'chat', baseUrl: 'http://127.0.0.1:8080/v1', apiKeyEnv: 'LLAMA_API_KEY', keyOptional: true },
  vllm: { api: 'chat', baseUrl: 'http://localhost:8000/v1', apiKeyEnv: 'VLLM_API_KEY', keyOptional: true },
};

/** Whose address and key variable a model without a preset gets. */
export const DEFAULT_PROVIDER_OF: Record<ApiName, ProviderName> = {
  chat: 'openai',
  responses: 'openai',
  anthropic: 'anthropic',
};
