// Lays a service out from left to right: each connected part in columns, one part below another.

/** @import { Instance, Link } from './js/src/manage.js' */

const NODE = { width: 164, head: 42, row: 22, foot: 4 };
const SPACE = { column: 52, row: 14, part: 14, margin: 20, loop: 12 };

/**
 * @typedef {object} Box An instance, or the place where a long wire crosses a column.
 * @property {Instance} [instance]
 * @property {number} column
 * @property {number} y
 * @property {number} height
 * @property {{ box: Box, from: number, to: number }[]} feeds The boxes of the column before that lead here, with the heights of both ends within their boxes.
 */

/** @typedef {{ link: Link, from: Box, to: Box, out: number, in: number, via: Box[] }} Wire */

/** @param {Box} box */
const leftOf = ({ column }) => SPACE.margin + column * (NODE.width + SPACE.column);

/** @param {number} row */
const portHeight = (row) => NODE.head + (row + 0.5) * NODE.row;

/**
 * @param {Instance[]} instances
 * @param {Link[]} links
 */
export function layOut(instances, links) {
  /** @type {Map<string, Box>} */
  const boxes = new Map();
  for (const instance of instances) {
    const height = NODE.head + Math.max(instance.inputs.length, instance.outputs.length) * NODE.row + NODE.foot;
    boxes.set(instance.name, { instance, column: 0, y: 0, height, feeds: [] });
  }
  /** @type {Wire[]} */
  const wires = links.flatMap((link) => {
    const [from, to] = [boxes.get(link.from.instance), boxes.get(link.to.instance)];
    if (!from?.instance || !to?.instance) return [];
    const [out, into] = [from.instance.outputs.indexOf(link.from.terminal), to.instance.inputs.indexOf(link.to.terminal)];
    return { link, from, to, out: portHeight(out), in: portHeight(into), via: [] };
  });

  /** @type {number[]} Where each column is free from. */
  const tops = [];
  const paths = [];
  for (const part of connectedParts([...boxes.values()], wires)) {
    assignColumns(part.boxes, part.wires);
    const columns = 1 + part.boxes.reduce((last, { column }) => Math.max(last, column), 0);
    const bottoms = stack(part.boxes, part.wires, Math.max(SPACE.margin, ...tops.slice(0, columns)));
    for (const wire of part.wires) {
      const forward = wire.to.column > wire.from.column;
      if (!forward) bottoms.fill(Math.max(...bottoms) + SPACE.loop);
      paths.push({ link: wire.link, path: forward ? forwardPath(wire) : loopPath(wire, bottoms[0]) });
    }
    bottoms.forEach((bottom, column) => (tops[column] = bottom + SPACE.part));
  }
  const nodes = [...boxes.values()].map((box) => ({ instance: /** @type {Instance} */ (box.instance), x: leftOf(box), y: box.y, height: box.height }));
  nodes.sort((a, b) => a.x - b.x || a.y - b.y); // The order in which Tab visits them.
  const width = tops.length * (NODE.width + SPACE.column) - SPACE.column + 2 * SPACE.margin;
  return { nodes, paths, width, height: Math.max(SPACE.part, ...tops) - SPACE.part + SPACE.margin };
}

/**
 * @param {Box[]} boxes
 * @param {Wire[]} wires
 * @param {(wire: Wire) => Box[]} ends
 */
function wiresByBox(boxes, wires, ends) {
  const index = new Map(boxes.map((box) => [box, /** @type {Wire[]} */ ([])]));
  for (const wire of wires) for (const end of ends(wire)) index.get(end)?.push(wire);
  return (/** @type {Box} */ box) => index.get(box) ?? [];
}

/**
 * Returns the parts, the largest first.
 * @param {Box[]} boxes
 * @param {Wire[]} wires
 */
function connectedParts(boxes, wires) {
  const touching = wiresByBox(boxes, wires, ({ from, to }) => [from, to]);
  const unseen = new Set(boxes);
  const parts = [];
  for (const first of unseen) {
    const part = new Set([first]);
    for (const box of part) {
      unseen.delete(box);
      for (const { from, to } of touching(box)) part.add(from).add(to);
    }
    parts.push({ boxes: [...part], wires: [...new Set([...part].flatMap(touching))] });
  }
  return parts.sort((a, b) => b.boxes.length - a.boxes.length);
}

/**
 * Puts each box after all that lead to it. In a cycle, the box that was reached first goes first.
 * @param {Box[]} boxes
 * @param {Wire[]} wires
 */
function assignColumns(boxes, wires) {
  const leaving = wiresByBox(boxes, wires, ({ from }) => [from]);
  const entering = wiresByBox(boxes, wires, ({ to }) => [to]);
  const waiting = new Map(boxes.map((box) => [box, entering(box).length]));
  const sources = boxes.filter((box) => entering(box).length === 0);
  const ready = [...sources];
  /** @type {Set<Box>} */
  const reached = new Set();
  while (waiting.size > 0) {
    const box = /** @type {Box} */ (ready.pop() ?? reached.values().next().value ?? waiting.keys().next().value);
    waiting.delete(box);
    reached.delete(box);
    for (const { to } of leaving(box)) {
      const count = waiting.get(to);
      if (count === undefined) continue;
      to.column = Math.max(to.column, box.column + 1);
      waiting.set(to, count - 1);
      reached.add(to);
      if (count === 1) ready.push(to);
    }
  }
  for (const source of sources) {
    if (leaving(source).length) source.column = Math.min(...leaving(source).map(({ to }) => to.column)) - 1;
  }
}

/**
 * Puts each box level with what feeds it, where there is room, and returns the bottom of each column.
 * @param {Box[]} boxes
 * @param {Wire[]} wires
 * @param {number} top
 */
function stack(boxes, wires, top) {
  /** @type {Box[][]} */
  const columns = [];
  for (const box of boxes) (columns[box.column] ??= []).push(box);
  for (const wire of wires.filter(({ from, to }) => to.column > from.column)) {
    let feed = { box: wire.from, from: wire.out };
    for (let column = wire.from.column + 1; column < wire.to.column; column++) {
      const crossing = { column, y: 0, height: 0, feeds: [{ ...feed, to: 0 }] };
      (columns[column] ??= []).push(crossing);
      wire.via.push(crossing);
      feed = { box: crossing, from: 0 };
    }
    wire.to.feeds.push({ ...feed, to: wire.in });
  }

  return Array.from(columns, (column = []) => {
    const wishes = column.map((box) => {
      const level = box.feeds.reduce((sum, feed) => sum + feed.box.y + feed.from - feed.to, 0) / box.feeds.length;
      return { box, level: box.feeds.length ? level : Number.MAX_VALUE };
    });
    let free = top;
    for (const { box, level } of wishes.sort((a, b) => a.level - b.level)) {
      box.y = box.feeds.length ? Math.max(free, Math.round(level)) : free;
      free = box.y + box.height + SPACE.row;
    }
    return free - SPACE.row;
  });
}

/** @param {Wire} wire */
function forwardPath({ from, to, out, in: into, via }) {
  let y = from.y + out;
  let path = `M${leftOf(from) + NODE.width} ${y}`;
  for (const box of [...via, to]) {
    const [x, next] = [leftOf(box), box === to ? to.y + into : box.y];
    path += `C${x - SPACE.column / 2} ${y} ${x - SPACE.column / 2} ${next} ${x} ${next}${box === to ? '' : `h${NODE.width}`}`;
    y = next;
  }
  return path;
}

/**
 * A wire that leads back runs in a lane of its own below the part.
 * @param {Wire} wire
 * @param {number} lane
 */
function loopPath({ from, to, out, in: into }, lane) {
  const start = `M${leftOf(from) + NODE.width} ${from.y + out}h8q8 0 8 8V${lane - 8}q0 8 -8 8`;
  return `${start}H${leftOf(to) - 8}q-8 0 -8 -8V${to.y + into + 8}q0 -8 8 -8h8`;
}
