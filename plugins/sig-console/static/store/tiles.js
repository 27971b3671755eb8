import { compareNames, cut, matches } from '../common/format.js';

/** @import { Signal } from './recording.js' */

/**
 * @typedef {object} Tile The newest signal of one key.
 * @property {string} key
 * @property {number} t
 * @property {string} json Cut short if it is long.
 * @property {boolean} trouble
 * @property {number} era The source's era in which it was last known to be the newest.
 */

const MAX_KEYS = 100_000;
const MAX_TEXT = 1000;

/** The newest signal of each key of a terminal. */
export class Tiles {
  /** Whether a key was left out for lack of room. */
  full = false;
  /** @type {Map<string, Tile>} */
  #byKey = new Map();
  /** @type {string[]} */
  #keys = [];
  #sorted = true;

  get size() {
    return this.#byKey.size;
  }

  /** @param {string} key */
  get(key) {
    return this.#byKey.get(key);
  }

  /**
   * @param {string} key
   * @param {Signal} signal
   * @param {any} value
   * @param {number} era
   */
  set(key, { t, json }, value, era) {
    if (!this.#byKey.has(key)) {
      if (this.size === MAX_KEYS) {
        this.full = true;
        return;
      }
      this.#keys.push(key);
      this.#sorted = false;
    }
    this.#byKey.set(key, { key, t, json: cut(json, MAX_TEXT), trouble: value.state === true, era });
  }

  copy() {
    const copy = new Tiles();
    copy.full = this.full;
    copy.#byKey = new Map(this.#byKey);
    copy.#keys = this.#keys.slice();
    copy.#sorted = this.#sorted;
    return copy;
  }

  /**
   * Lists the tiles whose keys match: those in trouble first, and each group in the order of its keys.
   * @param {string} search
   */
  list(search) {
    if (!this.#sorted) this.#keys.sort(compareNames);
    this.#sorted = true;
    const keys = search ? this.#keys.filter((key) => matches(key, search)) : this.#keys;
    const tiles = keys.map((key) => /** @type {Tile} */ (this.#byKey.get(key)));
    return [...tiles.filter(({ trouble }) => trouble), ...tiles.filter(({ trouble }) => !trouble)];
  }
}
