import { arrange, button, enable, h, setText, show } from '../common/dom.js';
import { formatCount, plural } from '../common/format.js';
import { changeView, freshLink, view } from '../common/view.js';
import { Entry, SEVERITIES } from './entry.js';
import { Filters } from './filters.js';
import { filterOfView, PAGE_SIZE } from './list.js';
import { countOf } from './verdict.js';

/** @import { AlarmList as Answer } from '../js/src/alarms.js' */
/** @import { Host } from '../shell/host.js' */
/** @import { Actions } from './actions.js' */
/** @import { AlarmList } from './list.js' */

const FEW_PROBLEMS = 3;
const MAX_PROBLEMS = 500;
const MAX_ENTRIES = 1000;
/** A shorter list needs no filters. */
const FILTER_FROM = 6;

/** What is wrong now: the host's problems, and the alarms, worst first. */
export class Present {
  #host;
  #list;
  #actions;
  #filters;
  #filter = '';
  #allProblems = false;
  /** @type {Map<number, Entry>} */
  #entries = new Map();

  #problems = h('ul', { class: 'problems', 'aria-label': 'Problems' });
  #notes = h('p', { class: 'notice' });
  #all = button('Acknowledge all', () => this.#actions.acknowledgeAll(filterOfView(), this.#list.answer?.newest ?? 0));
  /** Only on a phone, where the filters would push the worst alarm off the screen. */
  #unfold = button('Filter', () => this.#unfold.setAttribute('aria-expanded', String(this.#unfold.ariaExpanded !== 'true')), { class: 'unfold', 'aria-expanded': 'false' });
  #tools = h('div', { class: 'list-tools' });
  #alarms = h('ul', { class: 'entries', 'aria-label': 'Alarms, worst first', change: () => this.#showChosen() });
  #rest = h('span', { class: 'hint' });
  #more;
  #unfilter = button('Show all', () => changeView({ only: {} }));
  #acknowledgeChosen = button('', () => this.#actions.acknowledge(this.#chosen().map(({ alarm }) => alarm)), { class: 'primary' });
  #choiceBar = h('div', { class: 'choice-bar', hidden: true }, button('Choose none', () => this.#chooseNone()), this.#acknowledgeChosen);

  /**
   * @param {Host} host
   * @param {AlarmList} list
   * @param {Actions} actions
   * @param {() => void} render
   */
  constructor(host, list, actions, render) {
    this.#host = host;
    this.#list = list;
    this.#actions = actions;
    this.#filters = new Filters(host, {
      severity: ['Severity', { '': 'All severities', ...SEVERITIES }],
      state: ['State', { '': 'All states', raised: 'Not acknowledged', acknowledged: 'Acknowledged', cleared: 'Over' }],
    });
    this.#more = button('Show more', () => {
      list.limit = Math.min(MAX_ENTRIES, 2 * list.limit);
      render();
    });
    this.#tools.append(this.#unfold, this.#filters.element, this.#all);
    this.element = h('div', {}, this.#notes, this.#problems, this.#tools, this.#alarms, h('p', { class: 'more' }, this.#rest, this.#more, this.#unfilter), this.#choiceBar);
  }

  update() {
    const { answer, known, fitsView } = this.#list;
    const filter = JSON.stringify(view.only);
    if (filter !== this.#filter) this.#list.limit = PAGE_SIZE;
    this.#filter = filter;
    const { alarms = [], total = 0 } = fitsView && answer ? answer : {};
    const counts = answer?.counts ?? [];
    const filtered = Object.keys(view.only).length > 0;
    this.#showProblems(answer?.problems ?? [], known);
    setText(this.#notes, (answer?.notes ?? []).map((note) => `Note: ${note}`).join('\n'));

    this.#filters.element.hidden = !filtered && countOf(counts, () => true) < FILTER_FROM;
    this.#unfold.hidden = this.#filters.element.hidden;
    setText(this.#unfold, filtered ? 'Filtered' : 'Filter');
    if (!this.#filters.element.hidden) this.#filters.update();
    this.#all.hidden = !this.#actions.offered || total < 2 || countOf(counts, ({ state }) => state !== 'acknowledged') < 2;
    enable(this.#all, known);
    this.#tools.hidden = this.#all.hidden && this.#filters.element.hidden;

    const now = this.#host.now();
    this.#entries = new Map(alarms.map((alarm) => [alarm.id, this.#entries.get(alarm.id) ?? new Entry(alarm, this.#actions)]));
    for (const alarm of alarms) this.#entries.get(alarm.id)?.show(alarm, now, known, counts);
    arrange(this.#alarms, Array.from(this.#entries.values(), ({ element }) => element));

    const none = filtered && fitsView && total === 0 ? 'No alarm fits this filter.' : '';
    setText(this.#rest, total > alarms.length ? `The worst ${formatCount(alarms.length)} of ${formatCount(total)}` : none);
    this.#more.hidden = total <= alarms.length || this.#list.limit === MAX_ENTRIES;
    this.#unfilter.hidden = !filtered;
    this.#showChosen();
  }

  /**
   * @param {Answer['problems']} problems
   * @param {boolean} known
   */
  #showProblems(problems, known) {
    const shown = problems.slice(0, this.#allProblems ? MAX_PROBLEMS : FEW_PROBLEMS);
    const hidden = problems.length - shown.length;
    const showAll = () => {
      this.#allProblems = true;
      this.update();
    };
    this.#problems.classList.toggle('stale', !known);
    show(this.#problems, [shown, hidden], () => [
      ...shown.map(problemItem),
      hidden > 0 && h('li', { class: 'more' }, this.#allProblems ? `and ${formatCount(hidden)} more` : button(`Show ${plural(hidden, 'more problem')}`, showAll)),
    ]);
  }

  #chosen() {
    return [...this.#entries.values()].filter(({ choice }) => choice.checked);
  }

  #chooseNone() {
    for (const { choice } of this.#chosen()) choice.checked = false;
    this.#showChosen();
  }

  #showChosen() {
    const { length } = this.#chosen();
    this.#choiceBar.hidden = length === 0;
    setText(this.#acknowledgeChosen, `Acknowledge ${formatCount(length)}`);
    enable(this.#acknowledgeChosen, this.#list.known);
  }
}

/** @param {Answer['problems'][number]} problem */
export function describeProblem({ service, instance, module, reason }) {
  const place = [service, instance].filter(Boolean).join('/') || (module ? `module ${module}` : 'the host');
  return { place, reason };
}

/** @param {Answer['problems'][number]} problem */
function problemItem(problem) {
  const { place, reason } = describeProblem(problem);
  const href = problem.service && freshLink({ page: undefined, service: problem.service, open: problem.instance ?? '' });
  return h('li', {}, h('a', { href, 'data-key': place }, h('span', { class: 'severity' }, 'Problem'), h('strong', {}, place), h('span', {}, reason)));
}
