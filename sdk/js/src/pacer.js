/** @typedef {'normal' | 'reduce' | 'pause'} Pace */

/** @type {Pace[]} */
const PACES = ['normal', 'reduce', 'pause'];
/** A pace begins at the first share of capacity, and lasts while the fill is above the second. */
const REDUCE = { from: 0.25, until: 0.15 };
const PAUSE = { from: 0.5, until: 0.3 };
/** Coming down takes this many milliseconds of unbroken calm. */
const CALM = 500;
const LONG_FRAME = 50;
const LONG_FRAMES = 3;
/** Long frames are forgotten when none has ended for this long. */
const FRAME_MEMORY = 2000;
/** At `reduce`, a frame is followed by a rest of this many times its length, and at least the least. */
const REST_FACTOR = 3;
const MIN_REST = 100;

/** Tells whoever renders how much time to leave for fetching. Times are monotonic milliseconds. */
export class Pacer {
  #level = 0;
  /** @type {number | undefined} */
  #calmSince;
  #longFrames = 0;
  #frameEnd = -Infinity;
  #frameLength = 0;

  /** The pace as of the last update. */
  get pace() {
    return PACES[this.#level];
  }

  /**
   * Takes note of a frame that has just been drawn.
   * @param {number} now
   * @param {number} length
   */
  frame(now, length) {
    this.#longFrames = length > LONG_FRAME ? this.#longFrames + 1 : 0;
    this.#frameEnd = now;
    this.#frameLength = length;
  }

  /**
   * Goes up at once, and comes down only after a calm.
   * @param {number} now
   * @param {{ fill: number, slow: boolean }} worst The highest fill of all subscriptions, and whether any is slow.
   */
  update(now, { fill, slow }) {
    const longFrames = this.#longFrames >= LONG_FRAMES && now - this.#frameEnd <= FRAME_MEMORY;
    let wanted = 0;
    if (fill >= REDUCE.from || (this.#level >= 1 && fill > REDUCE.until) || slow || longFrames) wanted = 1;
    if (fill >= PAUSE.from || (this.#level === 2 && fill > PAUSE.until)) wanted = 2;

    if (wanted >= this.#level || now - (this.#calmSince ??= now) >= CALM) {
      this.#level = wanted;
      this.#calmSince = undefined;
    }
    return this.pace;
  }

  /**
   * Reports whether the pace allows a frame now. At `reduce`, frames get at most a quarter of the time.
   * @param {number} now
   */
  mayDraw(now) {
    if (this.pace !== 'reduce') return this.pace === 'normal';
    return now - this.#frameEnd >= Math.max(REST_FACTOR * this.#frameLength, MIN_REST);
  }
}
