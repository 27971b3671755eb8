import { drag, iconButton, svg } from '../common/dom.js';
import { labelOf } from '../common/terminals.js';
import { wirePath } from '../service/layout.js';

/** @import { Graph, Port } from '../service/graph.js' */
/** @import { Box } from '../service/layout.js' */
/** @import { Editor } from './editor.js' */

const GRID = 10;
/** @type {Record<string, number[]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Lets the graph be changed by pointer and by keyboard while it shows a draft. */
export class Wiring {
  #graph;
  #editorOf;
  /** @type {Port | undefined} The terminal that was pressed, and waits for the wire's other end. */
  #begun;

  /**
   * @param {Graph} graph
   * @param {() => Editor | undefined} editorOf
   */
  constructor(graph, editorOf) {
    this.#graph = graph;
    this.#editorOf = editorOf;
    const { element } = graph.viewport;
    element.addEventListener('pointerdown', (event) => this.#whileEditing((editor) => this.#press(editor, event)));
    element.addEventListener('click', (event) => this.#whileEditing((editor) => this.#click(editor, event)));
    element.addEventListener('keydown', (event) => this.#whileEditing((editor) => this.#key(editor, event)));
  }

  /** @param {(editor: Editor) => void} handle */
  #whileEditing(handle) {
    const editor = this.#editorOf();
    if (editor?.ready) handle(editor);
  }

  /**
   * @param {Editor} editor
   * @param {PointerEvent} press
   */
  #press(editor, press) {
    const target = /** @type {Element} */ (press.target);
    const port = portOf(target);
    if (press.button !== 0) return;
    if (port) this.#dragWire(editor, port, press);
    else if (target.closest('.head')) this.#dragNode(editor, instanceOf(target), press);
  }

  /**
   * @param {Editor} editor
   * @param {Port} port
   * @param {PointerEvent} press
   */
  #dragWire(editor, port, press) {
    const graph = this.#graph;
    const loose = svg('path', { class: 'loose' });
    drag(press, (_dx, _dy, event) => {
      const ends = [graph.pointOf(port), graph.viewport.pointOf(event)];
      const [from, to] = port.dir === 'out' ? ends : ends.reverse();
      loose.setAttribute('d', wirePath(from, to, [], Math.max(from.y, to.y)));
      graph.wires.append(loose);
      graph.viewport.stage.dataset.wiring = port.dir;
    }, (event) => {
      loose.remove();
      const under = document.elementFromPoint(event.clientX, event.clientY);
      // A wire that is dropped anywhere on an instance goes to its first terminal that fits.
      const other = portOf(under?.closest(`.port:not([data-dir="${port.dir}"])`) ?? under?.closest('.node')?.querySelector(`.port:not([data-dir="${port.dir}"])`));
      const slipped = other?.instance === port.instance && !under?.closest('.port');
      this.#finish(editor, port, event.type === 'pointerup' && !slipped ? other : undefined);
    });
  }

  /**
   * @param {Editor} editor
   * @param {string} name
   * @param {PointerEvent} press
   */
  #dragNode(editor, name, press) {
    const graph = this.#graph;
    const { x, y } = /** @type {Box} */ (graph.layout.boxes.get(name));
    let at = [x, y];
    drag(press, (dx, dy) => {
      graph.viewport.hold();
      at = [x + dx / graph.viewport.scale, y + dy / graph.viewport.scale].map((number) => Math.max(GRID, Math.round(number / GRID) * GRID));
      graph.move(name, { x: at[0], y: at[1] });
    }, () => editor.move(name, at));
  }

  /**
   * @param {Editor} editor
   * @param {MouseEvent} event
   */
  #click(editor, event) {
    const target = /** @type {Element} */ (event.target);
    const port = portOf(target);
    const begun = this.#graph.viewport.stage.querySelector('.begun') ? this.#begun : undefined;
    const wire = target.closest('[data-wire]');
    if (begun && port?.dir !== begun.dir) return this.#finish(editor, begun, port);
    if (wire) return this.#offerRemoval(editor, wire, event);
    if (!port) return;
    this.#finish(editor, port, undefined);
    this.#begun = port;
    target.closest('.port')?.classList.add('begun');
    this.#graph.viewport.stage.dataset.wiring = port.dir;
    editor.prompt = `Press an ${port.dir === 'out' ? 'input' : 'output'} to wire ${port.instance}/${labelOf(port.terminal, port.dir)} to it. Escape cancels.`;
    editor.render();
  }

  /**
   * Ends the drawing of a wire.
   * @param {Editor} editor
   * @param {Port} first
   * @param {Port | undefined} second Absent if it was given up.
   */
  #finish(editor, first, second) {
    const { stage } = this.#graph.viewport;
    stage.querySelector('.begun')?.classList.remove('begun');
    delete stage.dataset.wiring;
    this.#begun = undefined;
    editor.prompt = '';
    if (second) editor.draft.change(editor.document.connect(first.dir === 'out' ? { from: first, to: second } : { from: second, to: first }));
    editor.render();
  }

  /**
   * @param {Editor} editor
   * @param {Element} wire
   * @param {MouseEvent} event
   */
  #offerRemoval(editor, wire, event) {
    const { viewport, drawing } = this.#graph;
    const link = drawing.links[Number(wire.getAttribute('data-wire'))];
    const remove = () => {
      this.#graph.focus(link.to.instance);
      editor.draft.change(editor.document.disconnect([link]));
    };
    const offer = iconButton('close', 'Remove this wire', remove);
    const { x, y } = viewport.pointOf(event);
    offer.classList.add('unwire');
    Object.assign(offer.style, { left: `${x}px`, top: `${y}px` });
    offer.addEventListener('keydown', ({ key }) => isDelete(key) && remove());
    offer.addEventListener('blur', () => {
      wire.classList.remove('chosen');
      offer.hidden = true;
    });
    wire.classList.add('chosen');
    viewport.stage.querySelector('.unwire')?.remove();
    viewport.stage.append(offer);
    offer.focus();
  }

  /**
   * @param {Editor} editor
   * @param {KeyboardEvent} event
   */
  #key(editor, event) {
    const target = /** @type {Element} */ (event.target);
    const name = instanceOf(target);
    const port = portOf(target);
    if (!name) return;
    if (event.key === 'Escape' && this.#begun) {
      this.#finish(editor, this.#begun, undefined);
    } else if (isDelete(event.key) && port) {
      const end = port.dir === 'in' ? 'to' : 'from';
      editor.draft.change(editor.document.disconnect(this.#graph.drawing.links.filter((link) => link[end].instance === name && link[end].terminal === port.terminal)));
    } else if (isDelete(event.key)) {
      editor.remove(name);
    } else if (event.shiftKey && event.key in ARROWS) {
      const { x, y } = /** @type {Box} */ (this.#graph.layout.boxes.get(name));
      const [dx, dy] = ARROWS[event.key];
      editor.move(name, [x + 2 * GRID * dx, y + 2 * GRID * dy], `move ${name}`);
    } else {
      return;
    }
    event.preventDefault();
  }
}

/** @param {string} key */
const isDelete = (key) => key === 'Delete' || key === 'Backspace';

/** @param {Element} element */
const instanceOf = (element) => element.closest('.node')?.getAttribute('data-instance') ?? '';

/**
 * @param {Element | null | undefined} element
 * @returns {Port | undefined}
 */
function portOf(element) {
  const port = element?.closest('.port');
  if (!port) return undefined;
  return { instance: instanceOf(port), terminal: port.getAttribute('data-terminal') ?? '', dir: port.getAttribute('data-dir') === 'in' ? 'in' : 'out' };
}
