// Reads what the module history has recorded.

import { parse, SighostError } from '../sdk.js';
import { isSignal, keyOf, Recording } from './recording.js';

/** @import { Endpoint } from '../sdk.js' */
/** @import { Gap, Signal } from './recording.js' */

/**
 * @typedef {object} Past The history's part of a card.
 * @property {Recording} recording
 * @property {number} from Where its series begin to be whole.
 * @property {number} seam It has every signal before this time and none later. Live signals take over here.
 * @property {number} step The length of its summaries, or 0 if it has none.
 * @property {Keyed[]} newest Of a keyed terminal, each key's last signal before the seam. If that was now, it may be later.
 */

/** @typedef {{ key: string, signal: Signal, value: unknown }} Keyed */
/** @typedef {{ path: string, key: string | undefined, from: number, to: number | 'now', step: number }} Question */

/** So many signals are read whole. They fill a list, and the chart of a slow terminal. */
const WHOLE_SIGNALS = 200;
const VALUE_FIELD = ',"value":';

/**
 * @param {Endpoint} endpoint
 * @param {Question} question
 * @param {AbortSignal} signal
 * @returns {Promise<Past>}
 */
export async function readPast(endpoint, { path, key, from, to, step }, signal) {
  /** @param {Record<string, string | number>} query */
  const ask = (query) => readLines(endpoint, historyPath(path, key, query), signal);
  const whole = await ask({ from: 0, to, limit: WHOLE_SIGNALS });
  const seam = whole.to;
  const signals = whole.lines.filter(({ row }) => !row.gap);
  const keyed = key === undefined && signals.some(({ row }) => keyOf(row.value) !== undefined);
  // Signals of the first line's millisecond may have been left out.
  const wholeFrom = signals.length < WHOLE_SIGNALS ? -Infinity : signals[0].row.t + 1;
  const summarize = !keyed && from < wholeFrom && from < seam;
  const none = { lines: [] };
  const [before, summaries, newest] = await Promise.all([
    summarize ? ask({ last: 1, to: from }) : none,
    summarize ? ask({ from, to: wholeFrom, step }) : none,
    keyed || signals.length === 0 ? ask(to === 'now' ? { last: 1 } : { last: 1, to: seam }) : none,
  ]);

  const recording = new Recording();
  const lines = [...before.lines, ...summaries.lines];
  for (const line of lines) addLine(recording, line, key, step);
  // What came before the whole signals is only in the series.
  recording.entries = [];
  recording.entriesTrimmedTo = wholeFrom - 1;
  // A signal that is older than the history keeps is still its key's newest.
  const kept = signals.length === 0 ? newest.lines.filter(({ row }) => row.t < seam && (key !== undefined || keyOf(row.value) === undefined)) : [];
  for (const line of [...kept, ...whole.lines]) addLine(recording, line, key, step);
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
 * @param {string} path SERVICE/INSTANCE[/TERMINAL]
 * @param {string | undefined} key
 * @param {Record<string, string | number>} query
 */
export function historyPath(path, key, query) {
  const fields = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]));
  if (key !== undefined) fields.set('key', key);
  return `/history/${path.split('/').map(encodeURIComponent).join('/')}?${fields}`;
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
function entryOf({ text, row }) {
  if (!row.gap) return { t: row.t, type: row.type, json: text.slice(text.indexOf(VALUE_FIELD) + VALUE_FIELD.length, -1), key: keyOf(row.value) };
  const lost = row.gap === 'lost';
  return { kind: lost ? 'lost' : 'unrecorded', count: row.count ?? 0, exact: lost && row.exact !== false, reason: row.reason, from: row.from, to: row.to, era: 0 };
}

/**
 * @param {Recording} recording
 * @param {Line} line
 * @param {string | undefined} key
 * @param {number} step
 */
function addLine(recording, line, key, step) {
  const { row } = line;
  // The numbers of different keys make no line together.
  const ofOtherSeries = key === undefined && (row.key ?? keyOf(row.value)) !== undefined;
  if (row.gap || row.type) {
    const entry = entryOf(line);
    if (isSignal(entry)) recording.addSignal(entry, ofOtherSeries ? undefined : row.value);
    else recording.addGap(entry);
  } else if (!ofOtherSeries) {
    addSummaries(recording, row, step);
  }
}

/**
 * @param {Recording} recording
 * @param {any} row
 * @param {number} step
 */
function addSummaries(recording, row, step) {
  const fields = { ...(row.min !== undefined && { '': row }), ...row.fields };
  for (const [field, { count, min, max, mean, last }] of Object.entries(fields)) {
    recording.addSummary(field, { from: row.t, to: row.t + step - 1, count, min: Number(min), max: Number(max), sum: Number(mean) * count, last, summary: true });
  }
}
