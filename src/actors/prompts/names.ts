/** Tool names as endpoints accept them: letters, digits, `_` and `-`, at most 64. MCP names also hold dots. */
import type { ToolSpec } from '../../protocol/chat.ts';
import { ACTION_NAMES } from '../../protocol/tool-names.ts';
import { memo } from './memo.ts';

const LEGAL_NAME = /^[\w-]{1,64}$/;

export interface Names {
  /** Equal for two lists of tools that are renamed alike. */
  key: string;
  onWire(real: string): string;
  real(onWire: string): string;
}

const toLegalName = (name: string) => name.replace(/[^\w-]/g, '_').slice(0, 64) || '_';

/** A legal name is never changed. Another is made legal, and numbered if that would give a name that is taken. */
export const namesOf = memo((tools: readonly ToolSpec[]): Names => {
  const names = tools.map(({ name }) => name);
  const taken = new Set([...ACTION_NAMES, ...names]);
  const renamed = new Map<string, string>();
  for (const real of names.filter((name) => !LEGAL_NAME.test(name)).sort()) {
    let name = toLegalName(real);
    for (let n = 2; taken.has(name); n++) name = `${toLegalName(real).slice(0, 58)}_${n}`;
    taken.add(name);
    renamed.set(real, name);
  }
  const back = new Map([...renamed].map(([real, name]) => [name, real]));
  return {
    key: JSON.stringify([...renamed]),
    onWire: (real) => renamed.get(real) ?? toLegalName(real),
    real: (name) => back.get(name) ?? name,
  };
});
