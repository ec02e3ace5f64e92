/** Built-in prompt text on the bus: stored once under its hash, and never pruned. */

import { BUILT_IN_PROMPTS } from '../../actors/roles/kinds.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { RefusedError } from '../../protocol/errors.ts';
import { canonicalJson, isObject, parseJson } from '../../protocol/json.ts';
import { Prompts } from '../../protocol/prompts.ts';
import { journals } from '../../protocol/subjects.ts';
import type { Bus } from '../bus/bus.ts';
import { sha256 } from '../common/hash.ts';
import { FORMAT_1_PROMPTS } from './format-1/prompts.ts';

/** The texts that some steps name, by hash. */
export type PromptsByHash = Record<string, Prompts>;

const hashOf = (prompts: Prompts) => sha256(canonicalJson(prompts), 16);

export const PROMPTS_HASH = hashOf(BUILT_IN_PROMPTS);

async function read(bus: Bus, hash: string): Promise<Prompts | undefined> {
  const values = (await bus.read(journals.prompts(hash))).map(({ data }) => parseJson(data));
  return values
    .map((value) => Prompts.safeParse(isObject(value) && value.prompts).data)
    .find((prompts) => prompts && hashOf(prompts) === hash);
}

/** Must have resolved before a step names `PROMPTS_HASH`. */
export async function storePrompts(bus: Bus): Promise<void> {
  if (await read(bus, PROMPTS_HASH)) return;
  const data = JSON.stringify({ v: 1, prompts: BUILT_IN_PROMPTS });
  await bus.send([{ kind: 'log', journal: journals.prompts(PROMPTS_HASH), data }]);
}

const hashIn = ({ type, payload }: Envelope) => (type === 'action' || type === 'failure' ? payload.prompts : undefined);

/** All the texts that these messages name. */
export async function loadPrompts(bus: Bus, messages: Envelope[]): Promise<PromptsByHash> {
  const found: PromptsByHash = {};
  for (const hash of new Set(messages.flatMap((message) => hashIn(message) ?? []))) {
    const prompts = hash === PROMPTS_HASH ? BUILT_IN_PROMPTS : await read(bus, hash);
    if (prompts) found[hash] = prompts;
  }
  return found;
}

/** The text that a step was shown. */
export function promptsOf(step: Envelope, known: PromptsByHash = {}): Prompts {
  const hash = hashIn(step);
  const prompts = hash === undefined ? FORMAT_1_PROMPTS : known[hash];
  if (!prompts) throw new RefusedError(`The built-in prompt text of ${step.id} (${hash}) is missing from the record.`);
  return prompts;
}
