// Edits the configurations of services in the `execution` form.

import { button, enable, h, setText } from '../common/dom.js';
import { messageOf } from '../common/format.js';
import { SighostError } from '../sdk.js';
import { Draft } from './draft.js';
import { Form } from './form.js';

/** @import { Section } from '../service/inspector.js' */
/** @import { Capsule, Host, Instance } from '../shell/host.js' */
/** @import { Problem } from './editor.js' */

const REFUSALS = {
  'overtaken': 'Not saved: someone else has just changed this configuration. Their changes are shown now, and your text is kept. Save again to store it.',
  'changed on disk': 'Not saved: its file has been changed on disk. Apply or restart the service to load that, and save again. Your text is kept.',
};

/** Makes the panels, and keeps what was typed in one that is closed. */
export class ConfigurationPanels {
  #host;
  #render;
  /** @type {Map<string, Draft>} */
  #drafts = new Map();

  /**
   * @param {Host} host
   * @param {() => void} render
   */
  constructor(host, render) {
    this.#host = host;
    this.#render = render;
  }

  get unsaved() {
    return [...this.#drafts.values()].some(({ dirty }) => dirty);
  }

  /**
   * @param {string} service
   * @param {Instance} instance
   * @returns {Section}
   */
  panel(service, { name: instance, configuration = '' }) {
    const path = `/configurations/${encodeURIComponent(configuration)}`;
    const draft = this.#drafts.get(configuration) ?? new Draft(this.#host, { read: path, write: path }, {}, this.#render);
    this.#drafts.set(configuration, draft);
    return new Panel(this.#host, draft, service, instance);
  }
}

class Panel {
  element = h('section', {}, h('h3', {}, 'Configuration'));
  #host;
  #draft;
  #service;
  /** @type {Form | undefined} */
  #form;
  /** @type {Problem[]} */
  #problems = [];
  /** @type {{ tone: string, text: string, doc: unknown }} What last happened, and to which version. */
  #outcome = { tone: 'hint', text: 'Loading', doc: undefined };
  #saving = false;
  #saveAgain = false;
  #restarting = false;

  #result = h('p', { role: 'status' });
  #shared = h('p', { class: 'hint' });
  #save = button('Save', () => this.#submit(), { class: 'primary' });
  #restart;

  /**
   * @param {Host} host
   * @param {Draft} draft
   * @param {string} service
   * @param {string} instance
   */
  constructor(host, draft, service, instance) {
    this.#host = host;
    this.#draft = draft;
    this.#service = service;
    this.#restart = button(`Restart ${service}`, () => this.#restartService(), { hidden: true });
    this.element.append(this.#result);
    void this.#load(instance);
  }

  update() {
    const draft = this.#draft;
    const { tone, text, doc } = this.#outcome;
    this.#form?.update(this.#problems);
    const outdated = draft.dirty && doc !== draft.doc && !this.#saving;
    this.#result.className = outdated ? 'hint' : tone;
    setText(this.#result, outdated ? 'It has changes that are not saved.' : text);
    enable(this.#restart, !this.#restarting);
    const users = draft.answer?.used_by ?? [];
    setText(this.#shared, users.length > 1 ? `These services share it: ${users.join(', ')}.` : '');
  }

  /** @param {string} instance */
  async #load(instance) {
    const draft = this.#draft;
    try {
      const [{ capsules }] = await Promise.all([this.#host.call('/capsules'), draft.refresh()]);
      const properties = capsules.find((/** @type {Capsule} */ { name }) => name === draft.doc.type)?.properties ?? [];
      if (properties.length === 0) return this.#report('hint', 'It has no properties.');
      this.#form = new Form({ host: this.#host, draft, service: this.#service, instance, path: [], inline: false }, properties);
      this.#form.element.addEventListener('keydown', (event) => {
        if (event.key !== 'Enter' || event.shiftKey || !(/** @type {Element} */ (event.target)).matches('input, textarea')) return;
        event.preventDefault();
        void this.#submit();
      });
      this.#result.before(this.#form.element, this.#shared, h('div', { class: 'row' }, this.#save, this.#restart));
      this.#report('hint', '', draft.base);
    } catch (error) {
      this.#report('error', messageOf(error));
    }
  }

  /** A press while a save is on its way saves what has been typed since, afterwards. */
  async #submit() {
    this.#saveAgain = true;
    if (this.#saving) return;
    this.#saving = true;
    let saved = true;
    while (saved && this.#saveAgain) {
      this.#saveAgain = false;
      saved = await this.#saveOnce();
    }
    this.#saving = false;
    this.update();
  }

  async #saveOnce() {
    const draft = this.#draft;
    const { doc, etag, dirty } = draft;
    this.#problems = [];
    this.#report('hint', 'Saving');
    try {
      const outcome = dirty ? await draft.save(doc, etag) : 'saved';
      if (outcome !== 'saved') {
        this.#report('error', REFUSALS[outcome]);
        return false;
      }
      await this.#host.refresh();
      const pending = Boolean(this.#host.service?.dirty);
      if (pending) this.#restart.hidden = false;
      this.#report('done', pending ? 'Saved. Apply it above the graph, or restart the service.' : 'Saved.', doc);
      return true;
    } catch (error) {
      const refused = error instanceof SighostError;
      this.#problems = refused ? problemsIn(error.message) : [];
      const explanation = this.#problems.length > 0 ? '' : messageOf(error);
      this.#report('error', refused ? `Nothing was saved. ${explanation}` : explanation, doc);
      this.#form?.focusProblem();
      return false;
    }
  }

  async #restartService() {
    this.#restarting = true;
    this.#report('hint', 'Restarting');
    const failure = await this.#host.manage.control(this.#service, 'restart').then(({ error }) => error, messageOf);
    await this.#host.refresh();
    this.#restarting = false;
    this.#report(failure ? 'error' : 'done', failure ?? `${this.#service} has restarted.`);
  }

  /**
   * @param {string} tone
   * @param {string} text
   * @param {unknown} doc
   */
  #report(tone, text, doc = this.#draft.doc) {
    this.#outcome = { tone, text, doc };
    this.update();
  }
}

/**
 * A refusal lists each problem on a line, after the file and the field.
 * @param {string} message
 * @returns {Problem[]}
 */
function problemsIn(message) {
  const problems = message.split('\n').map((line) => {
    const [, field = '', text = line] = /^.*?(attr_value\.[^\s:]+): (.*)$/.exec(line) ?? [];
    return { field, message: text };
  });
  return problems.some(({ field }) => field) ? problems : [];
}
