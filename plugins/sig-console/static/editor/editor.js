import { button, enable, h, iconButton } from '../common/dom.js';
import { messageOf, plural } from '../common/format.js';
import { setIn } from '../common/json.js';
import { adjustView, changeView, view } from '../common/view.js';
import { servicePath } from '../shell/host.js';
import { confirmDelete } from './dialogs.js';
import { namesIn, ServiceDocument } from './document.js';
import { Draft } from './draft.js';
import { choosePalette } from './palette.js';
import { review } from './review.js';

/** @import { Drawing } from '../service/graph.js' */
/** @import { Capsule, Host } from '../shell/host.js' */
/** @import { Notices } from '../shell/notices.js' */
/** @import { Doc } from './draft.js' */

/** @typedef {{ field: string, message: string }} Problem */

const CHECK_DELAY_MS = 200;
const RELEASED_FORM = 'This service is written with `execution` and configurations. Their properties can be edited in each instance\'s panel. ' +
  'To change its wiring here, rewrite the project with `sigctl convert`.';

/** The editing of one service: a draft, which the host checks as it changes. */
export class Editor {
  /** @type {Capsule[]} */
  types = [];
  /** @type {Problem[]} Of the draft, when it was last checked. */
  problems = [];
  ready = false;
  /** What the user is in the middle of, such as drawing a wire. */
  prompt = '';

  #notices;
  #failure = '';
  /** @type {Doc | undefined} */
  #checked;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #checkTimer;

  #add = button('Add a capsule', () => this.#addCapsule());
  #undo = iconButton('undo', 'Undo', () => this.draft.undo());
  #redo = iconButton('redo', 'Redo', () => this.draft.redo());
  #delete = button('Delete service…', () => this.#deleteService(), { class: 'quiet' });
  #discard = button('Discard', () => this.draft.change(this.draft.base), { class: 'quiet' });
  #review = button('Apply…', () => review(this, this.#notices), { class: 'primary' });
  #controls = h('span', { class: 'actions' }, this.#add, this.#undo, this.#redo, this.#discard, this.#delete,
    button('Close editor', () => changeView({ edit: false }), { class: 'apart' }), this.#review);

  /**
   * @param {string} name
   * @param {Host} host
   * @param {Notices} notices
   * @param {() => void} render
   */
  constructor(name, host, notices, render) {
    this.name = name;
    this.host = host;
    this.render = render;
    this.#notices = notices;
    this.draft = new Draft(host, { read: `${servicePath(name)}/config`, write: servicePath(name) }, { capsules: {} }, () => this.#changed());
  }

  get document() {
    return new ServiceDocument(this.draft.doc, this.types);
  }

  /** What is wrong that no instance can show. */
  get problem() {
    const general = this.problems.filter((problem) => !namesIn(this.draft.doc).includes(instanceOf(problem)));
    return this.#failure || general.map(({ field, message }) => (field ? `${field}: ${message}` : message)).join('\n');
  }

  /** Loads the document and the capsule types, which may both have changed since it was last open. */
  async open() {
    try {
      const [{ capsules }] = await Promise.all([this.host.call('/capsules'), this.draft.refresh()]);
      this.types = capsules;
      this.ready = this.draft.doc.execution === undefined;
      this.#failure = this.ready ? '' : RELEASED_FORM;
    } catch (error) {
      this.#failure = `The service cannot be edited: ${messageOf(error)}`;
    }
    this.#changed();
  }

  /** @returns {Drawing} */
  drawing() {
    const { document } = this;
    const troubles = new Map();
    for (const name of namesIn(this.draft.doc)) {
      const own = this.problemsOf(name);
      if (own.length > 0) troubles.set(name, { badge: plural(own.length, 'problem'), reason: `${own[0].field}: ${own[0].message}` });
    }
    return { service: this.name, instances: document.instances(), links: document.links(), troubles, editing: true };
  }

  hint() {
    if (namesIn(this.draft.doc).length === 0) return 'Add a capsule to begin.';
    return this.prompt || 'Drag from an output to an input to wire them, or press one and then the other.';
  }

  controls() {
    const { draft, ready } = this;
    enable(this.#add, ready);
    enable(this.#undo, draft.canUndo);
    enable(this.#redo, draft.canRedo);
    enable(this.#discard, draft.dirty);
    enable(this.#review, ready && (draft.dirty || !draft.etag || Boolean(this.host.service?.dirty)));
    this.#delete.hidden = !draft.etag;
    return this.#controls;
  }

  /**
   * Returns an instance's problems, with fields relative to it.
   * @param {string} name
   */
  problemsOf(name) {
    const own = this.problems.filter((problem) => instanceOf(problem) === name);
    return own.map(({ field, message }) => ({ field: field.slice(`capsules.${name}.`.length), message }));
  }

  /**
   * Has the host check a document, and say what applying it would change.
   * @param {Doc} doc
   * @returns {Promise<{ problems: Problem[], changes: import('./dialogs.js').Change[] }>}
   */
  check(doc) {
    return this.host.call(`${servicePath(this.name)}/check`, { method: 'POST', body: JSON.stringify(doc) });
  }

  /**
   * @param {string} name
   * @param {number[]} at
   * @param {string} [group]
   */
  move(name, at, group) {
    this.draft.change(setIn(this.draft.doc, ['capsules', name, 'at'], at.map((number) => Math.max(0, Math.round(number)))), group);
  }

  /** @param {string} name */
  remove(name) {
    if (view.open === name) adjustView({ open: '' });
    this.draft.change(this.document.remove(name));
    this.#undo.focus();
  }

  /**
   * @param {string} name
   * @param {string} newName
   */
  rename(name, newName) {
    this.draft.change(this.document.rename(name, newName));
    if (view.open === name) adjustView({ open: newName });
  }

  /** @param {KeyboardEvent} event */
  followKey(event) {
    const typing = /** @type {Element} */ (event.target).closest('input, textarea, dialog');
    if (typing || !(event.ctrlKey || event.metaKey)) return;
    const key = event.key.toLowerCase();
    if (key !== 'z' && key !== 'y') return;
    event.preventDefault();
    if (key === 'y' || event.shiftKey) this.draft.redo();
    else this.draft.undo();
  }

  #changed() {
    if (this.ready && this.draft.doc !== this.#checked) {
      clearTimeout(this.#checkTimer);
      this.#checkTimer = setTimeout(() => this.#checkDraft(), CHECK_DELAY_MS);
    }
    this.render();
  }

  async #checkDraft() {
    const { doc } = this.draft;
    const unchecked = (/** @type {unknown} */ error) => ({ problems: [{ field: '', message: `It could not be checked: ${messageOf(error)}` }] });
    const { problems } = await this.check(doc).catch(unchecked);
    if (doc !== this.draft.doc) return;
    this.#checked = doc;
    this.problems = problems;
    this.render();
  }

  async #addCapsule() {
    const type = await choosePalette(this.types);
    if (!type) return;
    const { doc, name } = this.document.add(type);
    this.draft.change(doc);
    changeView({ open: name });
  }

  async #deleteService() {
    const deleted = await confirmDelete(this.host, this.name, this.draft.etag ?? '');
    if (!deleted) return;
    this.draft.change(this.draft.base);
    await this.host.refresh();
    this.#notices.success(`${this.name} has been deleted.`);
    changeView({ service: '', edit: false, open: '' });
  }
}

/** @param {Problem} problem */
const instanceOf = ({ field }) => /^capsules\.([\w-]+)/.exec(field ?? '')?.[1] ?? '';
