/** Says what went wrong with a call to a model, and what to do about it. */
import type { Failure } from '../../../protocol/steps.ts';
import { clip } from '../../../protocol/text.ts';
import type { Redactor } from '../../common/secrets.ts';
import type { ModelConfig } from '../../config/loop.ts';
import { apiOf } from './apis/apis.ts';
import { classifyError } from './endpoint/classify.ts';
import type { CallError } from './endpoint/completion.ts';

export function describeCallError(
  error: CallError,
  alias: string,
  config: ModelConfig,
  redactor: Redactor,
): Pick<Failure, 'kind' | 'reason' | 'retry_after_ms'> {
  const { kind, advice = '' } = classifyError(error, config);
  const words = clip(redactor.text(error.text).toWellFormed(), 1000).replace(/\.$/, '');
  const where = config.call ? '' : ` (${config.model} at ${new URL(config.baseUrl).host})`;
  const what =
    error.cause === 'unreachable' ? 'could not be reached' : `failed${error.status ? ` with ${error.status}` : ''}`;
  const todo = advice
    .replace('<alias>', () => alias)
    .replace('<key>', () => config.apiKeyEnv)
    .replace('<url>', apiOf(config).baseUrlHint);
  return {
    kind,
    reason: redactor.text(`Model "${alias}"${where} ${what}: ${words}. ${todo}`.trim()),
    ...(error.retryAfterMs !== undefined && { retry_after_ms: error.retryAfterMs }),
  };
}
