/** @import { Bucket, Gap, Sample } from './recording.js' */

/** @typedef {{ from: number, step: number, count: number }} Grid Columns of equal length, which begin at multiples of it. */

/**
 * @typedef {object} Line One field, with an item in each list for each column.
 * @property {string} field
 * @property {number[]} count The samples in the column. With none, the others hold the level of the one before.
 * @property {(number | null)[]} min Null where there is no line.
 * @property {(number | null)[]} max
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

/**
 * Sums buckets up in columns. Between samples the line stays level, until a gap ends it.
 * @param {string} field
 * @param {Bucket[]} buckets In order, from the last one before the grid.
 * @param {Gap[]} gaps In order.
 * @param {Grid} grid
 * @returns {Line}
 */
export function lineOf(field, buckets, gaps, { from, step, count: columns }) {
  /** @type {Line} */
  const line = { field, count: [], min: [], max: [], mean: [], last: [], at: [] };
  /** @type {Sample | null} */
  let level = null;
  let levelAt = -Infinity;
  let summarized = false;
  let nextBucket = 0;
  let nextGap = 0;
  // The column -1 stands for all earlier time.
  for (let column = -1; column < columns; column++) {
    const end = from + (column + 1) * step;
    const before = level;
    let count = 0;
    let sum = 0;
    let min = Infinity;
    let max = -Infinity;
    for (; nextBucket < buckets.length && buckets[nextBucket].from < end; nextBucket++) {
      const bucket = buckets[nextBucket];
      count += bucket.count;
      sum += bucket.sum;
      min = Math.min(min, bucket.min);
      max = Math.max(max, bucket.max);
      level = bucket.last;
      levelAt = bucket.to;
      summarized = Boolean(bucket.summary);
    }
    for (; nextGap < gaps.length && gaps[nextGap].from < end; nextGap++) {
      const gap = gaps[nextGap];
      if (gap.from >= levelAt || gap.to > levelAt) level = null;
    }
    if (column < 0) continue;

    const held = before === null ? null : Number(before);
    line.count.push(count);
    line.min.push(count ? min : held);
    line.max.push(count ? max : held);
    line.mean.push(count ? Math.max(min, Math.min(max, sum / count)) : held);
    line.last.push(level);
    line.at.push(summarized ? null : levelAt);
  }
  return line;
}
