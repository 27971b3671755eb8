import { firstFrom } from './trace.js';

/** @import { Bucket } from './trace.js' */

const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300].map((seconds) => seconds * 1000);
/** Arithmetic on an axis must not overflow, so numbers beyond this are drawn at it. */
const LARGEST = 1e300;

/**
 * Merges the buckets between two times into at most one for each column of pixels, keeping the
 * extremes. Columns are fixed in time, so a line keeps its shape as it scrolls.
 * @param {Bucket[]} buckets
 * @param {number} from
 * @param {number} to
 * @param {number} width
 */
export function decimate(buckets, from, to, width) {
  const columnLength = (to - from) / width;
  /** @type {Bucket[]} */
  const columns = [];
  let columnEnd = -Infinity;
  for (let i = Math.max(0, firstFrom(buckets, from) - 1); i < buckets.length; i++) {
    const bucket = buckets[i];
    if (bucket.t >= columnEnd) {
      columns.push({ ...bucket });
      columnEnd = (Math.floor(bucket.t / columnLength) + 1) * columnLength;
    } else {
      const column = columns[columns.length - 1];
      column.min = Math.min(column.min, bucket.min);
      column.max = Math.max(column.max, bucket.max);
      column.last = bucket.last;
      column.detached ||= bucket.detached;
    }
  }
  return columns;
}

/**
 * Chooses an axis of round numbers that covers a range in about so many steps.
 * @param {number} min
 * @param {number} max
 * @param {number} steps
 */
export function valueAxis(min, max, steps) {
  [min, max] = [min, max].map((y) => Math.max(-LARGEST, Math.min(LARGEST, y)));
  const size = Math.max(Math.abs(min), Math.abs(max));
  if (max - min <= Math.max(size * 1e-12, 1 / LARGEST)) {
    const margin = size > 1 / LARGEST ? size / 10 : 1;
    [min, max] = [min - margin, max + margin];
  }
  const rough = (max - min) / steps;
  const power = Math.floor(Math.log10(rough));
  const step = ([1, 2, 5].find((factor) => factor * 10 ** power >= rough) ?? 10) * 10 ** power;
  const first = Math.floor(min / step);
  const values = Array.from({ length: Math.ceil(max / step) - first + 1 }, (_, i) => (first + i) * step);

  const stepPower = Math.floor(Math.log10(step) + 1e-9);
  const plain = stepPower >= -5 && size < 1e12;
  const digits = Math.max(0, Math.floor(Math.log10(Math.max(size, step))) - stepPower);
  const decimals = Math.max(0, -stepPower);
  return values.map((value) => ({ value, label: plain || value === 0 ? value.toFixed(plain ? decimals : 0) : value.toExponential(digits) }));
}

/**
 * Returns round times between two others, no more than about so many.
 * @param {number} from
 * @param {number} to
 * @param {number} most
 */
export function timeTicks(from, to, most) {
  const step = TIME_STEPS.find((length) => (to - from) / length <= most) ?? to - from;
  const ticks = [];
  for (let t = Math.ceil(from / step) * step; t <= to; t += step) ticks.push(t);
  return ticks;
}
