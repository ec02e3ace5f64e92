/** Runs a validator's next check. The command comes from this process's loop file; the task only names it. */
import { nextCheck } from '../../../actors/agent/state.ts';
import { asText } from '../../../protocol/text.ts';
import { isStoredAs } from '../../common/secrets.ts';
import type { EffectHandler } from './step.ts';

export const check: EffectHandler = async (step, agent, role) => {
  const name = nextCheck(agent);
  const { text } = step.hosted.redactor;
  // A check without a name is named after its command, which may hold a secret.
  const found = role.checks.find((some) => isStoredAs(name, some.name, step.hosted.loop));
  if (name === undefined || !found)
    return step.failure('mismatch', `The task needs the check "${name}", which this loop file does not have.`);
  const { input, context, tool_timeout } = agent.assignment.payload;
  const { changed_files = [], fetched_urls = [] } = agent.evidence ?? {};
  const { runCheck } = await import('../../effects/workspace/checks.ts');
  const result = await runCheck(await step.files(agent), found, {
    policy: role.sandbox,
    env: step.hosted.loop.env,
    stdin: asText(context.output ?? ''),
    variables: {
      LOOP_INPUT: JSON.stringify(input),
      LOOP_CHANGED_FILES: changed_files.join('\n'),
      LOOP_FETCHED_URLS: fetched_urls.join('\n'),
    },
    signal: step.signal,
    defaultTimeoutMs: tool_timeout,
  });
  return {
    type: 'check',
    payload: {
      ...result,
      name,
      output: text(result.output),
      run: text(found.run),
      duration_ms: step.elapsedMs,
    },
  };
};
