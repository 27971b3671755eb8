import { higher, lower } from './sample.js';

/** @import { Bucket, Gap } from './recording.js' */
/** @import { Sample } from './sample.js' */

/** @typedef {{ from: number, step: number, count: number }} Grid Columns of equal length, which begin at multiples of it. */

/**
 * @typedef {object} Line One field, with an item in each list for each column.
 * @property {string} field
 * @property {number[]} count The samples in the column. With none, the others hold the level of the one before.
 * @property {(Sample | null)[]} min Null where there is no line.
 * @property {(Sample | null)[]} max
 * @property {(number | null)[]} mean
 * @property {(Sample | null)[]} last What the line holds at the column's end.
 * @property {(number | null)[]} at When that was emitted. Null where only a summary is known.
 */

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 20, 30].map((n) => n * SECOND),
  ...[1, 2, 5, 10, 20, 30].map((n) => n * MINUTE),
  ...[1, 2, 3, 6, 12, 24].map((n) => n * HOUR),
];

/**
 * Divides a time into columns of at least a pixel. They stay in place while a chart moves, so its lines do not shimmer.
 * @param {number} from
 * @param {number} to
 * @param {number} pixels
 * @returns {Grid}
 */
export function gridOf(from, to, pixels) {
  const step = STEPS.find((length) => length * pixels >= to - from) ?? STEPS[STEPS.length - 1];
  const first = Math.floor(from / step) * step;
  return { from: first, step, count: Math.ceil((to - first) / step) };
}

/**
 * Returns the position of the first item that passes a test, which all later ones pass too.
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => boolean} test
 */
export function search(items, test) {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Reads buckets column by column. */
class Cursor {
  /** @type {Bucket | undefined} The last one that was read. */
  last;
  count = 0;
  sum = 0;
  /** @type {Sample | null} */
  min = null;
  /** @type {Sample | null} */
  max = null;
  #buckets;
  #next = 0;

  /** @param {Bucket[]} buckets */
  constructor(buckets) {
    this.#buckets = buckets;
  }

  /**
   * Sums up the buckets that begin before a time, and reports whether there were any.
   * @param {number} end
   */
  readTo(end) {
    const first = this.#next;
    Object.assign(this, { count: 0, sum: 0, min: null, max: null });
    for (; this.#buckets[this.#next]?.from < end; this.#next++) {
      this.last = this.#buckets[this.#next];
      this.count += this.last.count;
      this.sum += this.last.sum;
      this.min = lower(this.min, this.last.min);
      this.max = higher(this.max, this.last.max);
    }
    return this.#next > first;
  }
}

/**
 * Returns the bucket that holds the later sample. Where a summary ends on a sample that the page has itself, that one has its time.
 * @param {Bucket | undefined} own
 * @param {Bucket | undefined} recorded
 */
function laterOf(own, recorded) {
  if (!own || !recorded) return own ?? recorded;
  const sameSample = own.to >= recorded.from && Number(own.last) === Number(recorded.last);
  return sameSample || own.to >= recorded.to ? own : recorded;
}

/**
 * Sums buckets up in columns. Between samples the line stays level, until a gap ends it. The page and the history may
 * each have samples that the other lacks, and many that both have: a column gets the extremes of both, and the larger count.
 * @param {string} field
 * @param {Bucket[]} buckets The page's own, in order, from the last one before the grid.
 * @param {Gap[]} gaps In order.
 * @param {Grid} grid
 * @param {Bucket[]} [recordedBuckets] The same of the history.
 * @returns {Line}
 */
export function lineOf(field, buckets, gaps, { from, step, count: columns }, recordedBuckets = []) {
  /** @type {Line} */
  const line = { field, count: [], min: [], max: [], mean: [], last: [], at: [] };
  const own = new Cursor(buckets);
  const recorded = new Cursor(recordedBuckets);
  /** @type {Sample | null} */
  let level = null;
  /** @type {Bucket | undefined} */
  let newest;
  let nextGap = 0;
  // The column -1 stands for all earlier time.
  for (let column = -1; column < columns; column++) {
    const end = from + (column + 1) * step;
    const before = level;
    const ownMoved = own.readTo(end);
    const recordedMoved = recorded.readTo(end);
    if (ownMoved || recordedMoved) {
      newest = laterOf(own.last, recorded.last);
      level = newest?.last ?? null;
    }
    const levelAt = newest?.to ?? -Infinity;
    for (; nextGap < gaps.length && gaps[nextGap].from < end; nextGap++) {
      const gap = gaps[nextGap];
      if (gap.from >= levelAt || gap.to > levelAt) level = null;
    }
    if (column < 0) continue;

    const { count, sum } = own.count >= recorded.count ? own : recorded;
    const min = count ? lower(own.min, recorded.min) : before;
    const max = count ? higher(own.max, recorded.max) : before;
    line.count.push(count);
    line.min.push(min);
    line.max.push(max);
    line.mean.push(min === null ? null : Math.max(Number(min), Math.min(Number(max), count ? sum / count : 0)));
    line.last.push(level);
    line.at.push(newest?.summary ? null : levelAt);
  }
  return line;
}
