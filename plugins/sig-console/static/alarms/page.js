import { arrange, byID, h, setText, show } from '../common/dom.js';
import { formatCount, formatTime } from '../common/format.js';
import { freshLink, view } from '../common/view.js';
import { Actions } from './actions.js';
import { Detail } from './detail.js';
import { describePlace, labelOf } from './entry.js';
import { journal } from './journal.js';
import { describeProblem, Present } from './present.js';
import { RecordPage } from './record.js';
import { report } from './report.js';
import { Shelves } from './shelves.js';
import { showVerdict } from './verdict.js';

/** @import { Page } from '../common/view.js' */
/** @import { Host } from '../shell/host.js' */
/** @import { Notices } from '../shell/notices.js' */
/** @import { AlarmList } from './list.js' */
/** @import { Verdict } from './verdict.js' */

/** @type {Record<Page, string>} */
const TABS = { alarms: 'Now', shelves: 'Shelves', journal: 'Journal', report: 'Report' };
const WALL_ITEMS = 4;

/** The first screen and its tabs, and on a wall of cards the strip that keeps what is wrong in view. */
export class AlarmsPage {
  #list;
  #pages;
  /** @type {Detail} */
  #detail;
  #tabs = /** @type {Page[]} */ (Object.keys(TABS)).map((page) => ({ page, link: h('a') }));
  /** What was shown last. */
  #shown = '';

  /**
   * @param {Host} host
   * @param {AlarmList} list
   * @param {Notices} notices
   * @param {() => void} render
   */
  constructor(host, list, notices, render) {
    const actions = new Actions(host, list, notices, () => Promise.all([list.refresh(), this.#detail.refresh()]));
    this.#list = list;
    this.#detail = new Detail(host, actions, notices, render);
    this.#pages = {
      alarms: new Present(host, list, actions, render),
      shelves: new Shelves(list, actions),
      journal: new RecordPage(host, journal),
      report: new RecordPage(host, report),
    };
    byID('tabs').append(...this.#tabs.map(({ link }) => link));
    byID('signals').after(this.#detail.journal);
  }

  /** When the alarm that is shown rose. */
  get rose() {
    return this.#detail.rise?.rose;
  }

  /** @param {Verdict} verdict */
  update(verdict) {
    const { page, alarm, wall } = view;
    const single = page === 'alarms' && alarm !== undefined;
    const shown = JSON.stringify([page, alarm]);
    if (shown !== this.#shown) byID('main').scrollTop = 0;
    this.#shown = shown;
    byID('alarms').hidden = !page && !wall;
    byID('alarms').classList.toggle('brief', page !== 'alarms' || single);
    byID('alarm-wall').hidden = page !== 'alarms' || single;
    showVerdict(byID('verdict'), verdict);
    this.#showTabs(single);
    this.#showStrip(wall && !page);

    this.#detail.update();
    for (const name of /** @type {const} */ (['journal', 'report'])) if (name !== page) this.#pages[name].leave();
    const content = single ? this.#detail : page && this.#pages[page];
    arrange(byID('alarm-content'), content ? [content.element] : []);
    if (!single) content?.update();
  }

  /** @param {boolean} single */
  #showTabs(single) {
    const shelves = this.#list.answer?.shelves.length;
    for (const { page, link } of this.#tabs) {
      link.href = freshLink({ page });
      link.ariaCurrent = page === view.page && !single ? 'page' : null;
      setText(link, page === 'shelves' && shelves ? `${TABS[page]} (${formatCount(shelves)})` : TABS[page]);
    }
  }

  /** @param {boolean} wanted */
  #showStrip(wanted) {
    const { answer, known } = this.#list;
    const { alarms = [], problems = [] } = (wanted && known && answer) || {};
    const named = alarms.filter(({ shelved }) => !shelved).map((alarm) => ({
      severity: alarm.severity,
      label: labelOf(alarm),
      title: alarm.message,
      detail: `${formatTime(Date.parse(alarm.since))} · ${describePlace(alarm)}`,
    }));
    const troubles = problems.map(describeProblem).map(({ place, reason }) => ({ severity: undefined, label: 'Problem', title: place, detail: reason }));
    // At least one of each kind is named.
    const items = [...named.slice(0, WALL_ITEMS - Math.min(1, troubles.length)), ...troubles].slice(0, WALL_ITEMS);
    show(byID('worst'), items, () => items.map(({ severity, label, title, detail }) =>
      h('li', { 'data-severity': severity }, h('span', { class: 'severity' }, label), h('strong', {}, title), h('span', {}, detail))));
  }
}
