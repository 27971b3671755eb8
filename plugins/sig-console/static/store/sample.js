/**
 * @typedef {number | bigint | boolean | string} Sample What a chart counts as a number. It is text where a number
 * would be written with other digits than were sent, such as `2.0` or `"0012345"`.
 */

const NUMERIC = /^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$/;
const MAX_NUMERIC_LENGTH = 64;

/**
 * Returns what a value counts as in a chart. As in the history, that includes bools and strings that spell a number.
 * @param {unknown} value
 * @param {any} [exact] The same value, as `parseExact` reads it.
 * @returns {Sample | null}
 */
export function sampleOf(value, exact) {
  if (typeof value === 'number') return Number.isFinite(value) ? (exact?.rawJSON ?? value) : null;
  if (typeof value === 'bigint' || typeof value === 'boolean') return value;
  const spellsNumber = typeof value === 'string' && value.length <= MAX_NUMERIC_LENGTH && NUMERIC.test(value);
  return spellsNumber && Number.isFinite(Number(value)) ? value : null;
}

/** @param {Sample} sample */
const sizeOf = (sample) => (typeof sample === 'string' ? Number(sample) : sample);

/** @type {(a: Sample | null, b: Sample | null) => Sample | null} Null stands for none. */
export const lower = (a, b) => (a === null || (b !== null && sizeOf(b) < sizeOf(a)) ? b : a);

/** @type {(a: Sample | null, b: Sample | null) => Sample | null} */
export const higher = (a, b) => (a === null || (b !== null && sizeOf(b) > sizeOf(a)) ? b : a);

/**
 * Returns the range that holds some samples. It is empty if there are none.
 * @param {(Sample | null)[][]} lists
 */
export function rangeOf(lists) {
  let min = Infinity;
  let max = -Infinity;
  for (const list of lists) {
    for (const sample of list) {
      if (sample === null) continue;
      min = Math.min(min, Number(sample));
      max = Math.max(max, Number(sample));
    }
  }
  return { min, max };
}
