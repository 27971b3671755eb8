import { arrange, button, h, setText, show } from '../common/dom.js';
import { listFields, readingsIn } from '../common/fields.js';
import { formatAge, formatClock, formatCount, formatDate, formatInstant, isToday, plural } from '../common/format.js';
import { parseExact } from '../common/json.js';
import { view } from '../common/view.js';

/** @import { BoardBody } from '../store/picture.js' */

/** A tile's size, in units of the font's, with the space around it. A wall's tiles grow until they fill it. */
const TILE = { width: 11.6, height: 5.9, maxWallScale: 3 };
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
  /** @type {string[] | undefined} The fields that the terminal's alarm judges. */
  judged;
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

  /** Returns which tiles are in view. A wall has no search and does not scroll, so that trouble is always at its top. */
  wanted() {
    if (view.wall) this.element.scrollTop = 0;
    const { scrollTop, clientHeight } = this.element;
    const firstRow = Math.max(0, Math.floor(scrollTop / this.#rowHeight) - SPARE_ROWS);
    const rows = Math.ceil(clientHeight / this.#rowHeight) + 2 * SPARE_ROWS + 1;
    return { first: firstRow * this.#columns, count: rows * this.#columns, search: view.wall ? '' : this.#search.value.trim() };
  }

  /**
   * @param {BoardBody} body
   * @param {boolean} due Whether it is time to change text. A scroll is shown at once.
   * @param {boolean} known Whether the tiles can be relied on.
   */
  show(body, due, known) {
    if (!due && !this.#stale) return;
    this.#stale = false;
    this.#matching = body.matching;
    this.#first = body.first;
    this.#measure();
    this.#extent.style.height = `${Math.ceil(body.matching / this.#columns) * this.#rowHeight}px`;
    this.#grid.style.translate = `0 ${Math.floor(body.first / this.#columns) * this.#rowHeight}px`;
    this.#showTiles(body, known);
    this.#search.hidden = body.keys < MANY_KEYS;
    this.element.classList.toggle('large', body.keys >= MANY_KEYS);

    const { keys, trouble, doubtful, matching } = body;
    show(this.#counts, [keys, trouble, doubtful, matching, known], () => [
      trouble > 0 && h('b', { class: 'bad' }, `${formatCount(trouble)} ${known ? 'in alarm' : 'last known in alarm'}`),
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

  /**
   * @param {BoardBody} body
   * @param {boolean} known
   */
  #showTiles({ tiles, first, at }, known) {
    const focused = this.#grid.contains(document.activeElement) ? /** @type {HTMLElement} */ (document.activeElement) : undefined;
    const previous = this.#tiles;
    this.#tiles = new Map(tiles.map(({ key }) => [key, previous.get(key) ?? new TileView(key, this.#open)]));
    const elements = Array.from(this.#tiles.values(), ({ element }) => element);
    arrange(this.#grid, elements);
    for (const tile of tiles) this.#tiles.get(tile.key)?.show(tile, at, known, this.judged);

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
    if (!(event.key in moves) || view.wall) return;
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
  #shown = '';
  /** @type {number | undefined} When the key got its state, if its signal says so. */
  #since;

  /**
   * @param {string} key
   * @param {(key: string) => void} open
   */
  constructor(key, open) {
    // A long key loses its beginning, since keys mostly differ at the end.
    const name = h('span', { class: 'name' }, h('bdi', {}, key));
    this.element = button(name, () => view.wall || key === '' || open(key), { class: 'tile', tabindex: '-1' });
    this.element.append(this.#age, this.#value, this.#detail);
  }

  /**
   * @param {BoardBody['tiles'][number]} tile
   * @param {number} now
   * @param {boolean} known
   * @param {string[] | undefined} judged
   */
  show(tile, now, known, judged) {
    const { key, at, json, trouble, doubtful, remark, unjudged } = tile;
    const content = [json, at, remark, unjudged, known, judged].join();
    if (content !== this.#shown) {
      const { headline, detail, since } = describe(tile, known, judged);
      this.#shown = content;
      this.#since = since;
      this.element.title = `${key}\n${formatInstant(at)}\n${json}`;
      setText(this.#value, headline);
      setText(this.#detail, [detail, known && remark].filter(Boolean).join(' · '));
    }
    this.element.classList.toggle('trouble', trouble);
    this.element.classList.toggle('doubtful', doubtful || Boolean(unjudged));
    this.element.classList.toggle('dated', this.#since !== undefined);
    const when = this.#since === undefined ? formatAge((now - at) / 1000) : `since ${formatSince(this.#since)}`;
    setText(this.#age, known && !unjudged ? `${when}${doubtful ? ' ?' : ''}` : '');
  }
}

/** @param {number} t */
const formatSince = (t) => (isToday(t) ? formatClock(t).slice(0, 5) : formatDate(t));

/**
 * Puts a keyed value in two lines: its state or first field, and the rest. What is not known is never called OK.
 * @param {BoardBody['tiles'][number]} tile
 * @param {boolean} known
 * @param {string[] | undefined} judged
 * @returns {{ headline: string, detail: string, since?: number }}
 */
function describe({ key, json, trouble, unjudged }, known, judged) {
  const value = json.endsWith('}') ? parseExact(json) : undefined;
  if (!value) return { headline: trouble ? 'Alarm' : '…', detail: json };
  if (typeof value.state === 'boolean') {
    const state = trouble ? 'Alarm' : 'OK';
    if (!known) return { headline: 'Unknown', detail: `was ${state}` };
    if (value.forgotten === true) return { headline: 'Unknown', detail: 'no longer watched' };
    if (unjudged) return { headline: trouble ? state : 'Unknown', detail: 'unusable signal' };
    const reading = readingsIn(value.value ?? value, key, judged).filter(([name]) => !['state', 'prev_state', 'since'].includes(name));
    const since = typeof value.since === 'string' ? Date.parse(value.since) : NaN;
    return { headline: state, detail: listFields(reading), since: since || undefined };
  }
  const fields = readingsIn(value, key);
  const main = fields.find(([name]) => name === 'value' || name === 'mean') ?? fields[0];
  if (!main) return { headline: '–', detail: '' };
  return { headline: main[1], detail: [main[0], listFields(fields.filter((field) => field !== main))].filter(Boolean).join(' · ') };
}
