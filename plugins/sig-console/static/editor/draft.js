import { messageOf } from '../common/format.js';
import { getIn, same } from '../common/json.js';
import { SighostError } from '../sdk.js';
import { merge } from './merge.js';

/** @import { Host } from '../shell/host.js' */
/** @import { Conflict } from './merge.js' */

/** @typedef {Record<string, any>} Doc A stored document. It is never changed in place. */
/** @typedef {'saved' | 'overtaken' | 'changed on disk'} Outcome The last is a change by hand that the host has not loaded, and so cannot show. */

const MAX_UNDO = 200;

/** A stored document with the user's unsaved changes. It saves only over the version that it has seen. */
export class Draft {
  /** @type {Doc} What is stored, as far as is known. */
  base;
  /** @type {Doc} */
  doc;
  /** @type {string | undefined} Absent while nothing is stored. */
  etag;
  /** @type {Doc | undefined} The rest of the host's last answer. */
  answer;

  #host;
  #paths;
  #empty;
  #onChange;
  /** @type {Conflict[]} */
  #conflicts = [];
  /** @type {Doc[]} */
  #undo = [];
  /** @type {Doc[]} */
  #redo = [];
  #group = '';
  /** @type {Doc | undefined} What was last sent, while it is not known to have arrived. */
  #unconfirmed;
  /** @type {Promise<unknown>} Requests take turns, so that none is judged by another's version. */
  #turn = Promise.resolve();

  /**
   * @param {Host} host
   * @param {{ read: string, write: string }} paths
   * @param {Doc} empty What a document that does not exist starts from.
   * @param {() => void} onChange
   */
  constructor(host, paths, empty, onChange) {
    this.#host = host;
    this.#paths = paths;
    this.#empty = empty;
    this.#onChange = onChange;
    this.base = empty;
    this.doc = empty;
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

  /** The fields that someone else has changed too, and in which the draft still differs from their version. */
  get conflicts() {
    const current = this.#conflicts.map(({ path }) => ({ path, mine: getIn(this.doc, path), theirs: getIn(this.base, path) }));
    return current.filter(({ mine, theirs }) => !same(mine, theirs));
  }

  /**
   * @param {Doc} doc
   * @param {string} [group] Changes in a row with the same group, such as the keystrokes in a field, are undone together.
   */
  change(doc, group = '') {
    if (same(doc, this.doc)) return;
    if (group === '' || group !== this.#group) this.#undo = [...this.#undo.slice(1 - MAX_UNDO), this.doc];
    this.#group = group;
    this.#redo = [];
    this.doc = doc;
    this.#onChange();
  }

  undo() {
    this.#step(this.#undo, this.#redo);
  }

  redo() {
    this.#step(this.#redo, this.#undo);
  }

  /** Reads the stored document, and takes other people's changes into the draft. */
  refresh() {
    return this.#inTurn(() => this.#read());
  }

  /**
   * Saves a version of the draft. If someone else has saved meanwhile, it takes their changes in and saves nothing.
   * A refusal is thrown as it is. Any other error's message says what is known of the outcome.
   * @param {Doc} doc
   * @param {string | undefined} etag The stored version that the user has seen.
   * @returns {Promise<Outcome>}
   */
  save(doc, etag) {
    return this.#inTurn(() => this.#write(doc, etag));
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

  async #read() {
    const stored = await this.#host.call(this.#paths.read).catch((error) => (error.code === 'not_found' ? {} : Promise.reject(error)));
    this.answer = stored;
    if (stored.etag === this.etag) return;
    const theirs = stored.config ?? this.#empty;
    const ours = this.#unconfirmed !== undefined && same(theirs, this.#unconfirmed);
    if (!ours) this.#takeIn(theirs);
    this.base = theirs;
    this.etag = stored.etag;
  }

  /** @param {Doc} theirs */
  #takeIn(theirs) {
    /** @type {Conflict[]} */
    const found = [];
    this.doc = merge(this.base, this.doc, theirs, found);
    this.#conflicts = [...this.#conflicts.filter((known) => !found.some(({ path }) => same(path, known.path))), ...found];
    // Undo must not take their changes back.
    this.#undo = this.#undo.map((doc) => merge(this.base, doc, theirs));
    this.#redo = this.#redo.map((doc) => merge(this.base, doc, theirs));
  }

  /**
   * @param {Doc} doc
   * @param {string | undefined} etag
   * @returns {Promise<Outcome>}
   */
  async #write(doc, etag) {
    /** @type {Record<string, string>} */
    const headers = etag ? { 'If-Match': etag } : { 'If-None-Match': '*' };
    try {
      const stored = await this.#host.call(this.#paths.write, { method: 'PUT', body: JSON.stringify(doc), headers });
      this.base = doc;
      this.etag = stored.etag;
    } catch (error) {
      const unclear = error instanceof SighostError && (error.passing || error.code === 'precondition_failed');
      if (!unclear) throw error;
      await this.#findOut(doc, error);
      if (!same(this.base, doc)) {
        if (this.etag !== etag) return 'overtaken';
        if (!error.passing) return 'changed on disk';
        throw new Error(`It has not been saved: ${error.message}`, { cause: error });
      }
    }
    this.#conflicts = [];
    this.#unconfirmed = undefined;
    return 'saved';
  }

  /**
   * Only the answer may have been lost, so the stored document decides.
   * @param {Doc} doc
   * @param {SighostError} cause
   */
  async #findOut(doc, cause) {
    if (cause.passing || this.#unconfirmed === undefined) this.#unconfirmed = doc;
    try {
      await this.#read();
    } catch {
      throw new Error(`It is not known whether it was saved. Saving again is safe. (${messageOf(cause)})`, { cause });
    }
  }

  /**
   * @param {Doc[]} from
   * @param {Doc[]} to
   */
  #step(from, to) {
    const doc = from.pop();
    if (!doc) return;
    to.push(this.doc);
    this.doc = doc;
    this.#group = '';
    this.#onChange();
  }
}
