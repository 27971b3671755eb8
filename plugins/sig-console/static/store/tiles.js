import { compareNames, cut, matches } from '../common/format.js';
import { ownTime } from './recording.js';

/** @import { Signal } from './recording.js' */

/**
 * @typedef {object} Tile The newest signal of one key.
 * @property {string} key
 * @property {number} t When the host saw it.
 * @property {number} at Its own time, or else the same.
 * @property {string} json Cut short if it is long.
 * @property {boolean} trouble
 * @property {number} era The source's era in which it was last known to be the newest.
 * @property {string} [remark] What the host says of an alarm's key besides its state, such as that it is shelved.
 * @property {boolean} [unjudged] Whether the alarm cannot judge the key's signals.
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
   * Takes a key's signal, unless its own time shows that it is not the newest.
   * @param {string} key
   * @param {Signal} signal
   * @param {any} value
   * @param {number} era
   */
  set(key, signal, value, era) {
    const known = this.#byKey.get(key);
    if (known && signal.at !== undefined && signal.at < known.at) return;
    this.put({ key, t: signal.t, at: ownTime(signal), json: signal.json, trouble: value.state === true, era });
  }

  /** @param {Tile} tile */
  put(tile) {
    if (!this.#byKey.has(tile.key)) {
      if (this.size === MAX_KEYS) {
        this.full = true;
        return;
      }
      this.#keys.push(tile.key);
      this.#sorted = false;
    }
    tile.json = cut(tile.json, MAX_TEXT);
    this.#byKey.set(tile.key, tile);
  }

  /** @param {(key: string) => boolean} test */
  keepOnly(test) {
    for (const key of this.#keys) if (!test(key)) this.#byKey.delete(key);
    if (this.size < this.#keys.length) this.#keys = this.#keys.filter((key) => this.#byKey.has(key));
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
