// Turns what is known of a card's subject into the little that the page draws.

import { fieldsIn } from '../common/fields.js';
import { addLoss, cut, explainGap } from '../common/format.js';
import { isMap, parseExact } from '../common/json.js';
import { parse } from '../sdk.js';
import { gridOf, lineOf } from './columns.js';
import { Joined } from './joined.js';
import { isSignal, MAX_FIELDS } from './recording.js';
import { sampleOf } from './sample.js';

/** @import { Mode } from '../common/view.js' */
/** @import { Grid, Line } from './columns.js' */
/** @import { Entry, Gap, Signal } from './recording.js' */
/** @import { Sample } from './sample.js' */
/** @import { Subject } from './subject.js' */
/** @import { Tile } from './tiles.js' */

/**
 * @typedef {object} Request What the page wants to draw of one card.
 * @property {string} id
 * @property {Mode} [mode]
 * @property {boolean} visible Whether the card is on the screen. If not, it gets no body.
 * @property {number} pixels The width of a chart.
 * @property {{ first: number, count: number, search: string }} tiles The part of a board that is in view.
 */

/** @typedef {{ from: number, to: number, held: boolean }} Span */
/** @typedef {{ mode: 'chart', grid: Grid, lines: Line[], absent: string[], gaps: Gap[], moreFields: boolean, knownFrom: number }} ChartBody `absent` are the fields that the newest signal lacks. */
/** @typedef {{ mode: 'wave', traces: { field: string, values: (Sample | null)[] }[] }} WaveBody */
/** @typedef {{ mode: 'list', entries: Entry[] }} ListBody */
/**
 * @typedef {{ mode: 'board', tiles: (Tile & { doubtful: boolean })[], first: number, matching: number, keys: number,
 *   trouble: number, doubtful: number, full: boolean, at: number, unrecordedAt?: number, heardFrom?: number }} BoardBody
 */
/** @typedef {ChartBody | WaveBody | ListBody | BoardBody} Body */
/** @typedef {ReturnType<typeof pictureOf>} Picture */

const LIST_ROWS = 100;
const MAX_TEXT = 500;

/**
 * @param {Subject} subject
 * @param {Request} request
 * @param {Span} span
 */
export function pictureOf(subject, request, span) {
  const { source } = subject;
  const joined = new Joined(subject, span);
  const newest = joined.newest();
  const { missed } = joined;
  const explained = missed.findLast(({ reason }) => reason);
  const traces = newest ? tracesOf(newest) : [];
  const hasTiles = !subject.series && tilesOf(subject, span).size > 0;
  // A card that is added during a pause may have heard only what came after it.
  const knowsSpan = !span.held || joined.knownFrom < span.to;
  subject.charted ||= knowsSpan && joined.fields.length > 0;
  /** @type {[Mode, boolean][]} In the order of preference. */
  const candidates = [['board', hasTiles], ['wave', traces[0]?.field === ''], ['chart', subject.charted], ['wave', traces.length > 0], ['list', true]];
  const modes = [...new Set(candidates.filter(([, fits]) => fits).map(([mode]) => mode))];
  const mode = request.mode && modes.includes(request.mode) ? request.mode : modes[0];
  /** @type {Record<Mode, () => Body>} */
  const bodies = {
    board: () => boardOf(subject, request.tiles, span),
    chart: () => chartOf(subject, joined, newest, span, request.pixels),
    wave: () => ({ mode: 'wave', traces }),
    list: () => listOf(joined),
  };
  return {
    id: request.id,
    status: source.status,
    problem: source.problem || (source.silent ? 'the connection has fallen silent' : '') || (subject.verdicts?.problem ?? ''),
    pastProblem: subject.pastProblem,
    loading: subject.loading,
    received: source.received,
    losses: lossesOf(missed),
    /** When the newest loss ended. */
    lostAt: missed.at(-1)?.to ?? -Infinity,
    cause: explained ? explainGap(explained) : '',
    newest: newest && shorten(newest),
    /** Whether a gap follows the newest signal, so that it may not be the newest. */
    overtaken: newest !== undefined && !isSignal(joined.backwards().next().value ?? newest),
    modes,
    mode,
    body: request.visible ? bodies[mode]() : undefined,
  };
}

/** @param {Gap[]} gaps */
export function lossesOf(gaps) {
  const losses = { count: 0, unknown: 0 };
  for (const gap of gaps) addLoss(losses, gap);
  return losses;
}

/** @param {Signal} signal */
const shorten = (signal) => ({ ...signal, json: cut(signal.json, MAX_TEXT) });

/**
 * @param {Joined} joined
 * @returns {ListBody}
 */
function listOf(joined) {
  const entries = [];
  for (const entry of joined.backwards()) {
    entries.push(isSignal(entry) ? shorten(entry) : entry);
    if (entries.length === LIST_ROWS) break;
  }
  return { mode: 'list', entries };
}

/**
 * @param {Subject} subject
 * @param {Joined} joined
 * @param {Signal | undefined} newest
 * @param {Span} span
 * @param {number} pixels
 * @returns {ChartBody}
 */
function chartOf({ source }, joined, newest, { from, to }, pixels) {
  const grid = gridOf(from, to, pixels);
  const { gaps, fields } = joined;
  const present = newest ? fieldsIn(parseExact(newest.json)).map(([name]) => name) : fields;
  const { outage } = source;
  if (outage?.to === Infinity) {
    const begins = Math.max(outage.from, joined.seam);
    gaps.push({ kind: outage.kind, count: 0, exact: false, from: begins, to: Math.max(begins, to) });
  }
  return {
    mode: 'chart',
    grid,
    lines: fields.map((field) => lineOf(field, joined.bucketsOf(joined.live, field, grid.from), gaps, grid, joined.bucketsOf(joined.past, field, grid.from))),
    absent: fields.filter((field) => !present.includes(field)),
    gaps: gaps.filter((gap) => gap.to >= from && gap.from <= to),
    moreFields: joined.live.moreFields || Boolean(joined.past?.moreFields),
    knownFrom: joined.knownFrom,
  };
}

/**
 * Finds the lists of numbers in a signal: the value itself, or fields of a map.
 * @param {Signal} signal
 */
function tracesOf({ json }) {
  if (!json.includes('[')) return [];
  const value = parse(json);
  const exact = parseExact(json);
  /** @type {[string, unknown, any][]} */
  const fields = isMap(value) ? Object.entries(value).map(([field, list]) => [field, list, exact[field]]) : [['', value, exact]];
  /** @param {unknown} item */
  const plottable = (item) => item === null || typeof item === 'number' || typeof item === 'bigint';
  return fields.flatMap(([field, list, exactList]) => {
    if (!Array.isArray(list) || list.length < 2 || !list.every(plottable)) return [];
    return [{ field, values: list.map((item, i) => sampleOf(item, exactList[i])) }];
  }).slice(0, MAX_FIELDS);
}

/**
 * @param {Subject} subject
 * @param {Span} span
 */
function tilesOf({ source, held, pastTiles }, span) {
  return span.held && held ? (pastTiles ?? held.tiles) : source.tiles;
}

/**
 * @param {Subject} subject
 * @param {Request['tiles']} wanted
 * @param {Span} span
 * @returns {BoardBody}
 */
function boardOf(subject, { first, count, search: text }, span) {
  const { source, held, pastTiles, past } = subject;
  const tiles = tilesOf(subject, span);
  const all = tiles.list('');
  const matching = text ? tiles.list(text) : all;
  const era = held?.era ?? source.era;
  /** @param {Tile} tile */
  const isDoubtful = (tile) => tiles !== pastTiles && tile.era !== era && !source.verdicts;
  const confirmed = source.verdicts !== undefined && !span.held;
  const missed = past?.recording.gaps.findLast(({ reason }) => reason !== 'evicted');
  const unseen = !confirmed && missed && missed.from < (source.since ?? Infinity) && all.some(({ t }) => t <= missed.from);
  return {
    mode: 'board',
    unrecordedAt: unseen ? missed.from : undefined,
    heardFrom: confirmed || past ? undefined : source.since,
    tiles: matching.slice(first, first + count).map((tile) => ({ ...tile, doubtful: isDoubtful(tile) })),
    first,
    matching: matching.length,
    keys: all.length,
    trouble: all.filter(({ trouble }) => trouble).length,
    doubtful: all.filter(isDoubtful).length,
    full: tiles.full,
    at: (tiles === pastTiles ? past?.seam : held?.at) ?? span.to,
  };
}

/**
 * Writes a subject's signals from a time on, and the gaps among them, as JSON Lines.
 * @param {Subject} subject
 * @param {Span} span
 */
export function linesOf(subject, span) {
  const joined = new Joined(subject, span);
  const lines = [];
  for (const entry of joined.backwards()) {
    if (isSignal(entry) && entry.t < span.from) break;
    if (isSignal(entry)) lines.push(signalLine(entry));
    else if (entry.to >= span.from) lines.push(gapLine(entry));
  }
  if (Number.isFinite(joined.trimmedTo) && joined.trimmedTo >= span.from) lines.push('{"gap":"trimmed"}\n');
  return lines.reverse();
}

/** @param {Signal} signal */
const signalLine = ({ t, at, type, json }) => `{"t":${t},${at === undefined ? '' : `"at":${at},`}"type":"${type}","value":${json}}\n`;

/** @param {Gap} gap */
function gapLine({ kind, count, exact, reason }) {
  const size = count > 0 && { count, ...(!exact && { exact }) };
  return `${JSON.stringify({ gap: kind, ...size, reason })}\n`;
}
