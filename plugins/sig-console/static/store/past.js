// Reads what the module history has recorded.

import { parse, SighostError } from '../sdk.js';
import { isSignal, keyOf, Recording } from './recording.js';

/** @import { Endpoint } from '../sdk.js' */
/** @import { Gap, Signal } from './recording.js' */
/** @import { Series } from './source.js' */

/**
 * @typedef {object} Past The history's part of a card.
 * @property {Recording} recording
 * @property {number} from Where its series begin to be whole.
 * @property {number} seam It has every signal before this time and none later.
 * @property {number} step The length of its summaries, or 0 if it has none.
 * @property {Keyed[]} newest Of a keyed terminal, each key's last signal before the seam. If that was now, it may be later.
 */

/** @typedef {{ key: string, signal: Signal, value: unknown }} Keyed */
/** @typedef {{ path: string, series: Series | undefined, from: number, to: number | 'now', step: number }} Question */

/** So many signals are read whole. They fill a list, and the chart of a slow terminal. */
const WHOLE_SIGNALS = 200;
const DAY_MS = 86_400_000;
const VALUE_FIELD = ',"value":';

/**
 * @param {Endpoint} endpoint
 * @param {Question} question
 * @param {AbortSignal} signal
 * @returns {Promise<Past>}
 */
export async function readPast(endpoint, { path, series, from, to, step }, signal) {
  /** @param {Record<string, string | number>} query */
  const ask = (query) => readLines(endpoint, historyPath(path, series, query), signal);
  const whole = await ask({ from: 0, to, limit: WHOLE_SIGNALS });
  const seam = whole.to;
  const signals = signalsOf(whole);
  const keyed = !series && signals.some(({ row }) => keyOf(row.value) !== undefined);
  const wholeFrom = beginningOf(signals, 'at');
  const summarize = !keyed && from < wholeFrom && from < seam;
  const none = { lines: [] };
  const [before, summaries, newest, observed] = await Promise.all([
    summarize ? ask(series ? { from: 0, to: from, limit: 1 } : { last: 1, to: from }) : none,
    summarize ? ask({ from, to: wholeFrom, step }) : none,
    keyed || signals.length === 0 ? ask(to === 'now' ? { last: 1 } : { last: 1, to: seam }) : none,
    // A chart goes by the signals' own times, and a list by when they came.
    signals.some(({ row }) => row.at !== undefined) ? ask({ from: 0, to: seam, limit: WHOLE_SIGNALS, by: 't' }) : whole,
  ]);

  const recording = new Recording(series?.by);
  // A signal that is older than the history keeps is still its key's newest.
  const kept = signals.length === 0 ? newest.lines.filter(({ row }) => row.t < seam && (series || keyOf(row.value) === undefined)) : [];
  for (const line of [...before.lines, ...summaries.lines, ...kept, ...whole.lines]) chartLine(recording, line, series, step, wholeFrom);
  for (const line of [...kept, ...observed.lines]) recording.addEntry(entryOf(line));
  recording.entriesTrimmedTo = beginningOf(signalsOf(observed), 't') - 1;
  return {
    recording,
    from: summarize ? from : Math.min(wholeFrom, keyed ? -Infinity : seam),
    seam,
    step: summarize ? step : 0,
    newest: newest.lines.flatMap((line) => {
      const entry = entryOf(line);
      return isSignal(entry) && entry.key !== undefined ? [{ key: entry.key, signal: entry, value: line.row.value }] : [];
    }),
  };
}

/**
 * Returns the gaps that the history has itself in a span.
 * @param {Endpoint} endpoint
 * @param {{ path: string, from: number, to: number }} question
 * @param {AbortSignal} signal
 */
export async function readGaps(endpoint, { path, from, to }, signal) {
  const { lines } = await readLines(endpoint, historyPath(path, undefined, { from, to, step: DAY_MS }), signal);
  return lines.filter(({ row }) => row.gap).map(gapOf);
}

/** @param {{ lines: Line[] }} answer */
const signalsOf = ({ lines }) => lines.filter(({ row }) => !row.gap);

/**
 * Returns the time from which an answer has every signal. Some of its first line's millisecond may have been left out.
 * @param {Line[]} signals
 * @param {'t' | 'at'} clock
 */
const beginningOf = (signals, clock) => (signals.length < WHOLE_SIGNALS ? -Infinity : (signals[0].row[clock] ?? signals[0].row.t) + 1);

/**
 * @param {string} path SERVICE/INSTANCE[/TERMINAL]
 * @param {Series | undefined} series
 * @param {Record<string, string | number>} query
 */
export function historyPath(path, series, query) {
  const fields = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]));
  if (series?.by === 'key') fields.set('key', series.key);
  else if (series) fields.set('where', conditionOf(series));
  return `/history/${path.split('/').map(encodeURIComponent).join('/')}?${fields}`;
}

/** @param {Series} series */
function conditionOf({ key, by }) {
  const field = `input${by.split('.').map((name) => `[${JSON.stringify(name)}]`).join('')}`;
  return `text(${field}) == ${JSON.stringify(key)}`;
}

/** @typedef {{ text: string, row: any }} Line */

/**
 * @param {Endpoint} endpoint
 * @param {string} path
 * @param {AbortSignal} signal
 * @returns {Promise<{ lines: Line[], to: number }>}
 */
async function readLines(endpoint, path, signal) {
  const answer = await endpoint.request(path, { signal });
  if (answer.status !== 200) answer.json(); // Throws the refusal.
  const lines = answer.text.split('\n').filter(Boolean).map((text) => ({ text, row: parse(text) }));
  const last = lines.at(-1)?.row;
  if (last?.error) throw new SighostError(last.error, last.message);
  return { lines, to: Number(answer.headers.get('History-To')) };
}

/**
 * @param {Line} line
 * @returns {Signal | Gap}
 */
function entryOf(line) {
  const { text, row } = line;
  if (row.gap) return gapOf(line);
  return { t: row.t, at: row.at, type: row.type, json: text.slice(text.indexOf(VALUE_FIELD) + VALUE_FIELD.length, -1), key: keyOf(row.value) };
}

/**
 * @param {Line} line
 * @returns {Gap}
 */
function gapOf({ row }) {
  const lost = row.gap === 'lost';
  return { kind: lost ? 'lost' : 'unrecorded', count: row.count ?? 0, exact: lost && row.exact !== false, reason: row.reason, from: row.from, to: row.to };
}

/**
 * @param {Recording} recording
 * @param {Line} line
 * @param {Series | undefined} series
 * @param {number} step
 * @param {number} stepsEnd
 */
function chartLine(recording, line, series, step, stepsEnd) {
  const { row } = line;
  // The numbers of different keys make no line together.
  const ofOtherSeries = !series && (row.key ?? keyOf(row.value)) !== undefined;
  if (row.gap) recording.gaps.push(gapOf(line));
  else if (row.type) recording.addSamples(/** @type {Signal} */ (entryOf(line)), ofOtherSeries ? undefined : row.value);
  else if (!ofOtherSeries) addSummaries(recording, row, Math.min(row.t + step, stepsEnd) - 1);
}

/**
 * @param {Recording} recording
 * @param {any} row
 * @param {number} to
 */
function addSummaries(recording, row, to) {
  const fields = { ...(row.min !== undefined && { '': row }), ...row.fields };
  for (const [field, { count, min, max, mean, last }] of Object.entries(fields)) {
    recording.addSummary(field, { from: row.t, to, count, min, max, sum: Number(mean) * count, last, summary: true });
  }
}
