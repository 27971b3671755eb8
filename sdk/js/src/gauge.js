// All times are milliseconds. `now` is the client's monotonic clock and `t` the source's clock;
// only differences within one clock are used, so the offset between them does not matter.

/** A judgement rests on at least this many messages in a row. */
const SEVERAL = 3;
/** The clocks may drift apart by this much before it counts as lag. */
const DRIFT = 0.001;
/** The source's rate is taken over one to two of these spans, and never over less than the least. */
const RATE_SPAN = 1000;
const MIN_RATE_SPAN = 100;
/** Consumer and source are compared over windows at least this long. */
const WINDOW = 500;
/** A window is slow if the consumer took less than this share of the source's rate. */
const SLOW_SHARE = 0.8;
const SLOW_WINDOWS = 2;
/** After this long without a message, the last ones say nothing about the present. */
const QUIET = 2000;
const OLD_LAG = 250;
const MIN_WAIT = 2;
const STATE_INTERVAL = 1000;
const HOPELESS_FILL = 0.8;

/**
 * @typedef {object} Arrival One long-poll message, as the gauge needs it.
 * @property {number} idx
 * @property {number} t When the source published it.
 * @property {number} last The newest index according to its header, which a proxy may have kept.
 * @property {number} capacity
 * @property {number} waited How long its request took.
 */

/**
 * @typedef {object} Reading
 * @property {number} backlog Messages known to be waiting: a lower bound.
 * @property {number} lag How much older messages are now than they have been at best.
 * @property {number} behind Messages that the source publishes in that time, rounded down.
 * @property {boolean} slow Whether the consumer keeps taking fewer than the source publishes.
 * @property {number} fill The greater of backlog and behind, as a share of capacity. At 1, loss begins.
 * @property {boolean} hopeless Whether loss is near and the consumer is still losing ground.
 */

/** @typedef {{ now: number, idx: number, t: number }} Mark */

/** Estimates how far one long-poll subscription is behind. A restarted stream needs a new one. */
export class Gauge {
  #highest = 0;
  #capacity = 0;
  /** @type {number[]} */
  #ages = [];
  #bestAge = Infinity;
  /** @type {{ latest: Mark, older: Mark, newer: Mark, window: Mark } | undefined} */
  #marks;
  #inWindow = 0;
  #slowWindows = 0;
  #promptRun = 0;
  #askedAt = -Infinity;

  /**
   * Takes note of a message.
   * @param {number} now
   * @param {Arrival} arrival
   */
  observe(now, { idx, t, last, capacity, waited }) {
    this.#highest = Math.max(this.#highest, idx, last);
    this.#capacity = capacity;
    const mark = { now, idx, t };
    if (!this.#marks || t < this.#marks.latest.t) {
      // The first message, or the source's clock was set back: earlier times do not compare.
      this.#marks = { latest: mark, older: mark, newer: mark, window: mark };
      this.#ages = [now - t];
      this.#bestAge = now - t;
      this.#inWindow = this.#slowWindows = this.#promptRun = 0;
      return;
    }
    const marks = this.#marks;
    this.#bestAge = Math.min(now - t, this.#bestAge + DRIFT * (now - marks.latest.now));
    if (this.#ages.push(now - t) > SEVERAL) this.#ages.shift();
    const prompt = waited < Math.max((t - marks.latest.t) / 2, MIN_WAIT);
    this.#promptRun = prompt ? this.#promptRun + 1 : 0;
    if (t - marks.newer.t >= RATE_SPAN) [marks.older, marks.newer] = [marks.newer, mark];
    marks.latest = mark;

    const start = marks.window;
    this.#inWindow++;
    if (this.#inWindow >= SEVERAL && now - start.now >= WINDOW) {
      // The two rates, cross-multiplied, since a burst has no duration.
      const slow = this.#inWindow * (t - start.t) < SLOW_SHARE * (idx - start.idx) * (now - start.now);
      this.#slowWindows = slow ? this.#slowWindows + 1 : 0;
      this.#inWindow = 0;
      marks.window = mark;
    }
  }

  /**
   * Takes note of the newest index according to `State`.
   * @param {number} last
   */
  learn(last) {
    this.#highest = Math.max(this.#highest, last);
  }

  /**
   * @param {number} now
   * @returns {Reading}
   */
  read(now) {
    if (!this.#marks) return { backlog: 0, lag: 0, behind: 0, slow: false, fill: 0, hopeless: false };
    const { latest, older } = this.#marks;
    const current = now - latest.now <= QUIET;
    const backlog = this.#highest - latest.idx;
    const lag = current ? Math.max(0, Math.min(...this.#ages) - this.#bestAge) : 0;
    const behind = Math.floor((lag * (latest.idx - older.idx)) / Math.max(latest.t - older.t, MIN_RATE_SPAN));
    const slow = current && this.#slowWindows >= SLOW_WINDOWS;
    const fill = this.#capacity > 0 ? Math.max(backlog, behind) / this.#capacity : 0;
    return { backlog, lag, behind, slow, fill, hopeless: slow && fill >= HOPELESS_FILL };
  }

  /**
   * Reports whether to ask for `State` now, and if so counts it as asked: at most once a second,
   * and only while messages come without waiting or look old.
   * @param {number} now
   */
  askState(now) {
    if (now - this.#askedAt < STATE_INTERVAL) return false;
    if (this.#promptRun < SEVERAL && this.read(now).lag < OLD_LAG) return false;
    this.#askedAt = now;
    return true;
  }
}
