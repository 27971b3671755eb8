import { lostGap } from './position.js';

/** @import { Gap, FeedMessage } from './position.js' */

/**
 * @typedef {object} Place Where one terminal stands. Indices are 0 if it has none.
 * @property {number} epoch Its run of indices.
 * @property {number} after The last index that the consumer has, as a signal or in a gap.
 * @property {number} cursor The last index that has come over this connection.
 * @property {boolean} present Whether this connection has announced it.
 */

/**
 * Where a wildcard subscription stands. After a broken connection the feed replays all that it has
 * kept, and this tells what is new and what is missing.
 */
export class PatternPosition {
  /** Whether the feed has accepted the subscription before. */
  begun = false;
  /** @type {Map<string, Place>} */
  #places = new Map();
  #filtered;
  #listedOnce = false;
  #resuming = false;

  /** @param {boolean} filtered Whether a condition leaves signals out, so that indices do not count the missing ones. */
  constructor(filtered) {
    this.#filtered = filtered;
  }

  /**
   * Moves past a signal, and returns whether the consumer has yet to get it.
   * @param {{ terminal?: string, idx?: number }} signal
   */
  accept({ terminal = '', idx }) {
    const place = idx === undefined ? undefined : this.#places.get(terminal);
    if (!place || idx === undefined) return true;
    place.cursor = idx;
    if (idx <= place.after) return false;
    place.after = idx;
    return true;
  }

  /**
   * Moves past any other message, and returns the gaps that it shows.
   * @param {FeedMessage} message
   * @returns {Gap[]}
   */
  advance(message) {
    switch (message.op) {
      case 'subscribed':
        this.#resuming = this.begun;
        this.begun = true;
        for (const place of this.#places.values()) place.present = false;
        return [];
      case 'matched':
        return this.#matched(message);
      case 'listed':
        return this.#listed();
      case 'dropped':
        return this.#dropped(message);
      case 'gone':
        this.#places.delete(message.terminal ?? '');
        return [];
      default:
        return [];
    }
  }

  /** @param {FeedMessage} message */
  #matched({ terminal = '', idx = 0, epoch = 0, exact_from: exactFrom = 0 }) {
    const before = this.#places.get(terminal);
    const place = { epoch, after: idx, cursor: idx, present: true };
    this.#places.set(terminal, place);
    /** @type {Gap[]} */
    const gaps = [];
    if (!this.#resuming) return gaps;
    const comparable = epoch > 0 && (before ? before.epoch > 0 : this.#listedOnce);
    if (!comparable) {
      gaps.push({ kind: 'interrupted', count: 0, terminal });
      return gaps;
    }
    if (before && before.epoch !== epoch) gaps.push({ kind: 'restarted', count: 0, terminal });
    const had = before?.epoch === epoch ? before.after : epoch - 1;
    if (idx > had) gaps.push(lostGap({ terminal, count: idx - had, exact: !this.#filtered && had + 1 >= exactFrom }));
    place.after = Math.max(had, idx);
    return gaps;
  }

  /** A terminal that is not announced again was deleted in the meantime, perhaps after more signals. */
  #listed() {
    this.#listedOnce = true;
    this.#resuming = false;
    /** @type {Gap[]} */
    const gaps = [];
    for (const [terminal, place] of this.#places) {
      if (place.present) continue;
      gaps.push({ kind: 'interrupted', count: 0, terminal });
      this.#places.delete(terminal);
    }
    return gaps;
  }

  /** @param {FeedMessage} message */
  #dropped(message) {
    const { terminal = '', idx, count = 0 } = message;
    const place = this.#places.get(terminal);
    if (!place || idx === undefined) return [lostGap(message)];
    const unseen = place.cursor < place.after ? Math.min(count, idx - place.after) : count;
    place.cursor = idx;
    place.after = Math.max(place.after, idx);
    return unseen > 0 ? [lostGap({ ...message, count: unseen })] : [];
  }
}
