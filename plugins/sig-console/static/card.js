import { Chart } from './chart.js';
import { fill, h, iconButton, setText, show } from './dom.js';
import { formatCount, formatGap, formatInstant, formatNumber, formatValue } from './format.js';
import { Trace } from './trace.js';
import { splitKey, toggleWatch } from './view.js';

/** @import { Entry } from './queue.js' */
/** @import { Report } from './worker.js' */

export const COLORS = 8;
const LIST_ROWS = 100;

/** One watched terminal: a chart of its numbers, or a list of its values. */
export class Card {
  trace = new Trace();
  /** @type {Omit<Report, 'entries'> | undefined} */
  report;
  onScreen = false;

  /** @type {Trace | undefined} */
  #frozen;
  #from = 0;
  #listChosen = false;
  /** @type {Set<string>} */
  #hiddenFields = new Set();
  /** @type {WeakMap<Entry, HTMLElement>} */
  #rows = new WeakMap();
  #listed = -1;

  #reading = h('output', { class: 'reading', 'aria-live': 'off' });
  #legend = h('div', { class: 'legend' });
  #canvas = h('canvas', { role: 'img' });
  #list = h('ol', { class: 'values', tabindex: '0', 'aria-label': 'Values, newest first', hidden: true });
  #note = h('p', { class: 'note' });
  #received = h('span', { class: 'received' });
  #lost = h('span', { class: 'lost' });
  #chart = new Chart(this.#canvas);
  #listButton = iconButton('list', 'Show as a list', () => (this.#listChosen = !this.#listChosen));

  /**
   * @param {number} id
   * @param {string} key
   * @param {number} color
   */
  constructor(id, key, color) {
    this.id = id;
    this.key = key;
    this.color = color;
    const { path, dir } = splitKey(key);
    const [service, ...rest] = path.split('/');
    this.#canvas.setAttribute('aria-label', `Chart of ${key}`);
    this.element = h('article', { class: `card color-${color}`, 'aria-label': key },
      h('header', {},
        h('h3', { title: key }, h('span', {}, `${service} / `), rest.join(' / '), dir === 'in' && h('span', {}, ' (input)')),
        this.#listButton,
        iconButton('save', 'Save as JSON Lines', () => this.#save()),
        iconButton('close', 'Stop watching', () => toggleWatch(key))),
      h('div', { class: 'summary' }, this.#reading, this.#legend, h('span', { class: 'tally' }, this.#lost, this.#received)),
      h('div', { class: 'body' }, this.#canvas, this.#list, this.#note));
  }

  /**
   * While it is paused the card shows a copy, and the trace goes on.
   * @param {boolean} paused
   */
  setPaused(paused) {
    this.#frozen = paused ? this.trace.freeze() : undefined;
  }

  close() {
    this.#chart.close();
    this.element.remove();
  }

  /** Brings the text up to date. */
  describe() {
    const { series, latest, received, lost, revision, entries } = this.#shown;
    const { status = 'connecting', problem = '' } = this.report ?? {};
    const waiting = status === 'live' ? 'Waiting for a signal' : 'Connecting';
    setText(this.#note, problem || (latest && status === 'live' ? '' : waiting));
    this.#note.classList.toggle('bad', problem !== '');
    setText(this.#received, `${formatCount(received)} received`);
    setText(this.#lost, lost ? `${formatCount(lost)} lost` : '');

    const bare = series.size === 1 ? series.get('') : undefined;
    setText(this.#reading, bare ? formatNumber(bare.latest) : series.size === 0 && latest ? latest.type : '');
    this.#reading.classList.toggle('kind', !bare);
    const fields = bare ? [] : [...series];
    show(this.#legend, fields.map(([field]) => field), () => fields.map(([field], i) => this.#legendButton(field, i)));
    this.#legend.querySelectorAll('b').forEach((value, i) => setText(value, formatNumber(fields[i][1].latest)));

    this.#canvas.hidden = this.#listChosen || series.size === 0;
    this.#list.hidden = !this.#canvas.hidden || entries.length === 0;
    this.#listButton.hidden = series.size === 0;
    this.#listButton.setAttribute('aria-pressed', String(this.#listChosen));
    if (this.#list.hidden || !this.onScreen || this.#listed === revision) return;
    this.#listed = revision;
    fill(this.#list, entries.slice(-LIST_ROWS).reverse().map((entry) => this.#row(entry)));
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  draw(from, to) {
    this.#from = from;
    if (!this.onScreen || this.#canvas.hidden) return;
    const lines = Array.from(this.#shown.series, ([field, { buckets }], i) => ({ field, buckets, color: (this.color + i) % COLORS }));
    this.#chart.draw(lines.filter(({ field }) => !this.#hiddenFields.has(field)), this.#shown.breaks, from, to);
  }

  get #shown() {
    return this.#frozen ?? this.trace;
  }

  /**
   * @param {string} field
   * @param {number} position
   */
  #legendButton(field, position) {
    const click = () => {
      if (!this.#hiddenFields.delete(field)) this.#hiddenFields.add(field);
      mark();
    };
    const mark = () => button.setAttribute('aria-pressed', String(!this.#hiddenFields.has(field)));
    const button = h('button', { class: `color-${(this.color + position) % COLORS}`, title: field, click }, h('span', {}, field || 'value'), h('b'));
    mark();
    return button;
  }

  /** @param {Entry} entry */
  #row(entry) {
    const row = this.#rows.get(entry) ?? ('gap' in entry
      ? h('li', { class: 'gap' }, formatGap(entry.gap))
      : h('li', {}, h('time', {}, formatInstant(entry.t)), h('code', {}, formatValue(entry.value))));
    this.#rows.set(entry, row);
    return row;
  }

  #save() {
    const lines = this.#shown.toLines(this.#canvas.hidden ? -Infinity : this.#from);
    const href = URL.createObjectURL(new Blob(lines, { type: 'application/x-ndjson' }));
    h('a', { href, download: `${this.key.replace(/[/:]/g, '.')}.jsonl` }).click();
    URL.revokeObjectURL(href);
  }
}
