import { isMap, parseExact } from '../common/json.js';
import { search } from './columns.js';
import { higher, lower, sampleOf } from './sample.js';

/** @import { Sample } from './sample.js' */

/**
 * @typedef {object} Signal
 * @property {number} t When the host saw it.
 * @property {number} [at] Its own time, if it has one.
 * @property {string} type
 * @property {string} json The value as the host writes it.
 * @property {string} [key]
 */

/**
 * @typedef {object} Gap A stretch of time in which signals are, or may be, missing.
 * @property {string} kind The client's kinds; `unwatched` while this page did not listen; `unrecorded` while the history did not.
 * @property {number} count
 * @property {boolean} exact Whether the count is the number of missing signals.
 * @property {string} [reason]
 * @property {number} from
 * @property {number} to
 * @property {boolean} [filled] Whether the history has all that the page missed in it.
 */

/** @typedef {Signal | Gap} Entry */

/**
 * @typedef {object} Bucket The samples of one field in one short stretch of time. Its extremes keep every spike.
 * @property {number} from The time of the first.
 * @property {number} to The time of the last.
 * @property {number} count
 * @property {Sample | null} min Null while the count is 0.
 * @property {Sample | null} max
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
/** A whole double, which a number would write as an int. */
const WHOLE_DOUBLE = /\.0(?!\d)/;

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
  #keyField;

  /** @param {string} [keyField] The field that names the series, and is no part of it. */
  constructor(keyField) {
    this.#keyField = keyField;
  }

  /**
   * @param {Signal} signal
   * @param {unknown} value Undefined if it belongs to no line.
   */
  addSignal(signal, value) {
    this.addEntry(signal);
    this.addSamples(signal, value);
  }

  /**
   * @param {Signal} signal
   * @param {unknown} value
   */
  addSamples(signal, value) {
    const time = ownTime(signal);
    if (isRevision(signal, value)) this.#dropSamplesAt(time);
    // As JSON, bytes are base64, which may happen to spell a number.
    const plotted = signal.type === 'bytes' ? undefined : value;
    const exact = plotted !== undefined && WHOLE_DOUBLE.test(signal.json) ? parseExact(signal.json) : undefined;
    this.#plot('', plotted, exact, time, 0);
  }

  /** @param {Gap} gap */
  addGap(gap) {
    this.addEntry(gap);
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
    if (field !== this.#keyField) this.#seriesOf(field)?.push(bucket);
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
    // Only the newest bucket of a series is changed in place.
    for (const [field, buckets] of this.series) copy.series.set(field, buckets.with(-1, { ...buckets[buckets.length - 1] }));
    return copy;
  }

  /** @param {Entry} entry */
  addEntry(entry) {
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

  /** @param {number} time */
  #dropSamplesAt(time) {
    for (const [field, buckets] of this.series) {
      const position = search(buckets, (bucket) => bucket.from >= time);
      if (buckets[position]?.to === time) buckets.splice(position, 1);
      if (buckets.length === 0) this.series.delete(field);
    }
  }

  /**
   * A field that a map leaves out keeps its level. One that holds something else than a number ends its line.
   * @param {string} field
   * @param {unknown} value
   * @param {any} exact
   * @param {number} t
   * @param {number} depth
   */
  #plot(field, value, exact, t, depth) {
    if (field === this.#keyField) return;
    const sample = sampleOf(value, exact);
    const buckets = sample === null ? this.series.get(field) : this.#seriesOf(field);
    if (buckets) this.#addSample(buckets, sample, t);

    if (isMap(value) && depth < FIELD_DEPTH) {
      for (const name of Object.keys(value)) {
        const inner = depth > 0 ? `${field}.${name}` : name || '""';
        this.#plot(inner, value[name], exact?.[name], t, depth + 1);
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
    const late = t < (buckets.at(-1)?.from ?? -Infinity);
    const position = late ? search(buckets, (bucket) => bucket.from > t) : buckets.length;
    let bucket = buckets[position - 1];
    if (sample === null && (bucket?.last ?? null) === null) return;
    if (!bucket || bucket.summary || t - bucket.from >= BUCKET_MS) {
      bucket = { from: t, to: t, count: 0, min: null, max: null, sum: 0, last: null };
      buckets.splice(position, 0, bucket);
    } else if (late) {
      bucket = { ...bucket };
      buckets[position - 1] = bucket;
    }
    if (t >= bucket.to) {
      bucket.to = t;
      bucket.last = sample;
    }
    if (sample !== null) {
      bucket.count++;
      bucket.min = lower(bucket.min, sample);
      bucket.max = higher(bucket.max, sample);
      bucket.sum += Number(sample);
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

/** @param {Signal} signal */
export const ownTime = ({ at, t }) => at ?? t;

/**
 * Reports whether a signal is a window's summary that replaces the one of the same time.
 * @param {Signal} signal
 * @param {unknown} value
 */
export const isRevision = ({ at }, value) => at !== undefined && isMap(value) && value.revised === true;

/**
 * Spells a key as the host does.
 * @param {unknown} key
 */
export const keyText = (key) => (typeof key === 'string' || typeof key === 'bigint' || Number.isInteger(key) ? String(key) : undefined);

/**
 * Returns the series that a value belongs to, if it is a map with a `key`.
 * @param {unknown} value
 */
export const keyOf = (value) => keyText(isMap(value) ? value.key : undefined);
