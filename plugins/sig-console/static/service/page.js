import { breakable, button, byID, enable, h, setText, show } from '../common/dom.js';
import { formatCount, formatTime, messageOf } from '../common/format.js';
import { adjustView, changeView, goTo, view } from '../common/view.js';
import { askForName, confirm, stakesOf } from '../editor/dialogs.js';
import { Editor } from '../editor/editor.js';
import { review } from '../editor/review.js';
import { Wiring } from '../editor/wiring.js';
import { Graph } from './graph.js';
import { Inspector } from './inspector.js';
import { troubleOf, wrongWith } from './troubles.js';

/** @import { AlarmList } from '../alarms/list.js' */
/** @import { Host, Service } from '../shell/host.js' */
/** @import { Notices } from '../shell/notices.js' */

/** @typedef {'start' | 'restart' | 'stop'} Action */

/** @type {Record<Action, { label: string, doing: string, done: string }>} */
const ACTIONS = {
  start: { label: 'Start', doing: 'starting', done: 'started' },
  restart: { label: 'Restart', doing: 'restarting', done: 'restarted' },
  stop: { label: 'Stop', doing: 'stopping', done: 'stopped' },
};

const WELCOME = 'A service is a graph of capsules: it takes readings in, works on them, and raises alarms.';

/** The service that the view names: its state and controls, its graph or its editor, and the panel of one instance. */
export class ServicePage {
  #host;
  #list;
  #notices;
  #render;
  #graph = new Graph(byID('graph'));
  #inspector;
  /** @type {Map<string, Editor>} By service. An editor that is left keeps its draft. */
  #editors = new Map();
  /** @type {Editor | undefined} */
  #editor;
  /** @type {Map<string, Action>} What is under way, by service. */
  #pending = new Map();
  /** Each action has a button of its own that never moves, so that a second click cannot undo the first. */
  #buttons = /** @type {Action[]} */ (Object.keys(ACTIONS)).map((action) => ({ action, element: button(ACTIONS[action].label, () => this.#control(action)) }));
  #edit = button('Edit', () => changeView({ edit: true, folded: false }));
  #apply = button('Apply…', () => review(new Editor(view.service, this.#host, this.#notices, () => {}), this.#notices), { class: 'primary' });
  #controls = h('span', { class: 'actions' }, this.#apply, this.#edit, h('span', { class: 'group' }, ...this.#buttons.map(({ element }) => element)));

  /**
   * @param {Host} host
   * @param {AlarmList} list
   * @param {Notices} notices
   * @param {() => void} render
   */
  constructor(host, list, notices, render) {
    this.#list = list;
    this.#host = host;
    this.#notices = notices;
    this.#render = render;
    this.#inspector = new Inspector(host, list, notices, (name) => this.#graph.focus(name));
    new Wiring(this.#graph, () => this.#editor);
    for (const id of ['new-service', 'first-service']) byID(id).addEventListener('click', () => this.#create());
    byID('fold').addEventListener('click', () => adjustView({ folded: !view.folded }));
    addEventListener('keydown', (event) => view.page || this.#editor?.followKey(event));
    addEventListener('beforeunload', (event) => {
      const unsaved = [...this.#editors.values()].some(({ draft }) => draft.dirty);
      if (unsaved && !host.forgetting) event.preventDefault();
    });
  }

  update() {
    const { survey, service } = this.#host;
    this.#chooseEditor();
    const editor = this.#editor;
    const absent = survey?.wanted === view.service && !service && !editor;
    byID('service').hidden = !view.service || !survey?.services || view.page !== undefined;
    byID('new-service').hidden = !(this.#host.admin && survey?.services);
    this.#showWelcome();
    show(byID('service-name'), view.service, () => breakable(view.service));
    this.#showBadges(service);
    this.#showControls(service);

    const missing = this.#hasDraft() ? `${view.service} is not saved. Press Edit to go on with it.` : `There is no service "${view.service}".`;
    setText(byID('service-error'), absent ? missing : (editor?.problem ?? service?.error ?? ''));
    setText(byID('service-note'), editor?.limitation ?? '');
    const folded = view.folded && !editor;
    byID('fold').setAttribute('aria-expanded', String(!folded));
    byID('graph').hidden = folded || absent;
    const editing = editor?.ready ? editor : undefined;
    byID('graph').classList.toggle('editing', editing !== undefined);
    byID('graph').classList.toggle('unknown', !this.#host.managed && !editing);
    const drawing = editing?.drawing() ?? this.#drawingOf(service);
    if (!view.wall && !view.page) this.#graph.show(drawing);
    setText(byID('graph-hint'), editing?.hint() ?? (service ? '' : 'Loading'));
    const opening = editor !== undefined && !editor.opened && !editor.problem;
    this.#inspector.update(drawing, editing, editing !== undefined || (!opening && (service !== undefined || absent)));
  }

  #hasDraft() {
    return Boolean(this.#editors.get(view.service)?.draft.dirty);
  }

  #showWelcome() {
    const { survey, session, admin } = this.#host;
    const patterns = session?.patterns;
    byID('welcome').hidden = survey?.services?.length !== 0 || view.service !== '' || (view.page ?? 'alarms') !== 'alarms';
    byID('first-service').hidden = !admin;
    setText(byID('welcome-title'), patterns ? 'This token covers no service' : 'No services yet');
    setText(byID('welcome-text'), patterns ? `It may see ${patterns.join(', ')}, and no service fits that.` : WELCOME);
  }

  /**
   * @param {Service | undefined} service
   * @returns {import('./graph.js').Drawing}
   */
  #drawingOf(service) {
    const { name = '', instances = [], links = [] } = service ?? {};
    const troubles = new Map();
    for (const instance of instances) {
      const trouble = troubleOf(instance, wrongWith(this.#list, name, instance.name), this.#host.now());
      if (trouble) troubles.set(instance.name, trouble);
    }
    return { service: name, instances, links, troubles, editing: false };
  }

  #chooseEditor() {
    const name = view.service;
    const wanted = view.edit && name !== '' && this.#host.admin;
    if (wanted && !this.#editors.has(name)) this.#editors.set(name, new Editor(name, this.#host, this.#notices, this.#render));
    const editor = wanted ? this.#editors.get(name) : undefined;
    if (editor !== this.#editor) void editor?.open();
    this.#editor = editor;
  }

  /** @param {Service | undefined} service */
  #showBadges(service) {
    const pending = this.#pending.get(view.service);
    const known = this.#host.managed ? service?.state : service && 'unknown';
    const state = pending ? ACTIONS[pending].doing : known;
    const { dirty, discarded } = service ?? {};
    const unsaved = this.#hasDraft();
    show(byID('service-badges'), [state, dirty, discarded, unsaved], () => [
      state && h('span', { class: 'badge state', 'data-state': pending ? 'restarting' : state }, state),
      dirty && h('span', { class: 'badge warn' }, 'edited, not applied'),
      unsaved && h('span', { class: 'badge warn' }, 'unsaved changes'),
      discarded ? h('span', { class: 'badge warn' }, `${formatCount(discarded)} discarded`) : undefined,
    ]);
  }

  /** @param {Service | undefined} service */
  #showControls(service) {
    const { admin, managed } = this.#host;
    const holder = byID('service-actions');
    const controls = this.#editor?.controls() ?? this.#controls;
    if (holder.firstChild !== controls) {
      const hadFocus = holder.contains(document.activeElement);
      holder.replaceChildren(controls);
      if (hadFocus) (this.#editor ? controls.querySelector('button') : this.#edit)?.focus();
    }
    holder.hidden = !admin;
    const usable = service !== undefined && managed && !this.#pending.has(service.name);
    const running = service?.state === 'running';
    for (const { action, element } of this.#buttons) enable(element, usable && running !== (action === 'start'));
    enable(this.#edit, usable || (managed && this.#hasDraft()));
    enable(this.#apply, usable);
    this.#apply.hidden = !service?.dirty;
  }

  /** @param {Action} action */
  async #control(action) {
    const host = this.#host;
    const name = view.service;
    const { label } = ACTIONS[action];
    const stakes = action === 'start' ? [] : stakesOf(host.service, action);
    const agreed = stakes.length === 0 || (await confirm(`${label} ${name}?`, `${label} it`, stakes));
    if (!agreed) return;
    this.#pending.set(name, action);
    this.#render();
    const outcome = await host.manage.control(name, action).catch((error) => ({ refusal: error }));
    await host.refresh();
    this.#pending.delete(name);
    const situation = () => JSON.stringify([view.service, host.reachable, host.service?.state]);
    const then = situation();
    if ('refusal' in outcome) {
      const what = outcome.refusal.code === 'unreachable' ? `No answer to the ${action} of ${name}` : `Could not ${action} ${name}`;
      this.#notices.failure(`${what}: ${messageOf(outcome.refusal)} (tried at ${formatTime(host.now())})`, () => situation() === then);
    } else if (outcome.error) {
      this.#notices.failure(`The ${action} of ${name} failed at ${formatTime(host.now())}.`, () => situation() === then);
    } else {
      this.#notices.success(`${name} has ${ACTIONS[action].done}.`);
    }
    this.#render();
  }

  async #create() {
    const taken = (this.#host.survey?.services ?? []).map(({ name }) => name);
    const name = await askForName('New service', 'Create', taken);
    if (!name) return;
    goTo({ service: name, edit: true, open: '', folded: false });
    this.#editor?.controls().querySelector('button')?.focus();
  }
}
