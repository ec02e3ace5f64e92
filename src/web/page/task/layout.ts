/** Places a statechart's states and edges, from left to right. */
import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel, type Point } from '@dagrejs/dagre';
import type { FlowState } from '../../../runtime/index.ts';

const LONGEST_NAME = 26;
const CHAR = 7.4;
const LOOP_ROOM = 30;
const LABEL = { char: 6.2, height: 14 };
/** Room at the left for the mark of the initial state. */
const MARGIN = { marginx: 22, marginy: 8 };

export interface Drawing {
  width: number;
  height: number;
  boxes: (FlowState & Point & { text: string; width: number; height: number })[];
  arrows: (Point & { from: string; to: string; label: string; path: string })[];
}

/** A smooth curve through the points: a Catmull-Rom spline. */
function curve(points: Point[]): string {
  const handle = (at: Point, from: Point, to: Point) => `${at.x + (to.x - from.x) / 6},${at.y + (to.y - from.y) / 6}`;
  return points
    .map((to, index) => {
      const from = points[index - 1];
      if (!from) return `M${to.x},${to.y}`;
      return `C${handle(from, points[index - 2] ?? from, to)} ${handle(to, points[index + 1] ?? to, from)} ${to.x},${to.y}`;
    })
    .join('');
}

/** An edge from a state to itself hangs below it. */
function loopAt({ x = 0, y = 0, height }: NodeLabel): Point & { path: string } {
  return { x, y: y + height * 1.2, path: `M${x + 12},${y + height / 2}c14,${height * 0.7} -38,${height * 0.7} -24,0` };
}

/** A `compact` drawing leaves no room for the edges' labels. */
export function draw(states: FlowState[], compact: boolean): Drawing {
  const spacing = compact ? { nodesep: 9, edgesep: 7, ranksep: 36 } : { nodesep: 30, edgesep: 14, ranksep: 70 };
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
  for (const { from, to, label } of edges.filter((edge) => edge.from !== edge.to)) {
    const room = compact ? {} : { width: (label.length + 4) * LABEL.char, height: LABEL.height };
    graph.setEdge(keyOf(from), keyOf(to), { ...room, labelpos: 'c' });
  }
  layout(graph);

  const { width = 0, height = 0 } = graph.graph();
  return {
    width,
    height: height + (edges.some(({ from, to }) => from === to) ? LOOP_ROOM : 0),
    boxes: states.map((state, index) => {
      const { x = 0, y = 0, width, height } = graph.node(`s${index}`);
      return { ...state, text: texts[index] ?? '', x, y, width, height };
    }),
    arrows: edges.map((edge) => {
      if (edge.from === edge.to) return { ...edge, ...loopAt(graph.node(keyOf(edge.from))) };
      const { x = 0, y = 0, points = [] } = graph.edge(keyOf(edge.from), keyOf(edge.to));
      return { ...edge, x, y, path: curve(points) };
    }),
  };
}
