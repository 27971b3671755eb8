import { stringify } from './sdk.js';

/** @import { Gap, Value } from './js/src/index.js' */

const LONGEST_TEXT = 500;
const counts = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });

/** @param {number} count */
export const formatCount = (count) => counts.format(count);

/** @param {number} rate */
export const formatRate = (rate) => (rate > 0 && rate < 9.95 ? rate.toFixed(1) : formatCount(rate));

/**
 * Writes a whole number in full, and any other to five digits.
 * @param {number | bigint} number
 */
export function formatNumber(number) {
  if (typeof number === 'bigint' || Number.isSafeInteger(number)) return String(number);
  return Math.abs(number) < 1e-3 && number !== 0 ? number.toExponential(2) : number.toPrecision(5);
}

/** @param {Value} value */
export function formatValue(value) {
  const text = typeof value === 'number' ? String(value) : stringify(value);
  return text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text;
}

/**
 * Writes the local time of day.
 * @param {number} t Unix milliseconds.
 */
export const formatTime = (t) => new Date(t).toTimeString().slice(0, 8);

/** @param {number} t Unix milliseconds. */
export const formatInstant = (t) => `${formatTime(t)}.${String(Math.floor(t) % 1000).padStart(3, '0')}`;

/** @param {Gap} gap */
export const formatGap = ({ kind, count }) => (count ? `${formatCount(count)} ${kind}` : kind);

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
