import { valueOf } from './json.js';
import { parseTerminal } from './terminal.js';

/** @import { Reading } from './gauge.js' */
/** @import { Value, ValueType } from './json.js' */
/** @import { Gap } from './position.js' */

/**
 * @typedef {object} Signal
 * @property {number} t When it was emitted, in Unix milliseconds.
 * @property {ValueType} type
 * @property {Value} value
 * @property {number | undefined} idx Its index, over long poll and on a retained terminal.
 * @property {number} backlog At least this many newer ones are waiting. Long poll only.
 * @property {number} capacity How many the server keeps. Long poll only.
 * @property {number} lost How many were lost since the signal before.
 * @property {number} skipped How many were passed over on purpose since then.
 * @property {boolean} restarted Whether the source began a new run since then.
 * @property {boolean} interrupted Whether an unknown number was missed since then.
 */

/** @typedef {'connecting' | 'live' | 'closed'} Status */

/**
 * @typedef {object} SubscribeOptions
 * @property {(signal: Signal) => unknown} onSignal Over long poll, the next request waits for a promise that it returns.
 * @property {(gap: Gap) => void} [onGap] Called at the gap's place in the stream, even if no signal follows.
 * @property {(status: Status, cause?: Error) => void} [onStatus] Called on each change, and on each failed try.
 * @property {(error: any) => void} [onError] The subscription has ended for good. Without it the error is an unhandled rejection.
 * @property {'in' | 'out'} [dir] The default is `out`.
 * @property {string} [where] Only signals for which this condition holds. Feed only.
 * @property {number} [maxHz] At most this many a second. Feed only.
 * @property {number} [replay] Begin with this many of the signals that the host has kept.
 * @property {number} [after] Begin after this index.
 * @property {boolean} [skip] Jump to the newest signal when catching up is hopeless. Long poll only.
 */

/** The consumer's side of one subscription, whatever carries it. */
export class Subscription {
  /** @type {Status} */
  status = 'connecting';
  /** @type {() => Reading | undefined} How far behind it is now. There is no reading over the feed. */
  reading = () => undefined;

  #ending = new AbortController();
  #lost = 0;
  #skipped = 0;
  #restarted = false;
  #interrupted = false;

  /**
   * @param {string} path
   * @param {SubscribeOptions} options
   */
  constructor(path, options) {
    const { onSignal, dir = 'out', maxHz, replay, after } = options;
    if (typeof onSignal !== 'function') throw new TypeError('a subscription needs an onSignal function');
    if (dir !== 'in' && dir !== 'out') throw new TypeError(`dir must be "in" or "out", not "${dir}"`);
    if (maxHz !== undefined && !(Number.isFinite(maxHz) && maxHz > 0)) throw new TypeError(`maxHz must be a number above 0, not ${maxHz}`);
    for (const [name, count] of Object.entries({ replay, after })) {
      if (count !== undefined && !(Number.isSafeInteger(count) && count >= 0)) throw new TypeError(`${name} must be a whole number from 0, not ${count}`);
    }
    if (replay !== undefined && after !== undefined) throw new TypeError('give replay or after, not both');
    this.terminal = { ...parseTerminal(path), dir };
    this.options = options;
    /** Aborts when the subscription is closed or fails. */
    this.ended = this.#ending.signal;
  }

  /** Ends it. No handler is called afterwards. */
  close() {
    this.status = 'closed';
    this.#ending.abort();
  }

  // The rest is for the transports.

  /**
   * @param {{ idx?: number, t: number, type: ValueType, value: unknown }} message
   * @param {number} backlog
   * @param {number} capacity
   */
  deliver(message, backlog, capacity) {
    /** @type {Signal} */
    const signal = {
      t: message.t,
      type: message.type,
      value: valueOf(message),
      idx: message.idx,
      backlog,
      capacity,
      lost: this.#lost,
      skipped: this.#skipped,
      restarted: this.#restarted,
      interrupted: this.#interrupted,
    };
    this.#lost = this.#skipped = 0;
    this.#restarted = this.#interrupted = false;
    return this.#call(this.options.onSignal, signal, undefined);
  }

  /** @param {Gap} gap */
  reportGap(gap) {
    if (gap.kind === 'lost') this.#lost += gap.count;
    else if (gap.kind === 'skipped') this.#skipped += gap.count;
    else if (gap.kind === 'restarted') this.#restarted = true;
    else this.#interrupted = true;
    this.#call(this.options.onGap, gap, undefined);
  }

  /**
   * @param {'connecting' | 'live'} status
   * @param {Error} [cause]
   */
  reportStatus(status, cause) {
    if (this.status === 'closed' || (status === this.status && !cause)) return;
    this.status = status;
    this.#call(this.options.onStatus, status, cause);
  }

  /** @param {unknown} error */
  fail(error) {
    if (this.status === 'closed') return;
    this.close();
    // Outside the transport's own work, so that a handler which throws cannot harm other subscriptions.
    void Promise.reject(error).catch(this.options.onError);
  }

  /**
   * A handler that throws ends its own subscription, and no other.
   * @template A, B
   * @param {((first: A, second: B) => unknown) | undefined} handler
   * @param {A} first
   * @param {B} second
   */
  #call(handler, first, second) {
    if (this.status === 'closed') return undefined;
    try {
      return handler?.(first, second);
    } catch (error) {
      return this.fail(error);
    }
  }
}
