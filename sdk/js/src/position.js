/**
 * @typedef {object} Gap A place in a stream where signals are, or may be, missing.
 * @property {'lost' | 'skipped' | 'restarted' | 'interrupted'} kind `lost`: they never reached the
 *   server, or it no longer had them, or had no room. `skipped`: passed over on purpose. `restarted`: the
 *   source began a new run. `interrupted`: the connection broke and the stream could not be resumed.
 * @property {number} count How many; 0 for `restarted` and `interrupted`, where nobody knows.
 * @property {false} [exact] Present if the count is only an estimate.
 * @property {string} [reason] `too_large`: over the feed's `max_value_bytes`. `too_costly`: the condition ran out of budget.
 * @property {string} [terminal] SERVICE/INSTANCE/TERMINAL, if the subscription is to a pattern.
 */

/**
 * @typedef {object} FeedMessage A message of the feed that is not a signal. The error `not_retained` counts as an op.
 * @property {string} op
 * @property {string} [terminal]
 * @property {number} [idx]
 * @property {number} [count]
 * @property {boolean} [exact]
 * @property {string} [reason]
 * @property {number} [epoch]
 * @property {number} [exact_from]
 */

/** @param {Omit<FeedMessage, 'op'>} loss */
export function lostGap({ count = 0, exact, reason, terminal }) {
  /** @type {Gap} */
  const gap = { kind: 'lost', count };
  if (exact === false) gap.exact = false;
  if (reason) gap.reason = reason;
  if (terminal) gap.terminal = terminal;
  return gap;
}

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
   * Takes note of the server's run of indices. If that is a new one, it moves to its start and returns a gap.
   * @param {number} epoch
   * @returns {Gap[]}
   */
  enter(epoch) {
    const restarted = this.#epoch === undefined ? epoch > (this.next ?? epoch) : epoch !== this.#epoch;
    this.#epoch = epoch;
    if (!restarted) return [];
    this.next = epoch;
    return [{ kind: 'restarted', count: 0 }];
  }

  /**
   * Moves past a message, and returns the gaps before it.
   * @param {{ idx: number, epoch: number, dropped: number, exact?: boolean, exactFrom?: number }} message
   *   Below exactFrom, indices do not count the signals exactly.
   * @param {boolean} skipping Whether it answers a deliberate jump to `Last`.
   */
  advance({ idx, epoch, dropped, exact = true, exactFrom = 0 }, skipping) {
    const gaps = this.enter(epoch);
    const expected = this.next ?? idx;
    const jump = Math.max(0, idx - expected);
    const certain = exact && (jump === 0 || expected >= exactFrom);
    const lost = dropped + (skipping ? 0 : jump);
    if (skipping && jump > 0) gaps.push({ ...lostGap({ count: jump, exact: certain }), kind: 'skipped' });
    if (lost > 0) gaps.push(lostGap({ count: lost, exact: certain }));
    this.next = idx + 1;
    return gaps;
  }
}

/** Where a feed subscription to one terminal stands, so that it can go on after a broken connection. */
export class FeedPosition {
  /** Whether the feed has accepted the subscription before. */
  begun = false;

  /** @param {number} [after] The last index that the consumer already has. */
  constructor(after) {
    /** The index to resume after, if the terminal is retained. */
    this.after = after;
  }

  /**
   * Moves past a signal, and returns whether the consumer has yet to get it.
   * @param {{ idx?: number }} signal
   */
  accept({ idx }) {
    this.after = idx;
    return true;
  }

  /**
   * Moves past any other message, and returns the gaps that it shows.
   * @param {FeedMessage} message
   * @returns {Gap[]}
   */
  advance(message) {
    const { op, idx } = message;
    const interrupted = this.begun && this.after === undefined;
    switch (op) {
      case 'subscribed':
        this.begun = true;
        this.after = idx ?? this.after;
        return interrupted ? [{ kind: 'interrupted', count: 0 }] : [];
      case 'dropped':
        this.after = idx;
        return [lostGap(message)];
      case 'reset':
        this.after = idx;
        return [{ kind: 'restarted', count: 0 }];
      case 'not_retained':
        this.after = undefined;
        return [];
      default:
        return [];
    }
  }
}
