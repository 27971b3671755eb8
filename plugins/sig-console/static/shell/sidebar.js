import { breakable, byID, followArrows, h, setText, show } from '../common/dom.js';
import { compareNames, formatCount, matches, plural } from '../common/format.js';
import { changeView, view } from '../common/view.js';

/** @import { Host, Module, ServiceSummary } from './host.js' */

const SEARCH_FROM_SERVICES = 8;

/** The lists of services and modules, each with its trouble first. On a phone it is a drawer. */
export class Sidebar {
  #host;
  #search = /** @type {HTMLInputElement} */ (byID('find-service'));
  #services = byID('services');
  /** @type {Set<string>} The modules whose details are open. */
  #opened = new Set();

  /** @param {Host} host */
  constructor(host) {
    this.#host = host;
    this.#search.addEventListener('input', () => this.update());
    this.#search.addEventListener('keydown', ({ key }) => {
      if (key === 'Enter') this.#services.querySelector('a')?.click();
      if (key === 'ArrowDown') this.#services.querySelector('a')?.focus();
    });
    followArrows(this.#services, 'a');
    followArrows(byID('modules'), 'summary');
    byID('menu').addEventListener('click', () => setDrawer(byID('menu').getAttribute('aria-expanded') !== 'true'));
    byID('skip').addEventListener('click', () => byID('main').focus());
  }

  update() {
    const { survey, managed, reachable, admin } = this.#host;
    if (!survey) return;
    const { services = [], modules } = survey;
    byID('role').hidden = admin;
    byID('new-service').hidden = !(admin && survey.services);
    this.#search.hidden = services.length < SEARCH_FROM_SERVICES && this.#search.value === '';

    const found = services.filter(({ name }) => matches(name, this.#search.value));
    found.sort((a, b) => troubleOf(b) - troubleOf(a) || compareNames(a.name, b.name));
    show(this.#services, [found, managed, view.service], () => {
      const stop = found.find(({ name }) => name === view.service) ?? found[0];
      const none = found.length === 0 && services.length > 0 && h('li', { class: 'hint' }, 'No service has such a name.');
      return [none, ...found.map((service) => serviceItem(service, managed, service === stop))];
    });

    const sorted = modules.toSorted((a, b) => Number(a.state === 'running') - Number(b.state === 'running'));
    const shown = sorted.map(({ name, state, version, pid, restarts, status, last_error }) => ({ name, state, version, pid, restarts, status, last_error }));
    show(byID('modules'), [shown, reachable], () => shown.map((module, i) => this.#moduleItem(module, reachable, i === 0)));

    const troubled = services.filter((service) => troubleOf(service) > 0).length + modules.filter(({ state }) => state !== 'running').length;
    setText(byID('trouble'), reachable && troubled ? formatCount(troubled) : '');
  }

  /**
   * @param {Module} module
   * @param {boolean} known
   * @param {boolean} tabStop
   */
  #moduleItem({ name, state, version, pid, restarts, status, last_error: lastError }, known, tabStop) {
    const shownState = known ? state : 'unknown';
    const remark = shownState === 'running' && restarts ? plural(restarts, 'restart') : shownState;
    const facts = [version && `version ${version}`, pid && `process ${pid}`, status].filter(Boolean).join(', ');
    // The click comes before the element opens. Its toggle event comes too late for a list that is being rebuilt.
    const click = () => (this.#opened.has(name) ? this.#opened.delete(name) : this.#opened.add(name));
    return h('li', {},
      h('details', { open: this.#opened.has(name) },
        h('summary', { 'data-key': name, tabindex: tabStop ? '0' : '-1', click },
          h('span', { class: 'state', 'data-state': shownState }, h('span', {}, ...breakable(name))), h('small', {}, remark)),
        h('p', {}, facts || 'Details need the module mgmt_http.'),
        lastError && h('pre', {}, lastError)));
  }
}

/** @param {ServiceSummary} service */
function troubleOf({ state, failed }) {
  if (state === 'failed') return 2;
  return state === 'running' && failed ? 1 : 0;
}

/**
 * @param {ServiceSummary} service
 * @param {boolean} known
 * @param {boolean} tabStop
 */
function serviceItem(service, known, tabStop) {
  const { name, dirty, failed = 0 } = service;
  const state = known ? service.state : 'unknown';
  const failing = state === 'running' && failed > 0;
  const remark = [failing ? plural(failed, 'failure') : state, known && dirty && 'edited'].filter(Boolean).join(', ');
  /** @param {MouseEvent} event */
  function click(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    setDrawer(false);
    if (name !== view.service) changeView({ service: name, open: '', edit: false });
  }
  const attributes = { href: `#service=${name}`, 'data-key': name, 'aria-current': name === view.service && 'page', tabindex: tabStop ? '0' : '-1', click };
  return h('li', {},
    h('a', attributes,
      h('span', { class: 'state', 'data-state': failing ? 'failing' : state }, h('span', {}, ...breakable(name))),
      h('small', {}, remark)));
}

/** @param {boolean} open */
export function setDrawer(open) {
  byID('menu').setAttribute('aria-expanded', String(open));
  document.body.classList.toggle('drawer', open);
}
