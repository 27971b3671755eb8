import { button, download, h, setText } from '../common/dom.js';
import { formatClock, formatDate, localStyle, messageOf } from '../common/format.js';
import { Filters } from './filters.js';

/** @import { Child } from '../common/dom.js' */
/** @import { Host } from '../shell/host.js' */

/**
 * @typedef {object} Kind
 * @property {'journal' | 'report'} name
 * @property {ConstructorParameters<typeof Filters>[1]} filters
 * @property {() => Record<string, string>} query What the view asks for.
 * @property {(host: Host, query: Record<string, string>, signal: AbortSignal) => Promise<Sheet>} read
 */

/**
 * @typedef {object} Sheet
 * @property {string} title
 * @property {number} from
 * @property {number} completeFrom The time from which the host has every event.
 * @property {(whole: boolean) => Child[]} content On paper it is whole, as far as it has been read.
 */

/** @param {number} t */
export const formatMoment = (t) => `${formatDate(t)} ${formatClock(t)}`;

/**
 * Makes a table whose rows become blocks on a narrow screen, where each cell names its column.
 * @param {string[]} titles
 * @param {string[][]} rows
 */
export function tableOf(titles, rows) {
  const body = h('tbody');
  for (const row of rows) body.append(h('tr', {}, ...row.map((text, i) => h('td', { 'data-title': titles[i] }, text))));
  return h('table', {}, h('thead', {}, h('tr', {}, ...titles.map((title) => h('th', { scope: 'col' }, title)))), body);
}

/** A page about the past, to read, print and save. It says when it was read, since it does not follow the host. */
export class RecordPage {
  #host;
  #kind;
  #filters;
  #asked = '';
  #reading = new AbortController();
  /** @type {Sheet | undefined} */
  #sheet;

  #title = h('h2');
  #status = h('p', { class: 'hint', role: 'status' });
  #warning = h('p', { class: 'notice', role: 'alert' });
  #content = h('div', { class: 'table' });

  /**
   * @param {Host} host
   * @param {Kind} kind
   */
  constructor(host, kind) {
    this.#host = host;
    this.#kind = kind;
    this.#filters = new Filters(host, kind.filters);
    const buttons = h('span', { class: 'actions' }, button('Refresh', () => this.#read()), button('Print', () => print()), button('Save as CSV', () => this.#save()));
    this.element = h('div', { class: `record ${kind.name}` }, h('div', { class: 'list-tools' }, this.#filters.element, buttons), this.#title, this.#status, this.#warning, this.#content);
    addEventListener('beforeprint', () => this.#showSheet(true));
    addEventListener('afterprint', () => this.#showSheet(false));
  }

  update() {
    this.#filters.update();
    if (this.#host.survey && JSON.stringify(this.#kind.query()) !== this.#asked) void this.#read();
  }

  /** Has it read afresh when it is next shown. */
  leave() {
    this.#asked = '';
  }

  async #read() {
    const query = this.#kind.query();
    this.#asked = JSON.stringify(query);
    this.#reading.abort();
    this.#reading = new AbortController();
    const { signal } = this.#reading;
    this.#sheet = undefined;
    this.#showSheet(false);
    setText(this.#status, 'Reading');
    setText(this.#warning, '');
    try {
      const sheet = await this.#kind.read(this.#host, query, signal);
      const { service, instance, key } = query;
      const scope = [key, [service, instance].filter(Boolean).join('/')].filter(Boolean).join(' in ') || 'All services';
      this.#sheet = sheet;
      this.#showSheet(false);
      setText(this.#status, `${scope} of ${location.host}. Read on ${formatMoment(this.#host.now())}; times are in ${localStyle().tz}.`);
      setText(this.#warning, sheet.completeFrom > sheet.from ? this.#explainBeginning(sheet.completeFrom) : '');
    } catch (error) {
      if (signal.aborted) return;
      setText(this.#status, '');
      setText(this.#warning, `The ${this.#kind.name} cannot be read: ${messageOf(error)}`);
    }
  }

  /** @param {number} completeFrom */
  #explainBeginning(completeFrom) {
    const advice = this.#host.hasModule('history') ? '' : ' To keep more, start sighost with --module history.';
    return `The journal is complete only from ${formatMoment(completeFrom)}.${advice}`;
  }

  /** @param {boolean} whole */
  #showSheet(whole) {
    setText(this.#title, this.#sheet?.title ?? '');
    this.#content.replaceChildren(h('div', {}, ...(this.#sheet?.content(whole) ?? [])));
  }

  async #save() {
    const { name, query } = this.#kind;
    const { month } = query();
    try {
      const file = await this.#host.file(`/alarms/${name}?${new URLSearchParams({ ...query(), format: 'csv', ...localStyle() })}`);
      download(`alarms-${name}${month ? `-${month}` : ''}.csv`, file);
    } catch (error) {
      setText(this.#warning, `Nothing was saved: ${messageOf(error)}`);
    }
  }
}
