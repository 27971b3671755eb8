import { stringify } from './sdk.js';
import { LONGEST_SPAN } from './view.js';

/** @import { Gap } from './js/src/index.js' */
/** @import { Entry, SignalEntry } from './queue.js' */

/**
 * @typedef {object} Bucket The numbers of one short stretch of time. Its extremes keep every spike.
 * @property {number} t
 * @property {number} first
 * @property {number} min
 * @property {number} max
 * @property {number} last
 * @property {boolean} detached Whether a gap lies before it.
 */

/** @typedef {{ buckets: Bucket[], latest: number | bigint, broken: boolean }} Series */
/** @typedef {Gap & { from: number, to: number }} Break A gap between two times. `to` is Infinity until a signal follows. */

const BUCKET = 10;
const MOST_SERIES = 8;
const FIELD_DEPTH = 3;
const MOST_ENTRIES = 50_000;
const MOST_BYTES = 4 << 20;
/** Old data goes when it is this much over its bound, so that trimming is rare. */
const SLACK = 1.2;

/** What the page keeps of one terminal: its numbers for the longest span, and its newest signals whole. */
export class Trace {
  /** @type {Map<string, Series>} By field; a bare number has the field "". */
  series = new Map();
  /** @type {Break[]} */
  breaks = [];
  /** @type {Entry[]} */
  entries = [];
  /** @type {SignalEntry | undefined} */
  latest;
  received = 0;
  lost = 0;
  /** Restarts and interruptions, in which nobody knows how many were missed. */
  uncounted = 0;
  /** Rises with every entry. */
  revision = 0;

  #bytes = 0;
  /** The time of the newest signal that is no longer among the entries. */
  #trimmedTo = -Infinity;

  /**
   * @param {Entry[]} entries
   * @param {number} now The host's time.
   */
  add(entries, now) {
    for (const entry of entries) {
      if ('gap' in entry) this.#addGap(entry.gap, now);
      else this.#addSignal(entry);
      this.entries.push(entry);
      this.#bytes += entry.size;
    }
    this.revision += entries.length;
    this.#trim();
  }

  /** Returns a copy that no later signal changes. */
  freeze() {
    const { latest, received, lost, revision } = this;
    const copy = Object.assign(new Trace(), { latest, received, lost, revision });
    copy.series = structuredClone(this.series);
    copy.breaks = structuredClone(this.breaks);
    copy.entries = this.entries.slice();
    copy.#trimmedTo = this.#trimmedTo;
    return copy;
  }

  /**
   * Writes the signals from a time on, and the gaps among them, as JSON Lines.
   * @param {number} from
   */
  toLines(from) {
    const start = this.entries.findLastIndex((entry) => 't' in entry && entry.t < from) + 1;
    const lines = this.entries.slice(start).map((entry) => {
      if ('gap' in entry) return stringify({ gap: entry.gap.kind, count: entry.gap.count || undefined });
      return stringify({ t: entry.t, type: entry.type, value: entry.value });
    });
    if (start === 0 && this.#trimmedTo >= from) lines.unshift(stringify({ gap: 'trimmed' }));
    return lines.map((line) => `${line}\n`);
  }

  /** @param {SignalEntry} signal */
  #addSignal(signal) {
    if (this.latest && signal.t < this.latest.t - 1000) {
      // The host's clock was set back, and a chart needs its times in order.
      this.series.clear();
      this.breaks = [];
    }
    for (let i = this.breaks.length - 1; i >= 0 && this.breaks[i].to === Infinity; i--) this.breaks[i].to = signal.t;
    this.latest = signal;
    this.received++;
    this.#plot('', signal.value, signal.t, 0);
  }

  /**
   * @param {Gap} gap
   * @param {number} now
   */
  #addGap({ kind, count }, now) {
    this.lost += count;
    if (count === 0) this.uncounted++;
    for (const series of this.series.values()) series.broken = true;
    const from = this.latest?.t ?? now;
    const last = this.breaks.at(-1);
    if (last?.kind === kind && from - last.from < BUCKET) Object.assign(last, { count: last.count + count, to: Infinity });
    else this.breaks.push({ kind, count, from, to: Infinity });
  }

  /**
   * @param {string} field
   * @param {unknown} value
   * @param {number} t
   * @param {number} depth
   */
  #plot(field, value, t, depth) {
    if (typeof value === 'number' || typeof value === 'bigint' || value === null) {
      this.#plotNumber(field, value ?? NaN, t);
    } else if (depth < FIELD_DEPTH && typeof value === 'object' && !Array.isArray(value) && !(value instanceof Uint8Array)) {
      for (const [key, inner] of Object.entries(value)) this.#plot(field ? `${field}.${key}` : key, inner, t, depth + 1);
    }
  }

  /**
   * @param {string} field
   * @param {number | bigint} value
   * @param {number} t
   */
  #plotNumber(field, value, t) {
    let series = this.series.get(field);
    if (!series) {
      if (this.series.size === MOST_SERIES) return;
      this.series.set(field, (series = { buckets: [], latest: value, broken: false }));
    }
    series.latest = value;
    const y = Number(value);
    if (Number.isNaN(y)) {
      series.broken = true;
      return;
    }
    const bucket = series.buckets.at(-1);
    if (bucket && t - bucket.t < BUCKET) {
      bucket.min = Math.min(bucket.min, y);
      bucket.max = Math.max(bucket.max, y);
      bucket.last = y;
    } else {
      series.buckets.push({ t, first: y, min: y, max: y, last: y, detached: series.broken });
    }
    series.broken = false;
  }

  #trim() {
    if (this.entries.length > MOST_ENTRIES * SLACK || this.#bytes > MOST_BYTES * SLACK) {
      let count = 0;
      while (this.entries.length - count > MOST_ENTRIES || this.#bytes > MOST_BYTES) {
        const entry = this.entries[count++];
        this.#bytes -= entry.size;
        if ('t' in entry) this.#trimmedTo = entry.t;
      }
      this.entries.splice(0, count);
    }
    const newest = this.latest?.t ?? 0;
    const span = LONGEST_SPAN * 1000;
    for (const { buckets } of this.series.values()) {
      // The bucket before the span stays, so that the line enters from the edge.
      if (buckets[1]?.t < newest - span * SLACK) buckets.splice(0, firstFrom(buckets, newest - span) - 1);
    }
    if (this.breaks[0]?.to < newest - span * SLACK) this.breaks = this.breaks.filter(({ to }) => to >= newest - span);
  }
}

/**
 * Returns the position of the first bucket at or after a time.
 * @param {Bucket[]} buckets
 * @param {number} t
 */
export function firstFrom(buckets, t) {
  let [low, high] = [0, buckets.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (buckets[middle].t < t) low = middle + 1;
    else high = middle;
  }
  return low;
}
