import { button, byKey, fill, h, iconButton, setText, svg } from '../common/dom.js';
import { findAmong, formatCount } from '../common/format.js';
import { labelOf, terminalName } from '../common/terminals.js';
import { addWatch, changeView, removeWatch, view } from '../common/view.js';
import { extentOf, laneKey, layOut, NODE, place, wirePath } from './layout.js';
import { Viewport } from './viewport.js';

/** @import { Link } from '../js/src/manage.js' */
/** @import { Instance } from '../shell/host.js' */
/** @import { Box, Layout, Point } from './layout.js' */

/**
 * @typedef {object} Drawing
 * @property {string} service
 * @property {Instance[]} instances
 * @property {Link[]} links
 * @property {Map<string, { badge: string, reason: string, tone?: 'alarm' | 'wait' | 'earlier' }>} troubles By instance. One without a tone is a failure.
 * @property {boolean} editing Then terminals are for wiring, which `Wiring` does, and not for watching.
 */

/** @typedef {{ instance: string, terminal: string, dir: 'in' | 'out' }} Port */

const PORT_RADIUS = 5;
const ruler = /** @type {CanvasRenderingContext2D} */ (h('canvas').getContext('2d'));

/** A service's instances and wires. It is one stop for Tab: left and right move between instances, up and down within one. */
export class Graph {
  viewport = new Viewport();
  wires = svg('svg', { class: 'wires', 'aria-hidden': 'true' });
  /** @type {Drawing} */
  drawing = { service: '', instances: [], links: [], troubles: new Map(), editing: false };
  /** @type {Layout} */
  layout = { boxes: new Map(), lanes: new Map() };
  /** @type {Map<string, HTMLElement>} In reading order. */
  nodes = new Map();

  #search = h('input', { type: 'search', placeholder: 'Find', 'aria-label': 'Find an instance', spellcheck: 'false' });
  #foundCount = h('span', { class: 'hint', role: 'status' });
  #trouble = button('', () => this.focus(this.#visitNext(this.#failing())), { class: 'bad' });
  #automatic = { key: '', layout: this.layout };
  #structure = '';
  #visited = '';

  /** @param {HTMLElement} element */
  constructor(element) {
    const { viewport } = this;
    const tools = h('div', { class: 'graph-tools' },
      this.#trouble,
      this.#foundCount,
      this.#search,
      iconButton('minus', 'Zoom out', () => viewport.zoom(1 / 1.3)),
      iconButton('plus', 'Zoom in', () => viewport.zoom(1.3)),
      iconButton('fit', 'Fit the graph', () => viewport.fit()));
    element.append(viewport.element, tools);
    this.#search.addEventListener('input', () => {
      this.#visited = '';
      if (this.#search.value) this.#visitNext(this.#found());
      this.#mark();
    });
    this.#search.addEventListener('keydown', (event) => {
      if (event.key !== 'Enter') return;
      event.preventDefault();
      // Among several the focus stays here, so that Enter goes on to the next.
      const found = this.#found();
      const name = this.#visitNext(found);
      this.#mark();
      if (found.length === 1) this.focus(name);
    });
    viewport.stage.addEventListener('keydown', (event) => this.#moveFocus(event));
    viewport.stage.addEventListener('focusin', ({ target }) => this.#setTabStop(/** @type {HTMLElement} */ (target)));
  }

  /** @param {Drawing} drawing */
  show(drawing) {
    const fresh = drawing.service !== this.drawing.service;
    const { service, editing, instances, links } = drawing;
    this.drawing = drawing;
    if (fresh) this.#search.value = '';
    const structure = JSON.stringify([service, editing, links, instances.map(({ name, type, inputs, outputs, at }) => [name, type, inputs, outputs, at])]);
    if (structure !== this.#structure) this.#build(fresh);
    this.#structure = structure;
    this.#mark();
  }

  /** @param {string} name */
  focus(name) {
    byKey(this.viewport.stage, name)?.focus();
  }

  /**
   * Returns where a wire meets a terminal.
   * @param {Port} port
   * @returns {Point}
   */
  pointOf({ instance, terminal, dir }) {
    const { x, y, width } = /** @type {Box} */ (this.layout.boxes.get(instance));
    const { inputs, outputs } = /** @type {Instance} */ (this.drawing.instances.find(({ name }) => name === instance));
    const row = (dir === 'in' ? inputs : outputs).indexOf(terminal);
    return { x: dir === 'in' ? x - PORT_RADIUS : x + width, y: y + NODE.head + (row + 0.5) * NODE.row };
  }

  /**
   * Shows an instance at another place, while it is dragged.
   * @param {string} name
   * @param {Point} point
   */
  move(name, { x, y }) {
    const boxes = new Map(this.layout.boxes).set(name, { .../** @type {Box} */ (this.layout.boxes.get(name)), x, y });
    const lanes = new Map([...this.layout.lanes].filter(([key]) => !key.split(' ').includes(name)));
    this.layout = { boxes, lanes };
    this.#arrange();
    this.#mark();
  }

  /** @param {boolean} fresh */
  #build(fresh) {
    const { instances, links } = this.drawing;
    const sizes = instances.map(sizeOf);
    const key = JSON.stringify([sizes, links]);
    if (key !== this.#automatic.key) this.#automatic = { key, layout: layOut(sizes, links) };
    this.layout = place(this.#automatic.layout, new Map(instances.flatMap(({ name, at }) => (at ? [[name, at.map(Number)]] : []))));

    /** @param {Instance} instance */
    const boxOf = ({ name }) => /** @type {Box} */ (this.layout.boxes.get(name));
    const ordered = instances.toSorted((a, b) => boxOf(a).x - boxOf(b).x || boxOf(a).y - boxOf(b).y);
    this.nodes = new Map(ordered.map((instance) => [instance.name, this.#node(instance)]));
    const { stage } = this.viewport;
    fill(stage, [this.wires, ...this.nodes.values()]);
    if (!stage.contains(document.activeElement)) this.#setTabStop(stage.querySelector('button'));
    this.#arrange();
    this.viewport.setSize(extentOf(this.layout), fresh);
  }

  #arrange() {
    const { boxes, lanes } = this.layout;
    for (const [name, { x, y, width, height }] of boxes) {
      Object.assign(this.nodes.get(name)?.style ?? {}, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
    }
    this.wires.replaceChildren(...this.drawing.links.map((link, i) => {
      const to = this.pointOf({ ...link.to, dir: 'in' });
      const bottom = Math.max(...[link.from, link.to].map(({ instance }) => /** @type {Box} */ (boxes.get(instance))).map(({ y, height }) => y + height));
      const d = wirePath(this.pointOf({ ...link.from, dir: 'out' }), to, lanes.get(laneKey(link)) ?? [], bottom);
      return svg('g', { 'data-wire': String(i) },
        svg('path', { class: 'wire', d }),
        svg('path', { class: 'arrow', d: `M${to.x} ${to.y}l-8 -4v8z` }),
        svg('path', { class: 'grip', d }));
    }));
  }

  /** @param {Instance} instance */
  #node(instance) {
    const { name, type, inputs, outputs } = instance;
    const head = button(h('strong', {}, name), () => changeView({ open: name }), { class: 'head', 'data-key': name, 'aria-label': `Open ${name}`, tabindex: '-1' });
    head.append(h('span', {}, type));
    return h('div', { class: 'node', 'data-instance': name },
      head,
      h('div', { class: 'ports in' }, ...inputs.map((terminal) => this.#port({ instance: name, terminal, dir: 'in' }))),
      h('div', { class: 'ports out' }, ...outputs.map((terminal) => this.#port({ instance: name, terminal, dir: 'out' }))),
      h('span', { class: 'count' }),
      h('span', { class: 'reason' }));
  }

  /** @param {Port} port */
  #port({ instance, terminal, dir }) {
    const { service, editing } = this.drawing;
    const name = terminalName({ service, instance, terminal }, dir);
    const label = editing ? `Wire ${dir === 'in' ? 'to' : 'from'} ${instance}/${labelOf(terminal, dir)}` : `Watch ${name}`;
    const toggle = () => (colorOf(name) === undefined ? addWatch(name) : removeWatch(name));
    const attributes = { class: 'port', 'data-key': name, 'data-terminal': terminal, 'data-dir': dir, 'aria-label': label, title: label, tabindex: '-1' };
    return button(h('span', {}, labelOf(terminal, dir)), () => editing || toggle(), attributes);
  }

  /** Shows what changes without a new layout: troubles, the search, the open instance and the colours of what is watched. */
  #mark() {
    const { service, links, troubles, editing } = this.drawing;
    const found = this.#found();
    const searching = this.#search.value !== '';
    setText(this.#foundCount, searching ? `${found.indexOf(this.#visited) + 1} of ${formatCount(found.length)}` : '');
    for (const [name, node] of this.nodes) {
      const { badge = '', reason = '', tone = '' } = troubles.get(name) ?? {};
      const [, , , count, why] = /** @type {Iterable<HTMLElement>} */ (node.children);
      setText(count, badge);
      setText(why, reason);
      why.title = reason;
      node.classList.toggle('troubled', troubles.has(name));
      node.dataset.tone = tone;
      node.classList.toggle('found', searching && name === this.#visited);
      node.classList.toggle('open', name === view.open);
      node.classList.toggle('faded', searching && !found.includes(name));
    }
    for (const port of editing ? [] : this.viewport.stage.querySelectorAll('.port')) {
      const color = colorOf(port.getAttribute('data-key') ?? '');
      port.setAttribute('aria-pressed', String(color !== undefined));
      paint(port, color);
    }
    links.forEach(({ from, to }, i) => {
      const color = colorOf(terminalName({ service, ...from }, 'out')) ?? colorOf(terminalName({ service, ...to }, 'in'));
      paint(this.wires.children[i], editing ? undefined : color);
    });
    const failing = this.#failing().length;
    this.#trouble.hidden = failing === 0;
    setText(this.#trouble, `${formatCount(failing)} ${editing ? 'to mend' : 'failing'}`);
  }

  #found() {
    const types = new Map(this.drawing.instances.map(({ name, type }) => [name, type]));
    return findAmong([...this.nodes.keys()], this.#search.value, (name) => [name, types.get(name) ?? '']);
  }

  #failing() {
    const { troubles } = this.drawing;
    return [...this.nodes.keys()].filter((name) => troubles.has(name) && !troubles.get(name)?.tone);
  }

  /**
   * Brings the next of some instances into view, and returns its name.
   * @param {string[]} names
   */
  #visitNext(names) {
    this.#visited = names[(names.indexOf(this.#visited) + 1) % names.length] ?? '';
    const node = this.nodes.get(this.#visited);
    if (node) this.viewport.reveal(node);
    return this.#visited;
  }

  /** @param {HTMLElement | null} stop */
  #setTabStop(stop) {
    if (!stop?.closest('.node')) return;
    this.viewport.stage.querySelector('.node [tabindex="0"]')?.setAttribute('tabindex', '-1');
    stop.tabIndex = 0;
  }

  /** @param {KeyboardEvent} event */
  #moveFocus(event) {
    const target = /** @type {HTMLElement} */ (event.target);
    const node = /** @type {HTMLElement | null} */ (target.closest('.node'));
    if (!node || event.shiftKey || event.altKey || event.ctrlKey || event.metaKey) return;
    const heads = Array.from(this.nodes.values(), (each) => each.querySelector('button'));
    const own = [...node.querySelectorAll('button')];
    const across = heads.indexOf(own[0]);
    const down = own.indexOf(/** @type {HTMLButtonElement} */ (target));
    /** @type {Record<string, HTMLElement | null | undefined>} */
    const targets = { ArrowLeft: heads[across - 1], ArrowRight: heads[across + 1], ArrowUp: own[down - 1], ArrowDown: own[down + 1], Home: heads[0], End: heads.at(-1) };
    if (!(event.key in targets)) return;
    event.preventDefault();
    targets[event.key]?.focus();
  }
}

/** @param {string} terminal */
const colorOf = (terminal) => view.watches.find((watch) => watch.terminal === terminal && watch.key === undefined)?.color;

/**
 * @param {Element} element
 * @param {number | undefined} color
 */
function paint(element, color) {
  if (color === undefined) element.removeAttribute('data-color');
  else element.setAttribute('data-color', String(color));
}

/**
 * Returns a size at which every name in a node can be read whole.
 * @param {Instance} instance
 */
function sizeOf({ name, type, inputs, outputs }) {
  /** @type {(font: string, texts: string[]) => number} */
  const widest = (font, texts) => {
    ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
    return Math.max(0, ...texts.map((text) => ruler.measureText(text).width));
  };
  const ports = widest('600 11.5px', inputs.map((input) => labelOf(input, 'in'))) + widest('600 11.5px', outputs.map((output) => labelOf(output, 'out')));
  const width = Math.max(NODE.minWidth, widest('600 13px', [name, type]) + 28, ports + 52);
  return { name, width: Math.ceil(width), height: NODE.head + Math.max(inputs.length, outputs.length) * NODE.row + NODE.foot };
}
