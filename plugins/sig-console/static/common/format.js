/** @import { Gap, Sample } from '../store/recording.js' */

/** A double with more digits than this came out of a calculation, not off an instrument. */
const MEASURED_DIGITS = 12;
const SHORT_DIGITS = 6;
/** @type {[string, number][]} */
const UNITS = [['d', 86_400], ['h', 3600], ['min', 60], ['s', 1]];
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
  return Object.is(sample, -0) ? '-0.0' : shortenNumber(String(sample));
}

/**
 * Writes a local time, with the day unless that is today.
 * @param {number} t Unix milliseconds.
 */
export function formatTime(t) {
  const date = new Date(t);
  const time = date.toTimeString().slice(0, 8);
  if (date.toDateString() === new Date().toDateString()) return time;
  return `${date.toLocaleDateString('en', { month: 'short', day: 'numeric' })} ${time}`;
}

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
