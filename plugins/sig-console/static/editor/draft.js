import { messageOf } from '../common/format.js';
import { same } from '../common/json.js';
import { combine } from './combine.js';

/** @import { Capsule, Host } from '../shell/host.js' */
/** @import { Choice, Conflict } from './combine.js' */

/** @typedef {Record<string, any>} Doc A stored document. It is never changed in place. */
/** @typedef {Conflict & { mergedWith: (choices: Choices) => Doc }} OpenConflict It can repeat its merge with other choices. */
/** @typedef {Map<Conflict, Choice>} Choices It is never changed in place. */
/** @typedef {{ doc: Doc, choices: Choices }} Version What Undo and Redo go back to. */

const MAX_UNDO = 200;
/** @type {Doc} What a service that does not exist starts from. */
const EMPTY = { capsules: {} };

/** A service's stored document with the user's unsaved changes. It saves only over the version that it has seen. */
export class Draft {
  /** What is stored, as far as is known. */
  base = EMPTY;
  doc = EMPTY;
  /** @type {string | undefined} Absent while nothing is stored. */
  etag;
  /** @type {Capsule[]} */
  types = [];
  /** @type {string[]} What merges have done since the last save, beyond taking changes in. */
  notes = [];

  #host;
  #path;
  #onChange;
  /** @type {OpenConflict[]} */
  #conflicts = [];
  /** @type {Choices} */
  #choices = new Map();
  /** @type {Version[]} */
  #undo = [];
  /** @type {Version[]} */
  #redo = [];
  #group = '';
  /** @type {Doc | undefined} What was last sent, while it is not known to have arrived. */
  #unconfirmed;
  /** @type {Doc | undefined} What was stored before someone else deleted it. */
  #deleted;
  /** @type {Promise<unknown>} Requests take turns, so that none is judged by another's version. */
  #turn = Promise.resolve();

  /**
   * @param {Pick<Host, 'call'>} host
   * @param {string} path The service's route.
   * @param {() => void} onChange
   */
  constructor(host, path, onChange) {
    this.#host = host;
    this.#path = path;
    this.#onChange = onChange;
  }

  get dirty() {
    return !same(this.doc, this.base);
  }

  get canUndo() {
    return this.#undo.length > 0;
  }

  get canRedo() {
    return this.#redo.length > 0;
  }

  /** Whether someone else has deleted the service under this draft, which would bring it back. */
  get orphaned() {
    return this.#deleted !== undefined && this.dirty;
  }

  /** Where someone else has made another change than I, and the draft still has mine. */
  get conflicts() {
    if (!this.dirty) return [];
    return this.#conflicts.filter((conflict) => !this.#choices.has(conflict) && !same(this.#chosen(conflict, 'theirs'), this.doc));
  }

  /**
   * @param {OpenConflict} conflict
   * @param {Choice} choice
   */
  resolve(conflict, choice) {
    this.#advance({ doc: this.#chosen(conflict, choice), choices: new Map(this.#choices).set(conflict, choice) }, '');
  }

  /**
   * @param {Doc} doc
   * @param {string} [group] Changes in a row with the same group, such as the keystrokes in a field, are undone together.
   */
  change(doc, group = '') {
    if (!same(doc, this.doc)) this.#advance({ doc, choices: this.#choices }, group);
  }

  undo() {
    this.#step(this.#undo, this.#redo);
  }

  redo() {
    this.#step(this.#redo, this.#undo);
  }

  /** Reads the service as it is on disk, and takes other people's changes into the draft. */
  refresh() {
    return this.#inTurn(() => this.#read());
  }

  /**
   * Saves a version of the draft. If someone else has saved meanwhile, it takes their changes in and saves nothing.
   * A refusal is thrown as it is. Any other error's message says what is known of the outcome.
   * @param {Doc} doc
   * @param {string | undefined} etag The stored version that the user has seen.
   * @returns {Promise<'saved' | 'overtaken'>}
   */
  save(doc, etag) {
    return this.#inTurn(() => this.#write(doc, etag));
  }

  /**
   * The draft may have changed since the merge, so the choice is one more edit to merge into it.
   * Earlier choices count, since a wire comes back only with both of its instances.
   * @param {OpenConflict} conflict
   * @param {Choice} choice
   */
  #chosen(conflict, choice) {
    const before = conflict.mergedWith(this.#choices);
    const after = conflict.mergedWith(new Map(this.#choices).set(conflict, choice));
    return combine(before, after, this.doc, this.types).doc;
  }

  /**
   * @template Result
   * @param {() => Promise<Result>} request
   */
  #inTurn(request) {
    const result = this.#turn.then(request).finally(this.#onChange);
    this.#turn = result.catch(() => {});
    return result;
  }

  async #load() {
    try {
      return await this.#host.call(`${this.#path}/load`, { method: 'POST' });
    } catch (error) {
      if (!isAbsence(error)) throw error;
      // A service whose file alone is gone still runs, and the error says what to do.
      const known = await this.#host.call(`${this.#path}/config`).catch((other) => (isAbsence(other) ? undefined : Promise.reject(other)));
      if (known) throw error;
      return {};
    }
  }

  async #read() {
    const { config, etag } = await this.#load();
    if (etag === this.etag) return;
    if (config === undefined && this.dirty) {
      this.#deleted = this.base;
    } else {
      const ours = this.#unconfirmed !== undefined && same(config, this.#unconfirmed);
      if (!ours) this.#takeIn(this.#deleted ?? this.base, config ?? EMPTY);
      this.#deleted = undefined;
    }
    this.base = config ?? EMPTY;
    this.etag = etag;
  }

  /**
   * @param {Doc} base
   * @param {Doc} theirs
   */
  #takeIn(base, theirs) {
    const { doc: mine, types } = this;
    const { doc: merged, conflicts, notes } = combine(base, mine, theirs, types);
    /** @type {OpenConflict[]} */
    const found = conflicts.map((conflict) => ({ ...conflict, mergedWith }));
    /** @param {Choices} choices */
    function mergedWith(choices) {
      const bySubject = new Map(found.map((conflict) => [conflict.subject, choices.get(conflict)]));
      return combine(base, mine, theirs, types, (subject) => bySubject.get(subject) ?? 'mine').doc;
    }
    this.#conflicts = [...this.conflicts.filter((known) => !found.some(({ subject }) => subject === known.subject)), ...found];
    this.notes = [...this.notes, ...notes];
    this.doc = merged;
    // Undo must not take their changes back.
    const withTheirs = (/** @type {Version} */ { doc, choices }) => ({ doc: combine(base, doc, theirs, types, () => 'theirs').doc, choices });
    this.#undo = this.#undo.map(withTheirs);
    this.#redo = this.#redo.map(withTheirs);
  }

  /**
   * @param {Doc} doc
   * @param {string | undefined} etag
   * @returns {Promise<'saved' | 'overtaken'>}
   */
  async #write(doc, etag) {
    /** @type {Record<string, string>} */
    const headers = etag ? { 'If-Match': etag } : { 'If-None-Match': '*' };
    try {
      const stored = await this.#host.call(this.#path, { method: 'PUT', body: JSON.stringify(doc), headers });
      this.base = doc;
      this.etag = stored.etag;
    } catch (/** @type {any} */ error) {
      if (!error.passing && error.code !== 'precondition_failed') throw error;
      await this.#findOut(doc, error);
      if (!same(this.base, doc) || !this.etag) {
        if (this.etag !== etag) return 'overtaken';
        throw new Error(`It has not been saved: ${error.message}`, { cause: error });
      }
    }
    this.#conflicts = [];
    this.#choices = new Map();
    this.notes = [];
    this.#unconfirmed = undefined;
    this.#deleted = undefined;
    return 'saved';
  }

  /**
   * Only the answer may have been lost, so the stored document decides.
   * @param {Doc} doc
   * @param {Error & { passing: boolean }} cause
   */
  async #findOut(doc, cause) {
    if (cause.passing || this.#unconfirmed === undefined) this.#unconfirmed = doc;
    try {
      await this.#read();
    } catch (error) {
      if (!cause.passing) throw new Error(`It has not been saved: ${messageOf(error)}`, { cause: error });
      throw new Error(`It is not known whether it was saved. Saving again is safe. (${messageOf(cause)})`, { cause: error });
    }
  }

  get #version() {
    return { doc: this.doc, choices: this.#choices };
  }

  /**
   * @param {Version} version
   * @param {string} group
   */
  #advance(version, group) {
    if (group === '' || group !== this.#group) this.#undo = [...this.#undo.slice(1 - MAX_UNDO), this.#version];
    this.#redo = [];
    this.#show(version, group);
  }

  /**
   * @param {Version[]} from
   * @param {Version[]} to
   */
  #step(from, to) {
    const version = from.pop();
    if (!version) return;
    to.push(this.#version);
    this.#show(version, '');
  }

  /**
   * @param {Version} version
   * @param {string} group
   */
  #show({ doc, choices }, group) {
    this.doc = doc;
    this.#choices = choices;
    this.#group = group;
    this.#onChange();
  }
}

/** @param {any} error */
const isAbsence = (error) => error.code === 'not_found';
