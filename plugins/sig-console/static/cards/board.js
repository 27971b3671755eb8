import { button, h, setText, show } from '../common/dom.js';
import { formatAge, formatCount, formatInstant, plural } from '../common/format.js';
import { parseExact } from '../common/json.js';
import { view } from '../common/view.js';
import { fieldsIn, listFields } from './fields.js';

/** @import { BoardBody } from '../store/picture.js' */

/** A tile's size, in units of the font's, with the space around it. A wall's tiles grow until they fill it. */
const TILE = { width: 10.6, height: 5.9, maxWallScale: 3 };
const SPARE_ROWS = 2;
/** A board of so many keys gets a search, and twice the width. */
const MANY_KEYS = 10;

/** One tile for each key. Only the rows in view exist in the page, so that thousands cost no more than a screenful. */
export class Board {
  #grid = h('div', { class: 'tiles', keydown: (event) => this.#moveFocus(event) });
  #extent = h('div', {}, this.#grid);
  element = h('div', { class: 'board', role: 'group', 'aria-label': 'Keys, trouble first', tabindex: '-1' }, this.#extent);
  #counts = h('span', { class: 'counts' });
  #search = h('input', { type: 'search', placeholder: 'Find a key', 'aria-label': 'Find a key', spellcheck: 'false' });
  summary = h('span', { class: 'board-summary' }, this.#counts, this.#search);

  /** @type {Map<string, TileView>} */
  #tiles = new Map();
  #columns = 1;
  #rowHeight = 1;
  #matching = 0;
  #first = 0;
  #stale = true;
  /** @type {number | undefined} The position of a tile that gets the focus once it exists. */
  #focusNext;
  #redraw;
  #open;

  /**
   * @param {() => void} redraw
   * @param {(key: string) => void} open
   */
  constructor(redraw, open) {
    this.#open = open;
    this.#redraw = () => {
      this.#stale = true;
      redraw();
    };
    this.element.addEventListener('scroll', () => this.wanted().first !== this.#first && this.#redraw());
    this.#search.addEventListener('input', this.#redraw);
  }

  /** Returns which tiles are in view. */
  wanted() {
    const { scrollTop, clientHeight } = this.element;
    const firstRow = Math.max(0, Math.floor(scrollTop / this.#rowHeight) - SPARE_ROWS);
    const rows = Math.ceil(clientHeight / this.#rowHeight) + 2 * SPARE_ROWS + 1;
    return { first: firstRow * this.#columns, count: rows * this.#columns, search: this.#search.value.trim() };
  }

  /**
   * @param {BoardBody} body
   * @param {boolean} due Whether it is time to change text. A scroll is shown at once.
   */
  show(body, due) {
    if (!due && !this.#stale) return;
    this.#stale = false;
    this.#matching = body.matching;
    this.#first = body.first;
    this.#measure();
    this.#extent.style.height = `${Math.ceil(body.matching / this.#columns) * this.#rowHeight}px`;
    this.#grid.style.translate = `0 ${Math.floor(body.first / this.#columns) * this.#rowHeight}px`;
    this.#showTiles(body);
    this.#search.hidden = body.keys < MANY_KEYS;
    this.element.classList.toggle('large', body.keys >= MANY_KEYS);

    const { keys, trouble, doubtful, matching } = body;
    show(this.#counts, [keys, trouble, doubtful, matching], () => [
      trouble > 0 && h('b', { class: 'bad' }, `${formatCount(trouble)} in alarm`),
      h('span', {}, matching === keys ? plural(keys, 'key') : `${formatCount(matching)} of ${plural(keys, 'key')}`),
      doubtful > 0 && h('span', { class: 'warn' }, `${formatCount(doubtful)} not heard since a gap`),
    ]);
  }

  #measure() {
    const { clientWidth, clientHeight } = this.element;
    const em = Number.parseFloat(getComputedStyle(this.element).fontSize);
    /** @param {number} scale */
    const columnsAt = (scale) => Math.max(1, Math.floor(clientWidth / (TILE.width * em * scale)));
    /** @param {number} scale */
    const overflowsAt = (scale) => Math.ceil(this.#matching / columnsAt(scale)) * TILE.height * em * scale > clientHeight;
    let scale = view.wall ? TILE.maxWallScale : 1;
    while (scale > 1 && overflowsAt(scale)) scale = Math.max(1, scale - 0.1);

    const columns = columnsAt(scale);
    const rowHeight = Math.floor(TILE.height * em * scale);
    if (columns === this.#columns && rowHeight === this.#rowHeight) return;
    this.#columns = columns;
    this.#rowHeight = rowHeight;
    Object.assign(this.#grid.style, { fontSize: `${scale}em`, gridTemplateColumns: `repeat(${columns}, minmax(0, 1fr))`, gridAutoRows: `${rowHeight}px` });
    this.#redraw();
  }

  /** @param {BoardBody} body */
  #showTiles({ tiles, first, at }) {
    const focused = this.#grid.contains(document.activeElement) ? /** @type {HTMLElement} */ (document.activeElement) : undefined;
    const previous = this.#tiles;
    this.#tiles = new Map(tiles.map(({ key }) => [key, previous.get(key) ?? new TileView(key, this.#open)]));
    for (const [key, tile] of previous) if (!this.#tiles.has(key)) tile.element.remove();
    const elements = Array.from(this.#tiles.values(), ({ element }) => element);
    elements.forEach((element, i) => {
      if (this.#grid.children[i] !== element) this.#grid.insertBefore(element, this.#grid.children[i] ?? null);
    });
    for (const tile of tiles) this.#tiles.get(tile.key)?.show(tile, at);

    // The board is one stop for Tab; arrows move within it.
    const wanted = this.#focusNext === undefined ? undefined : elements[this.#focusNext - first];
    const current = wanted ?? (focused?.isConnected ? focused : elements[0]);
    const previousStop = this.#grid.querySelector('[tabindex="0"]');
    if (previousStop !== current) {
      previousStop?.setAttribute('tabindex', '-1');
      current?.setAttribute('tabindex', '0');
    }
    if (wanted) this.#focusNext = undefined;
    if ((wanted || focused) && current !== document.activeElement) current?.focus({ preventScroll: !wanted });
  }

  /** @param {KeyboardEvent} event */
  #moveFocus(event) {
    const from = this.#focusNext ?? this.#first + [...this.#grid.children].indexOf(/** @type {Element} */ (event.target));
    /** @type {Record<string, number>} */
    const moves = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -this.#columns, ArrowDown: this.#columns, Home: -Infinity, End: Infinity };
    if (!(event.key in moves)) return;
    event.preventDefault();
    this.#focusNext = Math.max(0, Math.min(this.#matching - 1, from + moves[event.key]));
    const top = Math.floor(this.#focusNext / this.#columns) * this.#rowHeight;
    const { scrollTop, clientHeight } = this.element;
    this.element.scrollTop = Math.max(top + this.#rowHeight - clientHeight, Math.min(top, scrollTop));
    this.#redraw();
  }
}

class TileView {
  #value = h('b');
  #detail = h('span', { class: 'detail' });
  #age = h('span', { class: 'age' });
  #shown = { json: '', t: 0 };

  /**
   * @param {string} key
   * @param {(key: string) => void} open
   */
  constructor(key, open) {
    // A long key loses its beginning, since keys mostly differ at the end.
    const name = h('span', { class: 'name' }, h('bdi', {}, key));
    this.element = button(name, () => view.wall || open(key), { class: 'tile', tabindex: '-1' });
    this.element.append(this.#age, this.#value, this.#detail);
  }

  /**
   * @param {BoardBody['tiles'][number]} tile
   * @param {number} at
   */
  show({ key, t, json, trouble, doubtful }, at) {
    this.element.classList.toggle('trouble', trouble);
    this.element.classList.toggle('doubtful', doubtful);
    setText(this.#age, `${formatAge((at - t) / 1000)}${doubtful ? ' ?' : ''}`);
    if (json === this.#shown.json && t === this.#shown.t) return;
    this.#shown = { json, t };
    this.element.title = `${key}\n${formatInstant(t)}\n${json}`;
    const { headline, detail } = describe(json, trouble);
    setText(this.#value, headline);
    setText(this.#detail, detail);
  }
}

/**
 * Puts a keyed value in two lines: its state or first field, and the rest.
 * @param {string} json
 * @param {boolean} trouble
 */
function describe(json, trouble) {
  if (!json.endsWith('}')) return { headline: trouble ? 'Alarm' : '…', detail: json };
  const value = parseExact(json);
  if (typeof value.state === 'boolean') {
    const reading = fieldsIn(value.value ?? value).filter(([name]) => !['state', 'prev_state', 'since'].includes(name));
    return { headline: trouble ? 'Alarm' : 'OK', detail: listFields(reading) };
  }
  const fields = fieldsIn(value);
  const main = fields.find(([name]) => name === 'value' || name === 'mean') ?? fields[0];
  if (!main) return { headline: '–', detail: '' };
  return { headline: main[1], detail: [main[0], listFields(fields.filter((field) => field !== main))].filter(Boolean).join(' · ') };
}
