import { parsePattern } from './terminal.js';

/** @import { Reading } from './gauge.js' */
/** @import { Value, ValueType } from './json.js' */
/** @import { Gap } from './position.js' */

/**
 * @typedef {object} Signal
 * @property {number} t When it was emitted, in Unix milliseconds.
 * @property {number} [at] Its own time in Unix milliseconds, if it has one: when a device measured it.
 * @property {ValueType} type
 * @property {Value} value
 * @property {number | undefined} idx Its index, over long poll and on a retained terminal.
 * @property {number} backlog At least this many newer ones are waiting. Long poll only.
 * @property {number} capacity How many the server keeps. Long poll only.
 * @property {number} lost How many were lost since the signal before.
 * @property {number} skipped How many were passed over on purpose since then.
 * @property {boolean} restarted Whether the source began a new run since then.
 * @property {boolean} interrupted Whether an unknown number was missed since then.
 * @property {true} [inexact] Present if `lost` or `skipped` is only an estimate.
 * @property {string} [terminal] SERVICE/INSTANCE/TERMINAL, if the subscription is to a pattern. The gaps are that terminal's.
 * @property {string} [json] With the option `json`: the value as `sigctl tail` prints it.
 */

/**
 * @typedef {object} Arrival A signal as a transport has read it.
 * @property {number} t
 * @property {number} [at]
 * @property {ValueType} type
 * @property {Value} value
 * @property {number} [idx]
 * @property {string} [terminal]
 * @property {string} [json]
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
 * @property {boolean} [json] Give each signal its value as JSON text too, which tells 2.0 from 2.
 * @property {'packed' | 'json'} [format] How the feed sends signals. The default is `packed`.
 */

/** @typedef {Pick<Signal, 'lost' | 'skipped' | 'restarted' | 'interrupted' | 'inexact'>} Missed */

/** A connection that has given no sign of life for so many heartbeats is replaced. */
export const MISSED_HEARTBEATS = 8;

/** The consumer's side of one subscription, whatever carries it. */
export class Subscription {
  /** @type {Status} */
  status = 'connecting';
  /** @type {() => Reading | undefined} How far behind it is now. There is no reading over the feed. */
  reading = () => undefined;
  /** When its transport last showed that it carries signals, by `performance.now()`. */
  heardAt = () => -Infinity;

  #ending = new AbortController();
  /** @type {Map<string | undefined, Missed>} The gaps since each terminal's last signal. */
  #missed = new Map();

  /**
   * @param {string} path
   * @param {SubscribeOptions} options
   */
  constructor(path, options) {
    const { onSignal, dir = 'out', maxHz, replay, after, format = 'packed' } = options;
    if (typeof onSignal !== 'function') throw new TypeError('a subscription needs an onSignal function');
    if (dir !== 'in' && dir !== 'out') throw new TypeError(`dir must be "in" or "out", not "${dir}"`);
    if (maxHz !== undefined && !(Number.isFinite(maxHz) && maxHz > 0)) throw new TypeError(`maxHz must be a number above 0, not ${maxHz}`);
    for (const [name, count] of Object.entries({ replay, after })) {
      if (count !== undefined && !(Number.isSafeInteger(count) && count >= 0)) throw new TypeError(`${name} must be a whole number from 0, not ${count}`);
    }
    if (replay !== undefined && after !== undefined) throw new TypeError('give replay or after, not both');
    if (format !== 'packed' && format !== 'json') throw new TypeError(`format must be "packed" or "json", not "${format}"`);
    const { pattern, ...terminal } = parsePattern(path);
    if (pattern && after !== undefined) throw new TypeError('after is an index of one terminal, so a pattern takes only replay');
    this.terminal = { ...terminal, dir };
    /** Whether the terminal has a `*` in it. */
    this.pattern = pattern;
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
   * @param {Arrival} arrival
   * @param {number} backlog
   * @param {number} capacity
   */
  deliver({ t, at, type, value, idx, terminal, json }, backlog, capacity) {
    /** @type {Signal} */
    const signal = { t, type, value, idx, backlog, capacity, lost: 0, skipped: 0, restarted: false, interrupted: false };
    if (at !== undefined) signal.at = at;
    if (terminal !== undefined) signal.terminal = terminal;
    if (json !== undefined) signal.json = json;
    if (this.#missed.size > 0) {
      Object.assign(signal, this.#missed.get(terminal));
      this.#missed.delete(terminal);
    }
    return this.#call(this.options.onSignal, signal, undefined);
  }

  /** @param {Gap} gap */
  reportGap(gap) {
    const missed = this.#missed.get(gap.terminal) ?? { lost: 0, skipped: 0, restarted: false, interrupted: false };
    if (gap.kind === 'lost' || gap.kind === 'skipped') missed[gap.kind] += gap.count;
    else missed[gap.kind] = true;
    if (gap.exact === false) missed.inexact = true;
    this.#missed.set(gap.terminal, missed);
    this.#call(this.options.onGap, gap, undefined);
  }

  /** @param {string} terminal One of a pattern's, which has been deleted. */
  forget(terminal) {
    this.#missed.delete(terminal);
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
