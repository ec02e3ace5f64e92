/** The table of model APIs. */
import type { ApiName } from '../../../../protocol/message.ts';
import { anthropic } from './anthropic.ts';
import type { Api } from './api.ts';
import { chat } from './chat.ts';
import { responses } from './responses.ts';

const APIS: Record<ApiName, Api> = { chat, responses, anthropic };

/** Takes a model's configuration or a recorded wire. */
export const apiOf = ({ api = 'chat' }: { api?: ApiName }): Api => APIS[api];
