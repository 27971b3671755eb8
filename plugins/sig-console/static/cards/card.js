import { breakable, h, iconButton, setText, show } from '../common/dom.js';
import { fieldsIn, listFields } from '../common/fields.js';
import { formatAge, formatCount, formatLosses, formatTime, shortenNumber } from '../common/format.js';
import { parseExact } from '../common/json.js';
import { splitTerminal } from '../common/terminals.js';
import { addWatch, adjustWatch, idOf, removeWatch, view } from '../common/view.js';
import { ownTime } from '../store/recording.js';
import { Board } from './board.js';
import { Chart } from './chart.js';
import { Legend } from './legend.js';
import { List } from './list.js';
import { saveControls } from './save.js';
import { Wave } from './wave.js';

/** @import { Mode, Watch } from '../common/view.js' */
/** @import { Host } from '../shell/host.js' */
/** @import { Body, Picture, Request, Span } from '../store/picture.js' */
/** @import { Signal } from '../store/recording.js' */
/** @import { Store } from './store.js' */

/**
 * @typedef {object} Surroundings What a card needs of the deck.
 * @property {Host} host
 * @property {Store} store
 * @property {() => Span} span
 * @property {() => number | undefined} rise When the alarm that is shown rose.
 * @property {() => void} redraw
 * @property {(id: string) => void} reveal Scrolls another card into view.
 */

/** Text changes less often than lines, to stay readable. */
const TEXT_MS = 200;
const NOTE_MS = 8000;
/** A newer value shows no age. */
const FRESH_SECONDS = 5;
/** @type {Record<Mode, string>} */
const MODE_LABELS = { board: 'Show as a board', chart: 'Show as a chart', wave: 'Show as a waveform', list: 'Show as a list' };

/** One watched terminal, or one key of it. */
export class Card {
  /** Why it is not live. Empty while the host confirms its terminal, its service and its connection. */
  doubt = 'connecting';

  #watch;
  #around;
  #describedAt = -Infinity;
  /** @type {Mode} */
  #mode = 'list';
  #remark = { text: '', until: 0 };

  #modes = h('span', { class: 'modes' });
  #reading = h('output', { class: 'reading', 'aria-live': 'off' });
  #age = h('span', { class: 'age' });
  #received = h('span', { class: 'received' });
  #lost = h('span', { class: 'lost' });
  #warning = h('p', { class: 'warning', role: 'status' });
  #footnote = h('p', { class: 'footnote', role: 'status' });
  #placeholder = h('p', { class: 'placeholder' }, 'Connecting');
  #body = h('div', { class: 'body' });
  #legend = new Legend((hidden) => adjustWatch(this.id, { hidden }));
  #chart;
  #wave;
  #list = new List();
  #board;

  /**
   * @param {Watch} watch
   * @param {Surroundings} around
   */
  constructor(watch, around) {
    this.id = idOf(watch);
    this.#watch = watch;
    this.#around = around;
    this.#chart = new Chart(this.id, around);
    this.#wave = new Wave(this.id);
    this.#board = new Board(around.redraw, (key) => {
      addWatch(watch.terminal, key);
      around.reveal(idOf({ terminal: watch.terminal, key }));
    });
    const save = saveControls(watch, around, () => this.#mode, (text) => (this.#remark = { text, until: performance.now() + NOTE_MS }));
    this.#body.append(this.#board.element, this.#chart.element, this.#wave.element, this.#list.element, this.#placeholder);
    this.element = h('article', { class: 'card', 'aria-label': this.id, 'data-mode': 'empty' },
      h('header', {},
        titleOf(watch),
        h('span', { class: 'tools' }, this.#modes, ...save, iconButton('close', 'Stop watching', () => removeWatch(this.id)))),
      this.#warning,
      h('div', { class: 'summary' }, this.#board.summary, this.#legend.element, this.#reading,
        h('span', { class: 'tally' }, this.#age, this.#lost, this.#received)),
      this.#body,
      this.#footnote);
  }

  /** @param {Watch} watch */
  setWatch(watch) {
    this.#watch = watch;
    this.element.dataset.color = String(watch.color);
    this.#describedAt = -Infinity;
  }

  close() {
    this.#chart.close();
    this.#wave.close();
    this.element.remove();
  }

  /** @returns {Request} */
  request() {
    const visible = !this.element.classList.contains('off-screen');
    return { id: this.id, mode: this.#watch.mode, visible, pixels: Math.max(100, this.#body.clientWidth), tiles: this.#board.wanted() };
  }

  /**
   * @param {Picture} picture
   * @param {Span} span
   * @param {boolean} hasTransport
   */
  show(picture, span, hasTransport) {
    const { body, mode } = picture;
    const now = performance.now();
    const describe = now - this.#describedAt >= TEXT_MS || mode !== this.#mode;
    this.#mode = mode;
    if (describe) {
      this.#describedAt = now;
      this.#describe(picture, span, hasTransport);
    }
    if (body?.mode === 'chart') this.#chart.show(body, span, this.#watch);
    if (body?.mode === 'wave') this.#wave.show(body, this.#watch);
    if (body?.mode === 'board') this.#board.show(body, describe, span.held || this.doubt === '');
    if (body?.mode === 'list' && describe) this.#list.show(body);
  }

  /**
   * @param {Picture} picture
   * @param {Span} span
   * @param {boolean} hasTransport
   */
  #describe(picture, span, hasTransport) {
    const { newest, mode, modes, body } = picture;
    const empty = !newest && mode === 'list' && !(body?.mode === 'list' && body.entries.length > 0);
    this.doubt = this.#doubtOf(picture, hasTransport);
    this.#board.judged = this.#around.host.standingOf(this.#watch.terminal)?.fields;
    const starting = this.doubt === 'connecting' && !newest;
    const warning = span.held || starting || !this.doubt ? '' : `Not live: ${this.doubt}`;
    this.element.dataset.mode = empty ? 'empty' : mode;
    this.element.classList.toggle('stale', warning !== '');
    setText(this.#warning, warning);
    setText(this.#placeholder, empty && !warning ? placeholderOf(picture, span, this.doubt) : '');
    setText(this.#footnote, this.#footnoteOf(picture, span));
    // The count is the whole terminal's, so a key's card has none.
    const counted = !span.held && picture.received > 0 && this.#watch.key === undefined;
    setText(this.#received, counted ? `${formatCount(picture.received)} received` : '');
    setText(this.#lost, formatLosses(picture.losses));
    this.#lost.classList.toggle('earlier', picture.lostAt < span.from && !picture.overtaken);
    show(this.#modes, [modes, mode], () => (modes.length > 1 ? modes : []).map((choice) => {
      const chooser = iconButton(choice, MODE_LABELS[choice], () => adjustWatch(this.id, { mode: choice === modes[0] ? undefined : choice }));
      chooser.setAttribute('aria-pressed', String(choice === mode));
      return chooser;
    }));
    if (body) this.#legend.show(body, this.#watch);
    this.#showReading(picture, span);
  }

  /**
   * @param {Picture} picture
   * @param {Span} span
   */
  #showReading({ newest, mode, overtaken, body }, span) {
    // A board's tiles are its readings. Only a signal without a key needs another place.
    const shown = mode === 'board' && newest?.key !== undefined ? undefined : newest;
    const scalar = shown !== undefined && shown.type !== 'map' && shown.type !== 'list';
    setText(this.#reading, shown ? readingOf(shown, body, this.#watch) : '');
    this.#reading.title = shown?.json ?? '';
    this.#reading.classList.toggle('scalar', scalar && shown.json.length <= 24);

    const seconds = shown ? (span.to - ownTime(shown)) / 1000 : 0;
    const age = seconds < FRESH_SECONDS ? '' : `${formatAge(seconds)} ago`;
    const when = shown && span.held ? `at ${formatTime(ownTime(shown))}` : age;
    setText(this.#age, [when, shown && overtaken && 'before a gap'].filter(Boolean).join(', '));
  }

  /**
   * @param {Picture} picture
   * @param {boolean} hasTransport
   */
  #doubtOf({ status, problem }, hasTransport) {
    const { host } = this.#around;
    const standing = host.standingOf(this.#watch.terminal);
    if (!host.survey) return 'connecting';
    if (!host.reachable) return `no answer since ${formatTime(host.silentSince)}`;
    if (standing?.problem) return standing.problem;
    if (!hasTransport) return 'neither signal_feed nor long_poll is running';
    if (problem) return problem;
    return standing && status === 'live' ? '' : 'connecting';
  }

  /**
   * @param {Picture} picture
   * @param {Span} span
   */
  #footnoteOf({ body, cause, pastProblem, status }, span) {
    if (performance.now() < this.#remark.until) return this.#remark.text;
    if (cause) return cause;
    if (pastProblem && status === 'live' && this.#around.host.reachable) return `No history: ${pastProblem}`;
    if (body?.mode === 'board' && body.full) return `Only the first ${formatCount(body.keys)} keys are shown.`;
    if (body?.mode === 'board' && span.held) return `As it was at ${formatTime(body.at)}`;
    if (body?.mode === 'board' && body.unrecordedAt) return `The history has a gap at ${formatTime(body.unrecordedAt)}. Tiles from before it may have missed a change.`;
    if (body?.mode === 'board' && body.heardFrom) return `Only keys that have been heard since ${formatTime(body.heardFrom)}.`;
    if (body?.mode === 'chart' && body.moreFields && !view.wall) return 'It has more fields than a chart shows. The list has them all.';
    return '';
  }
}

/** @param {Watch} watch */
function titleOf({ terminal, key }) {
  const { path, dir } = splitTerminal(terminal);
  const [service, ...rest] = path.split('/');
  return h('h3', {},
    h('span', {}, ...breakable(service), ' / '),
    ...breakable(rest.join(' / ')),
    dir === 'in' && h('span', {}, ' (input)'),
    key !== undefined && h('span', { class: 'key' }, key));
}

/**
 * Returns what the legend and the list do not say of the newest value.
 * @param {Signal} signal
 * @param {Body | undefined} body
 * @param {Watch} watch
 */
function readingOf({ type, json }, body, { key, by = 'key' }) {
  if (type !== 'map' && type !== 'list') return shortenNumber(json);
  if (body?.mode === 'list' || body?.mode === 'wave') return '';
  const cutShort = json.endsWith('…');
  if (cutShort || body?.mode !== 'chart') return json;
  const charted = body.lines.filter(({ last }) => last.at(-1) !== null).map(({ field }) => field);
  return listFields(fieldsIn(parseExact(json)).filter(([name]) => !charted.includes(name) && (key === undefined || name !== by)));
}

/**
 * @param {Picture} picture
 * @param {Span} span
 * @param {string} doubt
 */
function placeholderOf({ loading }, span, doubt) {
  if (loading) return 'Reading the history';
  if (span.held) return `Paused, with no signal known before ${formatTime(span.to)}`;
  return doubt ? 'Connecting' : 'Waiting for a signal';
}
