// Lays a service out from left to right. dagre places each connected part, and the parts are packed in rows.

import dagre from '../vendor/dagre/dagre.esm.js';

/** @import { Link } from '../js/src/manage.js' */

/** @typedef {{ x: number, y: number }} Point */
/** @typedef {Point & { width: number, height: number }} Box */
/** @typedef {{ name: string, width: number, height: number }} Size */
/** @typedef {{ boxes: Map<string, Box>, lanes: Map<string, Point[]> }} Layout A lane is where a long wire crosses a column, by `laneKey`. */

/** The sizes of a node are also in graph.css. */
export const NODE = { minWidth: 150, head: 42, row: 22, foot: 4 };
/** The space below a node has room for its last failure. */
const SPACE = { column: 60, row: 26, part: 48, margin: 20, loop: 14 };
const MIN_ROW_WIDTH = 980;
/** A large graph is packed to about this width for its height. */
const ASPECT = 2.5;

/** @param {Link} link */
export const laneKey = ({ from, to }) => `${from.instance} ${to.instance}`;

/**
 * @param {Size[]} sizes
 * @param {Link[]} links
 * @returns {Layout}
 */
export function layOut(sizes, links) {
  // Nodes go by number, since dagre keeps them in plain objects, where a name such as "constructor" is taken.
  const ids = new Map(sizes.map(({ name }, i) => [name, `n${i}`]));
  const whole = new dagre.graphlib.Graph();
  sizes.forEach((size, i) => whole.setNode(`n${i}`, { ...size }));
  for (const { from, to } of links) {
    if (from.instance !== to.instance) whole.setEdge(ids.get(from.instance), ids.get(to.instance), {});
  }
  const parts = dagre.graphlib.alg.components(whole).map((/** @type {string[]} */ members) => layOutPart(whole, members));
  return pack(parts);
}

/**
 * @param {any} whole
 * @param {string[]} members
 * @returns {Layout & { width: number, height: number }}
 */
function layOutPart(whole, members) {
  const row = asRow(whole, members);
  if (row) return layOutRow(row);
  const inPart = new Set(members);
  const graph = whole.filterNodes((/** @type {string} */ id) => inPart.has(id));
  graph.setGraph({ rankdir: 'LR', ranksep: SPACE.column, nodesep: SPACE.row, edgesep: SPACE.loop });
  dagre.layout(graph);
  const boxes = new Map(members.map((id) => {
    const { name, x, y, width, height } = graph.node(id);
    return [name, { x: x - width / 2, y: y - height / 2, width, height }];
  }));
  const lanes = new Map();
  for (const edge of graph.edges()) {
    // Between its two ends, every other point of an edge lies in a column of nodes.
    const points = graph.edge(edge).points.slice(1, -1).filter((/** @type {Point} */ _, /** @type {number} */ i) => i % 2 === 1);
    lanes.set(`${graph.node(edge.v).name} ${graph.node(edge.w).name}`, points);
  }
  return { boxes, lanes, width: graph.graph().width, height: graph.graph().height };
}

/**
 * Returns the nodes of a part in their order if each leads only to the next. Most parts do, and need no dagre.
 * @param {any} whole
 * @param {string[]} members
 * @returns {Size[] | undefined}
 */
function asRow(whole, members) {
  if (members.some((id) => whole.predecessors(id).length > 1 || whole.successors(id).length > 1)) return undefined;
  const row = [];
  for (let id = members.find((member) => whole.predecessors(member).length === 0); id; id = whole.successors(id)[0]) row.push(whole.node(id));
  return row.length > 0 ? row : undefined;
}

/** @param {Size[]} row */
function layOutRow(row) {
  const height = row.reduce((max, size) => Math.max(max, size.height), 0);
  /** @type {Layout['boxes']} */
  const boxes = new Map();
  let x = 0;
  for (const size of row) {
    boxes.set(size.name, { x, y: (height - size.height) / 2, width: size.width, height: size.height });
    x += size.width + SPACE.column;
  }
  return { boxes, lanes: new Map(), width: x - SPACE.column, height };
}

/**
 * @param {ReturnType<typeof layOutPart>[]} parts
 * @returns {Layout}
 */
function pack(parts) {
  const area = parts.reduce((sum, { width, height }) => sum + (width + SPACE.part) * (height + SPACE.row), 0);
  const rowWidth = Math.max(MIN_ROW_WIDTH, Math.sqrt(area * ASPECT), ...parts.map(({ width }) => width));
  /** @type {Layout} */
  const layout = { boxes: new Map(), lanes: new Map() };
  const corner = { x: 0, y: 0 };
  let rowHeight = 0;
  for (const part of parts.toSorted((a, b) => b.boxes.size - a.boxes.size)) {
    if (corner.x + part.width > rowWidth) {
      corner.x = 0;
      corner.y += rowHeight + SPACE.row;
      rowHeight = 0;
    }
    /** @param {Point} point */
    const moved = ({ x, y }) => ({ x: Math.round(x + corner.x + SPACE.margin), y: Math.round(y + corner.y + SPACE.margin) });
    for (const [name, box] of part.boxes) layout.boxes.set(name, { ...box, ...moved(box) });
    for (const [key, points] of part.lanes) layout.lanes.set(key, points.map(moved));
    corner.x += part.width + SPACE.part;
    rowHeight = Math.max(rowHeight, part.height);
  }
  return layout;
}

/**
 * Puts the instances that have an `at` there. The others move down until they are free of those.
 * @param {Layout} layout
 * @param {Map<string, number[]>} places
 * @returns {Layout}
 */
export function place({ boxes, lanes }, places) {
  if (places.size === 0) return { boxes, lanes };
  /** @type {Map<string, Box>} */
  const placed = new Map();
  // A file may hold places left of or above the corner.
  const shift = [0, 1].map((axis) => Math.min(0, ...Array.from(places.values(), (at) => at[axis])));
  for (const [name, [x, y]] of places) placed.set(name, { .../** @type {Box} */ (boxes.get(name)), x: x - shift[0], y: y - shift[1] });
  for (const [name, wanted] of boxes) {
    if (placed.has(name)) continue;
    const box = { ...wanted };
    const others = [...placed.values()].sort((a, b) => a.y - b.y);
    for (const other of others) if (overlap(box, other)) box.y = other.y + other.height + SPACE.row;
    placed.set(name, box);
  }
  /** @param {string} name */
  const stayed = (name) => placed.get(name)?.x === boxes.get(name)?.x && placed.get(name)?.y === boxes.get(name)?.y;
  return { boxes: placed, lanes: new Map([...lanes].filter(([key]) => key.split(' ').every(stayed))) };
}

/**
 * @param {Box} a
 * @param {Box} b
 */
const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

/** @param {Layout} layout */
export function extentOf({ boxes, lanes }) {
  const corners = [...Array.from(boxes.values(), ({ x, y, width, height }) => ({ x: x + width, y: y + height })), ...[...lanes.values()].flat()];
  return {
    width: corners.reduce((max, { x }) => Math.max(max, x), 0) + SPACE.margin + SPACE.loop,
    height: corners.reduce((max, { y }) => Math.max(max, y), 0) + SPACE.row,
  };
}

/**
 * Returns the SVG path of a wire. One that leads backwards goes round below its two ends.
 * @param {Point} from
 * @param {Point} to
 * @param {Point[]} lane
 * @param {number} bottom Of the lower of its two nodes.
 */
export function wirePath(from, to, lane, bottom) {
  if (to.x < from.x + SPACE.loop) {
    const y = bottom + SPACE.loop;
    const bend = 2 * SPACE.loop;
    return `M${from.x} ${from.y}C${from.x + bend} ${from.y} ${from.x + bend} ${y} ${from.x} ${y}H${to.x}C${to.x - bend} ${y} ${to.x - bend} ${to.y} ${to.x} ${to.y}`;
  }
  let path = `M${from.x} ${from.y}`;
  let at = from;
  /** @param {Point} next */
  const curveTo = (next) => `C${(at.x + next.x) / 2} ${at.y} ${(at.x + next.x) / 2} ${next.y} ${next.x} ${next.y}`;
  for (const { x, y } of lane) {
    path += `${curveTo({ x: x - NODE.minWidth / 2, y })}h${NODE.minWidth}`;
    at = { x: x + NODE.minWidth / 2, y };
  }
  // The last stretch is level, so that the arrow points at its input.
  return `${path}${curveTo({ x: to.x - SPACE.loop, y: to.y })}H${to.x}`;
}
