/**
 * @typedef {object} Gap A place in a stream where signals are, or may be, missing.
 * @property {'lost' | 'skipped' | 'restarted' | 'interrupted'} kind `lost`: the server no longer had
 *   them or had no room. `skipped`: passed over on purpose. `restarted`: the source began a new run.
 *   `interrupted`: the connection broke and the stream could not be resumed.
 * @property {number} count How many; 0 for `restarted` and `interrupted`, where nobody knows.
 */

/** Where a long-poll subscription stands, and what it has missed. */
export class PollPosition {
  /** @type {number | undefined} */
  #epoch;

  /** @param {number} [after] The last index that the consumer already has. */
  constructor(after) {
    /** The index to ask for, once one is known. */
    this.next = after === undefined ? undefined : after + 1;
  }

  /**
   * Moves past a message, and returns the gaps before it.
   * @param {{ idx: number, epoch: number, dropped: number }} message
   * @param {boolean} skipping Whether it answers a deliberate jump to `Last`.
   */
  advance({ idx, epoch, dropped }, skipping) {
    /** @type {Gap[]} */
    const gaps = [];
    let expected = this.next ?? idx;
    if (this.#epoch === undefined ? epoch > expected : epoch !== this.#epoch) {
      gaps.push({ kind: 'restarted', count: 0 });
      expected = epoch;
    }
    const jump = Math.max(0, idx - expected);
    const lost = dropped + (skipping ? 0 : jump);
    if (skipping && jump > 0) gaps.push({ kind: 'skipped', count: jump });
    if (lost > 0) gaps.push({ kind: 'lost', count: lost });
    this.#epoch = epoch;
    this.next = idx + 1;
    return gaps;
  }
}

/** Where a feed subscription stands, so that it can go on after a broken connection. */
export class FeedPosition {
  #begun = false;
  #ofThisRun = true;

  /** @param {number} [after] The last index that the consumer already has. */
  constructor(after) {
    /** The index to resume after, if the terminal is retained and one is known. */
    this.after = after;
  }

  /**
   * Moves past a message of the feed, or the error `not_retained` as an op, and returns the gap that it stands for, if any.
   * @param {{ op: string, idx?: number, count?: number }} message
   * @returns {Gap | undefined}
   */
  advance({ op, idx, count = 0 }) {
    switch (op) {
      case 'signal':
        this.after = idx;
        this.#ofThisRun = true;
        return undefined;
      case 'dropped':
        // What has been reported as lost must not be asked for, and counted, again.
        if (this.after !== undefined && this.#ofThisRun) this.after += count;
        return { kind: 'lost', count };
      case 'reset':
        this.#ofThisRun = false;
        return { kind: 'restarted', count: 0 };
      case 'not_retained':
        this.after = undefined;
        return undefined;
      case 'subscribed': {
        const interrupted = this.#begun && this.after === undefined;
        this.#begun = true;
        return interrupted ? { kind: 'interrupted', count: 0 } : undefined;
      }
      default:
        return undefined;
    }
  }
}
