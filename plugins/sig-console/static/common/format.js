/** @import { Gap } from '../store/recording.js' */
/** @import { Sample } from '../store/sample.js' */

/** A double with more digits than this came out of a calculation, not off an instrument. */
const MEASURED_DIGITS = 12;
const SHORT_DIGITS = 6;
/** @type {[string, number][]} */
const UNITS = [['d', 86_400], ['h', 3600], ['min', 60], ['s', 1]];
const dates = new Intl.DateTimeFormat('en', { dateStyle: 'medium' });
const counts = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });

/** @param {number} count */
export const formatCount = (count) => counts.format(count);

/**
 * @param {number} count
 * @param {string} noun
 */
export const plural = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;

/** @param {number} rate */
export const formatRate = (rate) => (rate > 0 && rate < 9.95 ? rate.toFixed(1) : formatCount(rate));

/**
 * @param {string} text
 * @param {number} max
 */
export const cut = (text, max) => (text.length > max ? `${text.slice(0, max)}…` : text);

/**
 * Cuts a long fraction short, and shows that it did. It never rounds. Other text stays as it is.
 * @param {string} text
 */
export function shortenNumber(text) {
  const match = /^(-?)(\d+)\.(\d+)(e[-+]?\d+)?$/.exec(text);
  if (!match) return text;
  const [, sign, whole, fraction, exponent = ''] = match;
  const zeros = (whole + fraction).search(/[1-9]/);
  if (whole.length + fraction.length - zeros <= MEASURED_DIGITS) return text;
  const kept = Math.max(2, zeros + SHORT_DIGITS - whole.length);
  return `${sign}${whole}.${cut(fraction, kept)}${exponent}`;
}

/** @param {Sample | null} sample */
export function formatSample(sample) {
  if (sample === null) return '–';
  // A sample this large is text or a bigint. As a number it was computed, and its last digits mean nothing.
  if (typeof sample === 'number' && Math.abs(sample) >= 2 ** 53) return shortenNumber(sample.toExponential());
  return Object.is(sample, -0) ? '-0.0' : shortenNumber(String(sample));
}

/** @param {number} t Unix milliseconds. */
export const formatDate = (t) => dates.format(t);

/** @param {number} t Unix milliseconds. */
export const isToday = (t) => new Date(t).toDateString() === new Date().toDateString();

/** @param {number} t Unix milliseconds. */
export const formatClock = (t) => new Date(t).toTimeString().slice(0, 8);

/**
 * Writes a local time, with the date unless that is today.
 * @param {number} t Unix milliseconds.
 */
export const formatTime = (t) => (isToday(t) ? formatClock(t) : `${formatDate(t)} ${formatClock(t)}`);

/** @param {number} t Unix milliseconds. */
export const formatInstant = (t) => `${formatTime(t)}.${String(Math.floor(t) % 1000).padStart(3, '0')}`;

/**
 * Writes a duration in its largest unit, rounded down.
 * @param {number} seconds
 */
export function formatAge(seconds) {
  const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? ['s', 1];
  return `${Math.max(0, Math.floor(seconds / size))} ${unit}`;
}

/**
 * Writes a duration in its two largest units.
 * @param {number} seconds
 */
export function formatSpan(seconds) {
  if (seconds < 1) return formatAge(seconds);
  const position = UNITS.findIndex(([, size]) => seconds >= size);
  const rest = seconds % UNITS[position][1];
  const showRest = rest >= (UNITS[position + 1]?.[1] ?? Infinity);
  return showRest ? `${formatAge(seconds)} ${formatAge(rest)}` : formatAge(seconds);
}

/**
 * @typedef {object} Losses What several gaps add up to.
 * @property {number} count Signals that are known to be missing.
 * @property {number} unknown Gaps whose size nobody knows.
 */

/**
 * Adds a gap to losses. The count of an inexact gap is no fact about this terminal, so it is left out.
 * @param {Losses} losses
 * @param {Gap} gap
 */
export function addLoss(losses, { kind, count, exact }) {
  if (exact) losses.count += count;
  else if (kind !== 'unwatched') losses.unknown++;
}

/** @param {Losses} losses */
export function formatLosses({ count, unknown }) {
  if (count === 0) return unknown ? `${plural(unknown, 'gap')} of unknown size` : '';
  return `${formatCount(count)} lost${unknown ? ', more unknown' : ''}`;
}

/** @type {Record<string, string>} */
const GAP_REASONS = {
  too_large: 'larger than signal_feed.max_value_bytes',
  stopped: 'the history was stopped',
  crashed: 'the history had crashed',
  excluded: 'not among history.terminals',
  evicted: 'deleted to make room',
  damaged: 'the file is damaged',
  waiting: 'not yet written',
};

/** @type {Record<string, string>} */
const UNCOUNTED_GAPS = { lost: 'some may be lost', unwatched: 'not watched', unrecorded: 'not recorded' };

/** @param {Gap} gap */
export function formatGap({ kind, count, exact }) {
  return exact ? `${formatCount(count)} ${kind}` : (UNCOUNTED_GAPS[kind] ?? kind);
}

/**
 * Names a gap with its cause, if one is known.
 * @param {Gap} gap
 */
export function explainGap(gap) {
  return gap.reason ? `${formatGap(gap)}: ${GAP_REASONS[gap.reason] ?? gap.reason}` : formatGap(gap);
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** Orders names as people do: `f2` before `f10`. */
export const compareNames = new Intl.Collator('en', { numeric: true }).compare;

/**
 * Reports whether a text holds every word of a search, in any case.
 * @param {string} text
 * @param {string} search
 */
export function matches(text, search) {
  const lower = text.toLowerCase();
  return search.toLowerCase().split(/\s+/).every((word) => lower.includes(word));
}

/**
 * Returns the items whose names match a search: the exact name first, then those that begin with it, each group in the order given.
 * @template Item
 * @param {Item[]} items
 * @param {string} search
 * @param {(item: Item) => string[]} namesOf Its name, and other words by which it is found.
 */
export function findAmong(items, search, namesOf) {
  const wanted = search.trim().toLowerCase();
  /** @param {Item} item */
  function rankOf(item) {
    const name = namesOf(item)[0].toLowerCase();
    if (name === wanted) return 0;
    return name.startsWith(wanted) ? 1 : 2;
  }
  return items.filter((item) => matches(namesOf(item).join(' '), search)).sort((a, b) => rankOf(a) - rankOf(b));
}

/** Returns how the host should write a table: a spreadsheet reads times and numbers as its user's zone and language have them. */
export function localStyle() {
  const decimal = /** @type {'comma' | 'point'} */ ((0.5).toLocaleString().includes(',') ? 'comma' : 'point');
  return { tz: Intl.DateTimeFormat().resolvedOptions().timeZone, decimal };
}
