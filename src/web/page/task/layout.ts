/** Places a statechart's states and edges. */
import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel, type Point } from '@dagrejs/dagre';
import type { FlowState } from '../../../runtime/index.ts';

const WIDEST_NAME = 260;
/** As `.state text` and `.edge text` in the styles. */
const FONTS = { state: '550 12.5px', edge: '11px' };
const LOOP_ROOM = 30;
const LABEL = { spare: 24, height: 14 };
/** Room at the left for the mark of the initial state. */
const MARGIN = { marginx: 22, marginy: 8 };

export interface Drawing {
  width: number;
  height: number;
  boxes: (FlowState & Point & { text: string; width: number; height: number })[];
  arrows: (Point & { from: string; to: string; label: string; path: string })[];
}

const ruler = document.createElement('canvas').getContext('2d');

/** Scripts differ too much in width for a count of characters to do. */
function widthOf(text: string, font: string): number {
  if (!ruler) return text.length * 13;
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(text).width;
}

function shortened(name: string): string {
  const letters = [...name];
  const text = () => (letters.join('') === name ? name : `${letters.join('')}…`);
  while (widthOf(text(), FONTS.state) > WIDEST_NAME) letters.pop();
  return text();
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

const STYLES = {
  /** It leaves no room for the edges' labels. */
  compact: { rankdir: 'LR', nodesep: 9, edgesep: 7, ranksep: 36 },
  across: { rankdir: 'LR', nodesep: 30, edgesep: 14, ranksep: 70 },
  down: { rankdir: 'TB', nodesep: 30, edgesep: 14, ranksep: 24 },
} as const;

export function draw(states: FlowState[], style: keyof typeof STYLES): Drawing {
  const compact = style === 'compact';
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>().setGraph({ ...STYLES[style], ...MARGIN });
  // The library reads some names, such as `constructor`, as its own.
  const keyOf = (name: string) => `s${states.findIndex((state) => state.name === name)}`;
  const texts = states.map(({ name }) => shortened(name));
  for (const [index, text] of texts.entries())
    graph.setNode(`s${index}`, { width: widthOf(text, FONTS.state) + 42, height: compact ? 28 : 36 });

  const edges = states.flatMap(({ name: from, edges }) =>
    [...new Set(edges.map(({ to }) => to))].map((to) => {
      const labels = new Set(edges.filter((edge) => edge.to === to).map(({ label }) => label));
      return { from, to, label: compact ? '' : [...labels].join(', ') };
    }),
  );
  for (const { from, to, label } of edges.filter((edge) => edge.from !== edge.to)) {
    const room = compact ? {} : { width: widthOf(label, FONTS.edge) + LABEL.spare, height: LABEL.height };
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
