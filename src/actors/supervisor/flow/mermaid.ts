/** Draws a statechart in Mermaid. */
import { formatDuration } from '../../../protocol/duration.ts';
import type { Chart } from './chart.ts';
import { type Node, statePickedBy } from './nodes.ts';

/** Mermaid has no quoting, but reads `#<code>;` as a character. It takes "direction" for an order anywhere in a line. */
const escapeLabel = (text: string) =>
  text.replace(/[^\p{L}\p{N}\p{M} _+.,()?-]|d(?=irection)/giu, (mark) => `#${mark.codePointAt(0)};`);

const KEYWORDS =
  /^(state|note|end|default|root(_start|_end)?|.*direction|class|classDef|style|click|scale|hide|as|href|accTitle|accDescr|stateDiagram|s\d+)$/i;

function describe({ name, roles, for_each, ask, wait, sleep }: Node): string | undefined {
  if (wait !== undefined) return `wait for ${wait}`;
  if (sleep !== undefined) return `sleep ${formatDuration(sleep)}`;
  if (ask !== undefined) return `ask ${ask}`;
  if (for_each) return `${roles.join()} for each of ${for_each.source}`;
  return roles.length === 0 || roles.join('+') === name ? undefined : roles.join(', ');
}

export function mermaidOf({ nodes, initial }: Chart): string {
  const names = [...nodes.keys()];
  const id = (name: string) => (/^[a-z]\w*$/i.test(name) && !KEYWORDS.test(name) ? name : `s${names.indexOf(name)}`);
  const lines = [...nodes.values()].flatMap((node) => {
    const description = describe(node);
    const label = description ? `${node.name} (${description})` : node.name;
    return label === id(node.name) ? [] : [`state "${escapeLabel(label)}" as ${id(node.name)}`];
  });
  lines.push(`[*] --> ${id(initial.name)}`);
  for (const { name, kind, edges } of nodes.values()) {
    for (const [event, target] of edges) {
      const move = statePickedBy(event);
      const label = move === undefined ? event : `dispatch ${move}`;
      lines.push(`${id(name)} --> ${id(target)}${event === 'next' ? '' : `: ${escapeLabel(label)}`}`);
    }
    if (kind === 'end') lines.push(`${id(name)} --> [*]`);
  }
  return ['stateDiagram-v2', ...lines.map((line) => `  ${line}`)].join('\n');
}
