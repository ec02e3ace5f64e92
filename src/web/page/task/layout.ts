/** Places a statechart's states and edges, from left to right. */
import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel, type Point } from '@dagrejs/dagre';
import type { State } from '../../api.ts';

const LONGEST_NAME = 26;
const CHAR = 7.4;
const LABEL = { char: 6.2, height: 14 };
/** Room at the left for the mark of the initial state. */
const MARGIN = { marginx: 22, marginy: 8 };

export interface Drawing {
  width: number;
  height: number;
  boxes: (State & Point & { text: string; width: number; height: number })[];
  arrows: (Point & { from: string; to: string; label: string; path: string })[];
}

/** A curve from the first point to the last, drawn towards those between. */
function curve(points: Point[]): string {
  return points
    .map(({ x, y }, index) => {
      const next = points[index + 1];
      if (index === 0) return `M${x},${y}`;
      if (!next) return `L${x},${y}`;
      return index === points.length - 2
        ? `Q${x},${y} ${next.x},${next.y}`
        : `Q${x},${y} ${(x + next.x) / 2},${(y + next.y) / 2}`;
    })
    .slice(0, points.length > 2 ? -1 : undefined)
    .join('');
}

/** A `compact` drawing leaves no room for the edges' labels. */
export function draw(states: State[], compact: boolean): Drawing {
  const spacing = compact ? { nodesep: 9, edgesep: 7, ranksep: 44 } : { nodesep: 30, edgesep: 14, ranksep: 70 };
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>().setGraph({ rankdir: 'LR', ...spacing, ...MARGIN });
  // The library reads some names, such as `constructor`, as its own.
  const keyOf = (name: string) => `s${states.findIndex((state) => state.name === name)}`;
  const texts = states.map(({ name }) => (name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME - 1)}…` : name));
  for (const [index, text] of texts.entries())
    graph.setNode(`s${index}`, { width: text.length * CHAR + 36, height: compact ? 28 : 40 });

  const edges = states.flatMap(({ name: from, edges }) =>
    [...new Set(edges.map(({ to }) => to))].map((to) => {
      const labels = new Set(edges.filter((edge) => edge.to === to).map(({ label }) => label));
      return { from, to, label: compact ? '' : [...labels].join(', ') };
    }),
  );
  for (const { from, to, label } of edges) {
    const room = compact ? {} : { width: (label.length + 4) * LABEL.char, height: LABEL.height };
    graph.setEdge(keyOf(from), keyOf(to), { ...room, labelpos: 'c' });
  }
  layout(graph);

  const { width = 0, height = 0 } = graph.graph();
  return {
    width,
    height,
    boxes: states.map((state, index) => {
      const { x = 0, y = 0, width, height } = graph.node(`s${index}`);
      return { ...state, text: texts[index] ?? '', x, y, width, height };
    }),
    arrows: edges.map((edge) => {
      const { x = 0, y = 0, points = [] } = graph.edge(keyOf(edge.from), keyOf(edge.to));
      return { ...edge, x, y, path: curve(points) };
    }),
  };
}
