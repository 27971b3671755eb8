import { isMap } from '../common/json.js';

/** @typedef {{ t: number, type: string, json: string, key?: string }} Signal `json` is the value as the host writes it. */

/**
 * @typedef {object} Gap A stretch of time in which signals are, or may be, missing.
 * @property {string} kind The client's kinds; `unwatched` while this page did not listen; `unrecorded` while the history did not.
 * @property {number} count
 * @property {boolean} exact Whether the count is the number of missing signals.
 * @property {string} [reason]
 * @property {number} from
 * @property {number} to
 * @property {number} era The source's era that began with it; 0 for a gap of the history.
 */

/** @typedef {Signal | Gap} Entry */
/** @typedef {number | bigint | boolean} Sample */

/**
 * @typedef {object} Bucket The samples of one field in one short stretch of time. Its extremes keep every spike.
 * @property {number} from The time of the first.
 * @property {number} to The time of the last.
 * @property {number} count
 * @property {number} min
 * @property {number} max
 * @property {number} sum
 * @property {Sample | null} last Null if the field then held no number, which ends its line.
 * @property {boolean} [summary] Whether it is a step of the history, whose times are only bounds.
 */

export const MAX_FIELDS = 8;
const FIELD_DEPTH = 3;
const BUCKET_MS = 10;
const MAX_BUCKETS = 30_000;
const MAX_ENTRIES = 50_000;
const MAX_BYTES = 4 << 20;
const MAX_GAPS = 10_000;
const ENTRY_BYTES = 48;
/** Old data goes when it is this much over its bound, so that trimming is rare. */
const SLACK = 1.2;
const NUMERIC = /^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$/;
const MAX_NUMERIC_LENGTH = 64;

/** What is kept of one stream: its newest entries whole, and its numbers for much longer. */
export class Recording {
  /** @type {Entry[]} */
  entries = [];
  /** @type {Gap[]} */
  gaps = [];
  /** @type {Map<string, Bucket[]>} By field; a bare number has the field "". */
  series = new Map();
  /** Whether a field was left out for lack of room. */
  moreFields = false;
  /** The time of the newest signal that is no longer among the entries. */
  entriesTrimmedTo = -Infinity;
  /** The same for the series and the gaps. */
  seriesTrimmedTo = -Infinity;

  #bytes = 0;

  /**
   * @param {Signal} signal
   * @param {unknown} value
   */
  addSignal(signal, value) {
    this.#addEntry(signal);
    this.#plot('', value, signal.t, 0);
  }

  /** @param {Gap} gap */
  addGap(gap) {
    this.#addEntry(gap);
    this.gaps.push(gap);
    if (this.gaps.length <= MAX_GAPS * SLACK) return;
    const dropped = this.gaps.splice(0, this.gaps.length - MAX_GAPS);
    this.seriesTrimmedTo = Math.max(this.seriesTrimmedTo, dropped[dropped.length - 1].to);
  }

  /**
   * Adds samples that the history has summed up.
   * @param {string} field
   * @param {Bucket} bucket
   */
  addSummary(field, bucket) {
    this.#seriesOf(field)?.push(bucket);
  }

  /** Forgets the numbers and gaps, whose times no longer compare once the host's clock has been set back. */
  clearSeries() {
    this.series.clear();
    this.gaps = [];
  }

  /** Returns a copy that no later signal changes. */
  copy() {
    const { moreFields, entriesTrimmedTo, seriesTrimmedTo } = this;
    const copy = Object.assign(new Recording(), { moreFields, entriesTrimmedTo, seriesTrimmedTo });
    copy.entries = this.entries.slice();
    copy.gaps = this.gaps.slice();
    // Only the newest bucket of a series ever changes.
    for (const [field, buckets] of this.series) copy.series.set(field, buckets.with(-1, { ...buckets[buckets.length - 1] }));
    return copy;
  }

  /** @param {Entry} entry */
  #addEntry(entry) {
    this.entries.push(entry);
    this.#bytes += sizeOf(entry);
    if (this.entries.length <= MAX_ENTRIES * SLACK && this.#bytes <= MAX_BYTES * SLACK) return;
    let count = 0;
    while (count < this.entries.length - 1 && (this.entries.length - count > MAX_ENTRIES || this.#bytes > MAX_BYTES)) {
      const old = this.entries[count];
      this.#bytes -= sizeOf(old);
      this.entriesTrimmedTo = isSignal(old) ? old.t : old.from;
      count++;
    }
    this.entries.splice(0, count);
  }

  /**
   * A field that a map leaves out keeps its level. One that holds something else than a number ends its line.
   * @param {string} field
   * @param {unknown} value
   * @param {number} t
   * @param {number} depth
   */
  #plot(field, value, t, depth) {
    const sample = sampleOf(value);
    const buckets = sample === null ? this.series.get(field) : this.#seriesOf(field);
    if (buckets) this.#addSample(buckets, sample, t);

    if (isMap(value) && depth < FIELD_DEPTH) {
      for (const name of Object.keys(value)) {
        if (depth > 0) this.#plot(`${field}.${name}`, value[name], t, depth + 1);
        else if (name !== 'key' || keyOf(value) === undefined) this.#plot(name || '""', value[name], t, 1);
      }
    } else if (this.series.size > (buckets ? 1 : 0) && (depth === 0 || sample === null)) {
      this.#endLinesWithin(field, t);
    }
  }

  /**
   * @param {string} parent
   * @param {number} t
   */
  #endLinesWithin(parent, t) {
    for (const [field, buckets] of this.series) {
      const within = parent === '' ? field !== '' : field.startsWith(`${parent}.`);
      if (within) this.#addSample(buckets, null, t);
    }
  }

  /** @param {string} field */
  #seriesOf(field) {
    if (!this.series.has(field)) {
      if (this.series.size < MAX_FIELDS) this.series.set(field, []);
      else this.moreFields = true;
    }
    return this.series.get(field);
  }

  /**
   * @param {Bucket[]} buckets
   * @param {Sample | null} sample
   * @param {number} t
   */
  #addSample(buckets, sample, t) {
    let bucket = buckets.at(-1);
    if (sample === null && bucket?.last === null) return;
    if (!bucket || bucket.summary || t - bucket.from >= BUCKET_MS) {
      bucket = { from: t, to: t, count: 0, min: Infinity, max: -Infinity, sum: 0, last: null };
      buckets.push(bucket);
    }
    bucket.to = Math.max(bucket.to, t);
    bucket.last = sample;
    if (sample !== null) {
      const number = Number(sample);
      bucket.count++;
      bucket.min = Math.min(bucket.min, number);
      bucket.max = Math.max(bucket.max, number);
      bucket.sum += number;
    }
    if (buckets.length <= MAX_BUCKETS * SLACK) return;
    buckets.splice(0, buckets.length - MAX_BUCKETS);
    this.seriesTrimmedTo = Math.max(this.seriesTrimmedTo, buckets[0].from);
  }
}

/**
 * @param {Entry} entry
 * @returns {entry is Signal}
 */
export const isSignal = (entry) => 'json' in entry;

/** @param {Entry} entry */
const sizeOf = (entry) => ENTRY_BYTES + (isSignal(entry) ? entry.json.length : 0);

/**
 * Returns the series that a value belongs to, if it is a map with a `key`.
 * @param {unknown} value
 */
export function keyOf(value) {
  const key = isMap(value) ? value.key : undefined;
  return typeof key === 'string' || typeof key === 'bigint' || Number.isInteger(key) ? String(key) : undefined;
}

/**
 * Returns what a value counts as in a chart. As in the history, that includes bools and strings that spell a number.
 * @param {unknown} value
 * @returns {Sample | null}
 */
function sampleOf(value) {
  if (typeof value === 'number') return Number.isFinite(value) ? value : null;
  if (typeof value === 'bigint' || typeof value === 'boolean') return value;
  if (typeof value === 'string' && value.length <= MAX_NUMERIC_LENGTH && NUMERIC.test(value)) return sampleOf(Number(value));
  return null;
}
