/**
 * Built-in prompt text is data. Each module declares its own as a group, and a step records the hash of all groups, so
 * its request can be rebuilt after the text has changed.
 */
import type { Prompts } from '../../protocol/prompts.ts';
import { memo } from './memo.ts';

export interface PromptGroup<Texts extends Record<string, string> = Record<string, string>> {
  name: string;
  /** The texts as a past step had them, or today's. */
  from(recorded: Prompts | undefined): Texts;
}

export function promptGroup<Texts extends Record<string, string>>(name: string, texts: Texts): PromptGroup<Texts> {
  const merged = memo((recorded: Prompts): Texts => ({ ...texts, ...recorded[name] }));
  return { name, from: (recorded) => (recorded ? merged(recorded) : texts) };
}

/** Fills in each `{name}`. The values are not searched for more. */
export function fill(template: string, values: Record<string, string | number | undefined>): string {
  return template.replace(/\{(\w+)\}/g, (whole, name: string) => (name in values ? String(values[name]) : whole));
}
