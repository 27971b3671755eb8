import { isActive } from '../alarms/verdict.js';
import { breakable, byID, byKey, followArrows, h, setText, show } from '../common/dom.js';
import { compareNames, findAmong, formatCount, formatTime, plural } from '../common/format.js';
import { adjustView, changeView, goTo, view } from '../common/view.js';
import { isFailing } from '../service/troubles.js';

/** @import { AlarmList } from '../alarms/list.js' */
/** @import { Verdict } from '../alarms/verdict.js' */
/** @import { Host, Module, ServiceSummary } from './host.js' */

/** @typedef {{ name: string, state: string, remark: string }} Item A service as the list shows it. */

const SEARCH_FROM_SERVICES = 8;
/** The states of items, worst first. */
const ORDER = ['failed', 'alarm', 'failing', 'stopped', 'running', 'unknown'];

/** The way to the alarms, and the lists of services and modules, each with its trouble first. On a phone it is a drawer. */
export class Sidebar {
  #host;
  #list;
  #search = /** @type {HTMLInputElement} */ (byID('find-service'));
  #services = byID('services');
  /** @type {Set<string>} The modules whose details are open. */
  #opened = new Set();
  /** The service that has been scrolled to. */
  #revealed = '';

  /**
   * @param {Host} host
   * @param {AlarmList} list
   */
  constructor(host, list) {
    this.#host = host;
    this.#list = list;
    this.#search.addEventListener('input', () => this.#showServices());
    this.#search.addEventListener('keydown', ({ key }) => {
      const links = [...this.#services.querySelectorAll('a')];
      const current = links.findIndex((link) => link.hasAttribute('aria-current'));
      if (key === 'Enter') links[(current + 1) % links.length]?.click();
      if (key === 'ArrowDown') links[0]?.focus();
    });
    followArrows(this.#services, 'a');
    followArrows(byID('modules'), 'summary');
    byID('to-alarms').addEventListener('click', (event) => follow(event, { page: 'alarms', open: '' }));
    byID('menu').addEventListener('click', () => (view.menu ? adjustView({ menu: false }) : changeView({ menu: true })));
    byID('skip').addEventListener('click', () => byID('main').focus());
  }

  /** @param {Verdict} verdict */
  update({ badge }) {
    const { survey, session, reachable } = this.#host;
    byID('menu').setAttribute('aria-expanded', String(view.menu));
    document.body.classList.toggle('drawer', view.menu);
    byID('to-alarms').ariaCurrent = view.page ? 'page' : null;
    setText(byID('alarm-count'), badge);
    if (!survey) return;
    const role = { read: 'read only', operator: 'operator' }[survey.role];
    setText(byID('role'), [session?.name, role, survey.cluster && `${survey.cluster.role} host`].filter(Boolean).join(' · '));

    const sorted = survey.modules.toSorted((a, b) => Number(a.state === 'running') - Number(b.state === 'running'));
    const shown = sorted.map(({ name, state, version, pid, restarts, since, status, last_error }) => ({ name, state, version, pid, restarts, since, status, last_error }));
    show(byID('modules'), [shown, reachable, this.#host.manageable], () => shown.map((module, i) => this.#moduleItem(module, reachable, i === 0)));
    this.#showServices(); // Last, since it scrolls within the height that the modules leave.
  }

  #showServices() {
    const items = this.#items();
    const search = this.#search.value.trim();
    const found = search ? findAmong(items, search, ({ name, remark }) => [name, remark]) : items;
    const current = view.page ? '' : view.service;
    this.#search.hidden = items.length < SEARCH_FROM_SERVICES && search === '';
    setText(byID('found-services'), search && `${formatCount(found.length)} of ${formatCount(items.length)}`);
    show(this.#services, [found, current], () => {
      const stop = found.find(({ name }) => name === current) ?? found[0];
      const none = found.length === 0 && items.length > 0 && h('li', { class: 'hint' }, 'No service has such a name.');
      return [none, ...found.map((item) => serviceItem(item, item.name === current, item === stop))];
    });
    const link = current === this.#revealed ? null : byKey(this.#services, current);
    if (!link?.checkVisibility()) return;
    this.#revealed = current;
    const { top, height } = this.#services.getBoundingClientRect();
    const offset = link.getBoundingClientRect().top - top;
    if (offset < 0 || offset + link.offsetHeight > height) this.#services.scrollBy(0, offset - height / 2);
  }

  /** @returns {Item[]} */
  #items() {
    const host = this.#host;
    const { counts = [], problems = [] } = this.#list.answer ?? {};
    /** @type {Map<string, number>} */
    const raised = new Map();
    for (const { service, count } of counts.filter(isActive)) raised.set(service, (raised.get(service) ?? 0) + count);
    const troubled = new Set(problems.map(({ service }) => service));
    const known = host.managed && (this.#list.known || this.#list.doubt === '');
    const items = (host.survey?.services ?? []).map((service) => {
      const { name } = service;
      if (!known) return { name, state: 'unknown', remark: 'unknown' };
      const [state, remark] = describeService(service, raised.get(name) ?? 0, troubled.has(name), host.now());
      return { name, state, remark: service.dirty ? `${remark}, edited` : remark };
    });
    return items.sort((a, b) => ORDER.indexOf(a.state) - ORDER.indexOf(b.state) || compareNames(a.name, b.name));
  }

  /**
   * @param {Module} module
   * @param {boolean} known
   * @param {boolean} tabStop
   */
  #moduleItem({ name, state, version, pid, restarts, since, status, last_error: lastError }, known, tabStop) {
    const shownState = known ? state : 'unknown';
    const remark = shownState === 'running' && restarts ? plural(restarts, 'restart') : shownState;
    const facts = [since && `${state} since ${formatTime(since)}`, version && `version ${version}`, pid && `process ${pid}`, status].filter(Boolean).join(', ');
    // The click comes before the element opens. Its toggle event comes too late for a list that is being rebuilt.
    const click = () => (this.#opened.has(name) ? this.#opened.delete(name) : this.#opened.add(name));
    return h('li', {},
      h('details', { open: this.#opened.has(name) },
        h('summary', { 'data-key': name, tabindex: tabStop ? '0' : '-1', click },
          h('span', { class: 'state', 'data-state': shownState }, h('span', {}, ...breakable(name))), h('small', {}, remark)),
        h('p', {}, this.#host.manageable ? facts : 'Details need the module mgmt_http.'),
        lastError && h('pre', {}, lastError)));
  }
}

/**
 * Returns the worst that there is to say of a service: its state in the list, and the words beside it.
 * @param {ServiceSummary} service
 * @param {number} raised
 * @param {boolean} troubled Whether the host names a problem with it.
 * @param {number} now
 */
function describeService({ state, failed = 0, last_failed: last }, raised, troubled, now) {
  if (state !== 'running') return [state, state];
  if (raised > 0) return ['alarm', plural(raised, 'alarm')];
  if (failed > 0 && isFailing(last, now)) return ['failing', plural(failed, 'failure')];
  return troubled ? ['failing', 'problem'] : [state, state];
}

/**
 * @param {Item} item
 * @param {boolean} current
 * @param {boolean} tabStop
 */
function serviceItem({ name, state, remark }, current, tabStop) {
  const click = (/** @type {MouseEvent} */ event) => follow(event, name === view.service ? {} : { service: name, open: '', edit: false });
  const attributes = { href: `#service=${name}`, 'data-key': name, 'aria-current': current && 'page', tabindex: tabStop ? '0' : '-1', click };
  return h('li', {},
    h('a', attributes,
      h('span', { class: 'state', 'data-state': state }, h('span', {}, ...breakable(name))),
      h('small', {}, remark)));
}

/**
 * Follows a link within the page, unless it is to open another tab.
 * @param {MouseEvent} event
 * @param {Parameters<typeof goTo>[0]} changes
 */
function follow(event, changes) {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  goTo(changes);
}
