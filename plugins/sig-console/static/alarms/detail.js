import { arrange, button, h, setText } from '../common/dom.js';
import { fieldsIn } from '../common/fields.js';
import { formatTime, messageOf } from '../common/format.js';
import { Inquiry } from '../common/inquiry.js';
import { terminalName } from '../common/terminals.js';
import { adjustView, freshLink, limitSpan, view } from '../common/view.js';
import { askToReset } from '../service/reset.js';
import { servicePath } from '../shell/host.js';
import { DEFAULT_TERMINAL } from '../sdk.js';
import { describePlace, Entry, keyTextOf } from './entry.js';
import { eventTable, readJournal } from './journal.js';

/** @import { Watch } from '../common/view.js' */
/** @import { Alarm, AlarmList } from '../js/src/alarms.js' */
/** @import { RequestOptions } from '../js/src/http.js' */
/** @import { Host, Service } from '../shell/host.js' */
/** @import { Notices } from '../shell/notices.js' */
/** @import { Actions } from './actions.js' */

/** @typedef {{ service: string, instance: string, key?: string, message: string, rose: number, value?: unknown }} Rise What a link is about. */

const HOUR_MS = 3_600_000;
const MIN_SPAN_MS = HOUR_MS / 12;
const JOURNAL = { days: 30, events: 100 };

/** One alarm, as a notice links to it: its entry, its readings around the rise, and its journal. The link also works once it is over. */
export class Detail {
  #host;
  #actions;
  /** @type {Inquiry<{ rise?: Rise, alarm?: Alarm, counts: AlarmList['counts'] }>} */
  #inquiry;
  /** @type {Entry | undefined} */
  #entry;
  /** What the chart and the journal have been asked for. */
  #charted = '';
  #journalled = '';

  #remark = h('p', { class: 'notice', role: 'status' });
  #entries = h('ul', { class: 'entries single' });
  #service = h('a', {}, 'Open the service');
  #reset;
  #events = h('div', { class: 'table' });
  #allEvents = h('a', {}, 'The whole journal');
  journal = h('section', { 'aria-label': 'Its journal' }, h('header', { class: 'bar' }, h('h2', {}, 'Journal'), this.#allEvents), this.#events);

  /**
   * @param {Host} host
   * @param {Actions} actions
   * @param {Notices} notices
   * @param {() => void} render
   */
  constructor(host, actions, notices, render) {
    this.#host = host;
    this.#actions = actions;
    this.#inquiry = new Inquiry((id, options) => this.#ask(id, options), render);
    this.#reset = button('Forget this key…', () => this.rise && askToReset(host, notices, this.rise), { class: 'quiet' });
    this.element = h('div', {}, this.#remark, this.#entries);
    this.journal.append(h('p', { class: 'more' }, this.#service, this.#reset));
  }

  get rise() {
    return this.#answer?.rise;
  }

  get #answer() {
    return this.#inquiry.answered === String(view.alarm) ? this.#inquiry.answer : undefined;
  }

  refresh() {
    return this.#inquiry.refresh();
  }

  update() {
    const host = this.#host;
    const wanted = view.page === 'alarms' && view.alarm !== undefined;
    this.#inquiry.follow(wanted && host.manageable ? String(view.alarm) : undefined);
    const { rise, alarm, counts = [] } = (wanted && this.#answer) || {};
    const known = this.#inquiry.current && host.reachable;
    if (alarm?.id !== this.#entry?.alarm.id) this.#entry = alarm && new Entry(alarm, this.#actions);
    if (alarm) this.#entry?.show(alarm, host.now(), known, counts);
    arrange(this.#entries, this.#entry ? [this.#entry.element] : []);
    setText(this.#remark, this.#remarkOf(known));
    this.journal.hidden = !rise;
    this.#reset.hidden = rise?.key === undefined || !host.admin;
    if (!rise) {
      this.#charted = '';
      this.#journalled = '';
      return;
    }
    this.#service.href = freshLink({ page: undefined, service: rise.service, open: rise.instance });
    this.#allEvents.href = freshLink({ page: 'journal', only: { where: `${rise.service}/${rise.instance}`, key: rise.key ?? '', days: '400' } });
    void this.#chart(rise);
    void this.#readJournal(rise, JSON.stringify([view.alarm, alarm?.id, alarm?.state, alarm?.shelved, known]));
  }

  /** @param {boolean} known */
  #remarkOf(known) {
    const answer = this.#answer;
    const { error } = this.#inquiry;
    if (!answer || !known) return error ? `This alarm cannot be looked up: ${messageOf(error)}` : '';
    const { rise, alarm } = answer;
    if (!rise) return `Neither the list nor the journal has an alarm ${view.alarm} that this page may see.`;
    if (alarm?.id === view.alarm) return '';
    const then = `"${rise.message}" (${describePlace(rise)}) rose at ${formatTime(rise.rose)}.`;
    return alarm ? `${then} It has risen again since, and this is how it stands now.` : `${then} It is no longer on the list.`;
  }

  /**
   * Finds an occurrence on the list, or else in the journal, and then its key's newer one.
   * @param {string} id
   * @param {RequestOptions} options
   */
  async #ask(id, options) {
    const host = this.#host;
    /** @type {(filter: Record<string, string>) => Promise<AlarmList>} */
    const find = (filter) => host.call(`/alarms?${new URLSearchParams({ ...filter, limit: '1' })}`, options);
    const { alarms: [alarm], counts } = await find({ id });
    if (alarm) return { alarm, counts, rise: { ...alarm, key: keyTextOf(alarm), rose: Date.parse(alarm.since) } };
    const known = this.#answer;
    const rise = known ? known.rise : await this.#findInJournal(id, options);
    return { rise, counts, alarm: rise && (await find(subjectOf(rise))).alarms[0] };
  }

  /**
   * @param {string} id
   * @param {RequestOptions} options
   * @returns {Promise<Rise | undefined>}
   */
  async #findInJournal(id, options) {
    const { events: [event] } = await readJournal(this.#host, { from: '0', event: 'raised', where: `input.id == ${id}` }, options.signal);
    return event && { service: event.service, instance: event.instance ?? '', key: event.key, message: event.message ?? '', rose: event.at ?? event.t };
  }

  /**
   * Has the cards show the alarm's readings around its rise, unless the link says what they show.
   * @param {Rise} rise
   */
  async #chart(rise) {
    const id = String(view.alarm);
    if (this.#charted === id) return;
    this.#charted = id;
    if (view.watches.length > 0) return;
    // Without the service's graph, the alarm's own output is all that can be found.
    const service = await this.#host.call(servicePath(rise.service)).catch(() => undefined);
    if (this.#charted !== id) return;
    const age = this.#host.now() - rise.rose;
    const time = age < HOUR_MS ? { span: Math.max(MIN_SPAN_MS, 3 * age), to: undefined } : { span: 2 * HOUR_MS, to: rise.rose + HOUR_MS };
    adjustView({ watches: watchesOf(rise, service), span: limitSpan(Math.ceil(time.span / 60_000) * 60), to: time.to });
  }

  /**
   * @param {Rise} rise
   * @param {string} situation It is read again when this changes.
   */
  async #readJournal(rise, situation) {
    if (this.#journalled === situation) return;
    this.#journalled = situation;
    const from = String(Math.max(0, rise.rose - JOURNAL.days * 24 * HOUR_MS));
    const read = readJournal(this.#host, { ...subjectOf(rise), from, limit: String(JOURNAL.events) });
    const content = await read.then(({ events }) => eventTable(events, false), (error) => h('p', { class: 'error' }, `The journal cannot be read: ${messageOf(error)}`));
    if (this.#journalled === situation) this.#events.replaceChildren(content);
  }
}

/** @param {Rise} rise */
const subjectOf = ({ service, instance, key }) => ({ service, instance, ...(key !== undefined && { key }) });

/**
 * Returns cards for what an alarm judges: its key's signals at the outputs that lead to it, with the fields that it reads.
 * @param {Rise} rise
 * @param {Service | undefined} graph
 * @returns {Watch[]}
 */
function watchesOf({ service, instance, key, value }, graph) {
  const { key_field: by, fields = [] } = graph?.instances.find(({ name }) => name === instance)?.alarm ?? {};
  const feeding = (graph?.links ?? []).filter(({ to }) => to.instance === instance && to.terminal === DEFAULT_TERMINAL);
  if (feeding.length === 0 || (key !== undefined && !by)) return [{ terminal: `${service}/${instance}`, key, color: 0, hidden: [] }];
  const present = value === undefined ? [] : fieldsIn(value).map(([name]) => name);
  const judged = present.some((name) => fields.includes(name));
  const hidden = judged ? present.filter((name) => name !== by && !fields.includes(name)) : [];
  return feeding.map(({ from }, color) => ({ terminal: terminalName({ service, ...from }, 'out'), key, by: by === 'key' ? undefined : by, color, hidden }));
}
