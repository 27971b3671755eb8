import { button, enable, h, iconButton } from '../common/dom.js';
import { messageOf, plural } from '../common/format.js';
import { setIn } from '../common/json.js';
import { adjustView, changeView, view } from '../common/view.js';
import { servicePath } from '../shell/host.js';
import { confirm, confirmDelete } from './dialogs.js';
import { namesIn, ServiceDocument } from './document.js';
import { Draft } from './draft.js';
import { choosePalette } from './palette.js';
import { review } from './review.js';
import { openSettings } from './settings.js';

/** @import { Drawing } from '../service/graph.js' */
/** @import { Host } from '../shell/host.js' */
/** @import { Notices } from '../shell/notices.js' */
/** @import { Doc } from './draft.js' */

/** @typedef {{ field: string, message: string }} Problem */
/** @typedef {{ action: string, kind: string, name: string, detail?: string }} Change */
/** @typedef {{ problems: Problem[], changes: Change[], warnings?: { instance?: string, message: string }[] }} Checked */

const CHECK_DELAY_MS = 200;

/** The editing of one service: a draft, which the host checks as it changes. */
export class Editor {
  /** Whether the draft has been loaded. */
  opened = false;
  /** Whether an instance is being renamed, so that its panel is to stay. */
  renaming = false;
  /** What the user is in the middle of, such as drawing a wire. */
  prompt = '';
  /** @type {Map<string, { text: string, message: string }>} What was typed as a name and cannot be one, by INSTANCE[/INPUT]. */
  refusedNames = new Map();

  #notices;
  #failure = '';
  /** @type {Checked & { doc?: Doc }} What the host said of the draft when it was last checked. */
  #checked = { problems: [], changes: [] };
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #checkTimer;
  #updateSettings = () => {};

  #add = button('Add a capsule', () => this.#addCapsule());
  #convert = button('Convert…', () => this.#convertService());
  #settings = button('Settings…', () => (this.#updateSettings = openSettings(this, () => this.#deleteService())));
  #undo = iconButton('undo', 'Undo', () => this.draft.undo());
  #redo = iconButton('redo', 'Redo', () => this.draft.redo());
  #delete = button('Delete service…', () => this.#deleteService(), { class: 'quiet' });
  #discard = button('Discard', () => this.#discardChanges(), { class: 'quiet' });
  #review = button('Apply…', () => review(this, this.#notices), { class: 'primary' });
  #controls = h('span', { class: 'actions' }, this.#add, this.#convert, this.#settings, this.#undo, this.#redo, this.#discard, this.#delete,
    h('span', { class: 'actions' }, button('Close editor', () => this.#close()), this.#review));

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
    this.draft = new Draft(host, servicePath(name), () => this.#changed());
  }

  get document() {
    return new ServiceDocument(this.draft.doc, this.draft.types);
  }

  /** Whether the draft has instances to edit. Otherwise they are a blueprint's, or configurations. */
  get ready() {
    return this.opened && 'capsules' in this.draft.doc;
  }

  /** @returns {Problem[]} */
  get nameProblems() {
    const inputs = new Set(this.document.wires().map(({ to }) => `${to.instance}/${to.terminal}`));
    const current = [...this.refusedNames].filter(([key]) => this.document.has(key) || inputs.has(key));
    return current.map(([key, { text, message }]) => ({ field: `capsules.${key.split('/')[0]}`, message: `"${text}": ${message}` }));
  }

  /** The problems that belong to no instance. */
  get generalProblems() {
    const { document } = this;
    return this.#checked.problems.filter((problem) => !document.has(instanceOf(problem)));
  }

  /** What is wrong that no instance can show. */
  get problem() {
    return this.#failure || this.generalProblems.map(({ field, message }) => (field ? `${field}: ${message}` : message)).join('\n');
  }

  /** Why the instances cannot be edited here. */
  get limitation() {
    const { blueprint } = this.draft.doc;
    if (!this.opened || this.ready) return '';
    if (blueprint) return `This service is made from the blueprint ${blueprint}, whose instances are edited on disk, in blueprints/. Its own parameters are under Settings.`;
    return 'This service is written with execution and configurations. Convert it to edit it here: it then runs on as it is.';
  }

  /** Loads the document and the capsule types, which may both have changed. */
  async load() {
    this.draft.types = (await this.host.call('/capsules')).capsules;
    await this.draft.refresh();
    this.opened = true;
    this.#failure = '';
  }

  async open() {
    await this.load().catch((error) => (this.#failure = `The service cannot be edited: ${messageOf(error)}`));
    this.#checked.doc = undefined;
    this.#changed();
  }

  /** @returns {Drawing} */
  drawing() {
    const { document, nameProblems } = this;
    const troubles = new Map();
    for (const name of namesIn(this.draft.doc)) {
      const own = [...nameProblems.filter((problem) => instanceOf(problem) === name).map(({ message }) => ({ field: 'name', message })), ...this.problemsOf(name)];
      const warning = this.#checked.warnings?.find(({ instance }) => instance === name);
      if (own.length > 0) troubles.set(name, { badge: plural(own.length, 'problem'), reason: `${own[0].field}: ${own[0].message}` });
      else if (warning) troubles.set(name, { badge: 'warning', reason: warning.message, tone: 'wait' });
    }
    return { service: this.name, instances: document.instances(), links: document.links(), troubles, editing: true };
  }

  hint() {
    if (namesIn(this.draft.doc).length === 0) return 'Add a capsule to begin.';
    return this.prompt || this.#checked.warnings?.[0]?.message || 'Drag from an output to an input to wire them, or press one and then the other.';
  }

  /** Returns the buttons, and brings them and the settings up to date. */
  controls() {
    const { draft, opened, ready } = this;
    const convertible = opened && !ready && !draft.doc.blueprint;
    this.#add.hidden = opened && !ready;
    this.#convert.hidden = !convertible;
    this.#settings.hidden = convertible;
    this.#delete.hidden = !convertible; // Otherwise it is among the settings.
    enable(this.#add, ready);
    enable(this.#settings, opened);
    enable(this.#undo, draft.canUndo);
    enable(this.#redo, draft.canRedo);
    enable(this.#discard, draft.dirty || this.refusedNames.size > 0);
    enable(this.#review, opened && (draft.dirty || !draft.etag || this.refusedNames.size > 0 || Boolean(this.host.service?.dirty)));
    this.#updateSettings();
    return this.#controls;
  }

  /**
   * Returns an instance's problems, with fields relative to it.
   * @param {string} name
   */
  problemsOf(name) {
    const own = this.#checked.problems.filter((problem) => instanceOf(problem) === name);
    return own.map(({ field, message }) => ({ field: field.slice(`capsules.${name}.`.length), message }));
  }

  /**
   * Has the host check a document, and say what applying it would change.
   * @param {Doc} doc
   * @returns {Promise<Checked>}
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
   * Takes a document in which the open instance has a new name.
   * @param {Doc} doc
   * @param {string} name
   * @param {string} newName
   * @param {string} group
   */
  rename(doc, name, newName, group) {
    /** @param {Problem} problem */
    const moved = (problem) => (instanceOf(problem) === name ? { ...problem, field: problem.field.replace(`.${name}`, `.${newName}`) } : problem);
    this.#checked.problems = this.#checked.problems.map(moved);
    this.renaming = true;
    this.draft.change(doc, group);
    adjustView({ open: newName }, true);
    this.renaming = false;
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
    if (this.opened && this.draft.doc !== this.#checked.doc) {
      clearTimeout(this.#checkTimer);
      this.#checkTimer = setTimeout(() => this.#checkDraft(), CHECK_DELAY_MS);
    }
    // The view still has the old name.
    if (!this.renaming) this.render();
  }

  async #checkDraft() {
    const { doc } = this.draft;
    const unchecked = (/** @type {unknown} */ error) => ({ problems: [{ field: '', message: `It could not be checked: ${messageOf(error)}` }], changes: [] });
    const checked = await this.check(doc).catch(unchecked);
    if (doc !== this.draft.doc) return;
    this.#checked = { ...checked, doc };
    this.render();
  }

  #discardChanges() {
    this.refusedNames.clear();
    this.draft.change(this.draft.base);
    this.render();
  }

  /** A service that was never saved has no page to go back to. */
  async #close() {
    if (this.draft.etag || !this.opened) return changeView({ edit: false });
    const agreed = !this.draft.dirty || (await confirm(`Discard ${this.name}?`, 'Discard', ['It is not saved. To keep it, press Cancel and then Apply.']));
    if (agreed) this.#leave();
  }

  #leave() {
    this.#discardChanges();
    changeView({ service: '', edit: false, open: '' });
  }

  async #convertService() {
    try {
      await this.draft.refresh();
      const { config } = await this.host.call(`${servicePath(this.name)}/converted`);
      this.draft.change(config);
      review(this, this.#notices);
    } catch (error) {
      this.#failure = messageOf(error);
      this.render();
    }
  }

  async #addCapsule() {
    const type = await choosePalette(this.draft.types);
    if (!type) return;
    const { doc, name } = this.document.add(type);
    this.draft.change(doc);
    changeView({ open: name });
  }

  async #deleteService() {
    const deleted = await confirmDelete(this.host, this.name, this.draft);
    if (!deleted) return;
    this.#discardChanges();
    await this.host.refresh();
    this.#notices.success(`${this.name} has been deleted.`);
    this.#leave();
  }
}

/** @param {Problem} problem */
const instanceOf = ({ field }) => /^capsules\.([\w-]+)/.exec(field ?? '')?.[1] ?? '';
