// Turns what is known of a card's subject into the little that the page draws.

import { compareNames, cut } from '../common/format.js';
import { isMap } from '../common/json.js';
import { parse } from '../sdk.js';
import { gridOf, lineOf, search } from './columns.js';
import { isSignal, MAX_FIELDS } from './recording.js';

/** @import { Mode } from '../common/view.js' */
/** @import { Grid, Line } from './columns.js' */
/** @import { Bucket, Entry, Gap, Recording, Signal } from './recording.js' */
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
/** @typedef {{ mode: 'chart', grid: Grid, lines: Line[], gaps: Gap[], moreFields: boolean, knownFrom: number }} ChartBody */
/** @typedef {{ mode: 'wave', traces: { field: string, values: (number | null)[] }[] }} WaveBody */
/** @typedef {{ mode: 'list', entries: Entry[] }} ListBody */
/**
 * @typedef {{ mode: 'board', tiles: (Tile & { doubtful: boolean })[], first: number, matching: number, keys: number,
 *   trouble: number, doubtful: number, full: boolean, at: number, unrecordedAt?: number }} BoardBody
 */
/** @typedef {ChartBody | WaveBody | ListBody | BoardBody} Body */
/** @typedef {ReturnType<typeof pictureOf>} Picture */

const LIST_ROWS = 100;
const MAX_TEXT = 500;

/** A subject's two parts as one stream: the history before the seam, and live signals from it on. */
class Joined {
  /**
   * @param {Subject} subject
   * @param {Span} span
   */
  constructor({ past, held, live, source }, { to, held: isHeld }) {
    this.past = past?.recording;
    this.live = held?.recording ?? live;
    this.seam = past?.seam ?? -Infinity;
    this.era = past?.era ?? 0;
    /** A live view has no end: the page's idea of the host's time may be a little behind. */
    this.end = isHeld ? to : Infinity;
    const first = this.live.entries[0];
    const liveFrom = Math.min(source.since ?? Infinity, first ? timeOf(first) : Infinity);
    /** Before this time, nothing is known. */
    this.knownFrom = past ? past.from : Math.max(liveFrom, this.live.seriesTrimmedTo);
  }

  /** Yields the entries from the newest back. */
  *backwards() {
    const { entries } = this.live;
    for (let i = entries.length - 1; i >= 0; i--) {
      const entry = entries[i];
      if (isSignal(entry) && entry.t < this.seam) break;
      if (timeOf(entry) < this.end && (isSignal(entry) || this.#stands(entry))) yield entry;
    }
    if (this.past && this.live.entriesTrimmedTo < this.seam) yield* this.past.entries.filter((entry) => timeOf(entry) < this.end).reverse();
  }

  /** The time of the newest signal that `backwards` no longer reaches. */
  get trimmedTo() {
    const { entriesTrimmedTo } = this.live;
    return this.past && entriesTrimmedTo < this.seam ? this.past.entriesTrimmedTo : entriesTrimmedTo;
  }

  get fields() {
    return [...new Set([...(this.past?.series.keys() ?? []), ...this.live.series.keys()])].slice(0, MAX_FIELDS).sort(compareNames);
  }

  get gaps() {
    return [...(this.past?.gaps ?? []), ...this.live.gaps.filter((gap) => this.#stands(gap))];
  }

  /**
   * Returns a field's buckets, beginning with the last one before a time.
   * @param {string} field
   * @param {number} from
   */
  bucketsOf(field, from) {
    /** @type {(recording: Recording | undefined, seam: number) => Bucket[]} */
    const part = (recording, seam) => {
      const buckets = recording?.series.get(field) ?? [];
      const first = Math.max(search(buckets, (bucket) => bucket.from >= from) - 1, search(buckets, (bucket) => bucket.to >= seam));
      return buckets.slice(first, search(buckets, (bucket) => bucket.from >= this.end));
    };
    return part(this.past, -Infinity).concat(part(this.live, this.seam));
  }

  /**
   * Reports whether a gap of the live part is still one: the history has what the page missed before the seam.
   * @param {Gap} gap
   */
  #stands(gap) {
    return this.era ? gap.era > this.era : gap.to >= this.seam;
  }
}

/** @param {Entry} entry */
const timeOf = (entry) => (isSignal(entry) ? entry.t : entry.from);

/**
 * @param {Subject} subject
 * @param {Request} request
 * @param {Span} span
 */
export function pictureOf(subject, request, span) {
  const { source } = subject;
  const joined = new Joined(subject, span);
  const newest = newestOf(joined);
  const traces = newest ? tracesOf(newest) : [];
  const hasTiles = subject.key === undefined && tilesOf(subject, span).size > 0;
  subject.charted ||= joined.fields.length > 0;
  /** @type {[Mode, boolean][]} In the order of preference. */
  const candidates = [['board', hasTiles], ['wave', traces[0]?.field === ''], ['chart', subject.charted], ['wave', traces.length > 0], ['list', true]];
  const modes = [...new Set(candidates.filter(([, fits]) => fits).map(([mode]) => mode))];
  const mode = request.mode && modes.includes(request.mode) ? request.mode : modes[0];
  /** @type {Record<Mode, () => Body>} */
  const bodies = {
    board: () => boardOf(subject, request.tiles, span),
    chart: () => chartOf(subject, joined, span, request.pixels),
    wave: () => ({ mode: 'wave', traces }),
    list: () => listOf(joined),
  };
  return {
    id: request.id,
    status: source.status,
    problem: source.problem,
    pastProblem: subject.pastProblem,
    loading: subject.loading,
    received: source.received,
    losses: source.losses,
    cause: source.cause,
    newest: newest && shorten(newest),
    /** Whether a gap follows the newest signal, so that it may not be the newest. */
    overtaken: newest !== undefined && joined.backwards().next().value !== newest,
    modes,
    mode,
    body: request.visible ? bodies[mode]() : undefined,
  };
}

/** @param {Joined} joined */
function newestOf(joined) {
  for (const entry of joined.backwards()) if (isSignal(entry)) return entry;
  return undefined;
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
 * @param {Span} span
 * @param {number} pixels
 * @returns {ChartBody}
 */
function chartOf({ source }, joined, { from, to }, pixels) {
  const grid = gridOf(from, to, pixels);
  const { gaps } = joined;
  const { outage } = source;
  if (outage?.to === Infinity) {
    const begins = Math.max(outage.from, joined.seam);
    gaps.push({ kind: outage.kind, count: 0, exact: false, from: begins, to: Math.max(begins, to), era: 0 });
  }
  return {
    mode: 'chart',
    grid,
    lines: joined.fields.map((field) => lineOf(field, joined.bucketsOf(field, grid.from), gaps, grid)),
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
  /** @type {[string, unknown][]} */
  const fields = isMap(value) ? Object.entries(value) : [['', value]];
  /** @param {unknown} item */
  const plottable = (item) => item === null || typeof item === 'number' || typeof item === 'bigint';
  return fields.flatMap(([field, list]) => {
    if (!Array.isArray(list) || list.length < 2 || !list.every(plottable)) return [];
    return [{ field, values: list.map((item) => (item === null ? null : Number(item))) }];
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
  const isDoubtful = (tile) => tiles !== pastTiles && tile.era !== era;
  // A stop is left out: it is mostly the whole host's, and then nothing was emitted.
  const missed = past?.recording.gaps.findLast(({ exact, reason }) => exact || reason === 'crashed' || reason === 'damaged' || reason === 'excluded');
  const unseen = missed && missed.from < (source.since ?? Infinity) && all.some(({ t }) => t <= missed.from);
  return {
    mode: 'board',
    unrecordedAt: unseen ? missed.from : undefined,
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
    if (isSignal(entry)) lines.push(`{"t":${entry.t},"type":"${entry.type}","value":${entry.json}}\n`);
    else if (entry.to >= span.from) lines.push(gapLine(entry));
  }
  if (Number.isFinite(joined.trimmedTo) && joined.trimmedTo >= span.from) lines.push('{"gap":"trimmed"}\n');
  return lines.reverse();
}

/** @param {Gap} gap */
function gapLine({ kind, count, exact, reason }) {
  const size = count > 0 && { count, ...(!exact && { exact }) };
  return `${JSON.stringify({ gap: kind, ...size, reason })}\n`;
}
