import { compareNames } from '../common/format.js';
import { search } from './columns.js';
import { isSignal, MAX_FIELDS, ownTime } from './recording.js';

/** @import { Span } from './picture.js' */
/** @import { Entry, Gap, Recording, Signal } from './recording.js' */
/** @import { Subject } from './subject.js' */

/** What the page has received and what the history has recorded, as one stream. It has a gap only where both have one. */
export class Joined {
  #liveFrom;

  /**
   * @param {Subject} subject
   * @param {Span} span
   */
  constructor({ past, held, live, source }, { to, held: isHeld }) {
    this.past = past?.recording;
    this.live = held?.recording ?? live;
    this.seam = past?.seam ?? -Infinity;
    /** A live view has no end: the page's idea of the host's time may be a little behind. */
    this.end = isHeld ? to : Infinity;
    const first = this.live.entries[0];
    this.#liveFrom = Math.max(Math.min(source.since ?? Infinity, first ? timeOf(first) : Infinity), this.live.seriesTrimmedTo);
    /** Before this time, nothing is known. */
    this.knownFrom = Math.min(past?.from ?? Infinity, this.#liveFrom);
  }

  /** Yields the entries from the one that came last back. */
  *backwards() {
    const recorded = this.#recordedEntries();
    for (const entry of mergeBackwards(this.live.entries, recorded)) {
      const listed = isSignal(entry) || !this.#isFilled(entry) || entry.from <= (this.past?.entriesTrimmedTo ?? Infinity);
      if (listed && timeOf(entry) < this.end) yield entry;
    }
  }

  /** Returns the signal that was measured last, which is not one that has come late. */
  newest() {
    /** @type {Signal | undefined} */
    let newest;
    for (const entry of this.backwards()) {
      if (!isSignal(entry)) continue;
      if (newest && entry.t <= ownTime(newest)) break;
      if (!newest || ownTime(entry) > ownTime(newest)) newest = entry;
    }
    return newest;
  }

  /** The time of the newest signal that `backwards` no longer reaches. */
  get trimmedTo() {
    const { entriesTrimmedTo } = this.live;
    if (!this.past || entriesTrimmedTo >= this.seam) return entriesTrimmedTo;
    return Math.min(this.past.entriesTrimmedTo, Math.max(entriesTrimmedTo, this.#liveFrom));
  }

  get fields() {
    return [...new Set([...(this.past?.series.keys() ?? []), ...this.live.series.keys()])].slice(0, MAX_FIELDS).sort(compareNames);
  }

  /** The page's own gaps that the history does not fill. */
  get missed() {
    return this.live.gaps.filter((gap) => !this.#isFilled(gap));
  }

  get gaps() {
    return [...(this.past?.gaps ?? []).flatMap((gap) => this.#beforeLive(gap)), ...this.missed];
  }

  /**
   * Returns a field's buckets, beginning with the last one before a time.
   * @param {Recording | undefined} recording
   * @param {string} field
   * @param {number} from
   */
  bucketsOf(recording, field, from) {
    const buckets = recording?.series.get(field) ?? [];
    const first = Math.max(0, search(buckets, (bucket) => bucket.from >= from) - 1);
    return buckets.slice(first, search(buckets, (bucket) => bucket.from >= this.end));
  }

  /** @param {Gap} gap */
  #isFilled(gap) {
    return Boolean(gap.filled) && Math.min(gap.to, this.end) <= this.seam;
  }

  /** @returns {Entry[]} None if a trimmed stretch lies between them and the page's own. */
  #recordedEntries() {
    if (!this.past || this.live.entriesTrimmedTo >= this.seam) return [];
    return this.past.entries.flatMap((entry) => (isSignal(entry) ? [entry] : /** @type {Entry[]} */ (this.#beforeLive(entry))));
  }

  /**
   * Cuts a gap of the history to the time before the page listened.
   * @param {Gap} gap
   */
  #beforeLive(gap) {
    return gap.from < this.#liveFrom ? [{ ...gap, to: Math.min(gap.to, this.#liveFrom) }] : [];
  }
}

/** @param {Entry} entry */
const timeOf = (entry) => (isSignal(entry) ? entry.t : entry.from);

/**
 * Yields two lists of one stream from their ends, each signal once. Of a millisecond that both have, the one with more signals counts.
 * @param {Entry[]} own
 * @param {Entry[]} recorded
 */
function* mergeBackwards(own, recorded) {
  let ownLeft = own.length;
  let recordedLeft = recorded.length;
  while (ownLeft + recordedLeft > 0) {
    const ownAt = ownLeft ? timeOf(own[ownLeft - 1]) : -Infinity;
    const recordedAt = recordedLeft ? timeOf(recorded[recordedLeft - 1]) : -Infinity;
    if (ownAt > recordedAt) {
      ownLeft--;
      yield own[ownLeft];
    } else if (ownAt < recordedAt) {
      recordedLeft--;
      yield recorded[recordedLeft];
    } else {
      const ownRun = runBefore(own, ownLeft);
      const recordedRun = runBefore(recorded, recordedLeft);
      ownLeft -= ownRun.length;
      recordedLeft -= recordedRun.length;
      const ownIsFuller = ownRun.filter(isSignal).length >= recordedRun.filter(isSignal).length;
      const [fuller, other] = ownIsFuller ? [ownRun, recordedRun] : [recordedRun, ownRun];
      yield* [...fuller, ...other.filter((entry) => !isSignal(entry))].reverse();
    }
  }
}

/**
 * Returns the entries of one millisecond that end at a position.
 * @param {Entry[]} entries
 * @param {number} end
 */
function runBefore(entries, end) {
  let start = end - 1;
  while (start > 0 && timeOf(entries[start - 1]) === timeOf(entries[start])) start--;
  return entries.slice(start, end);
}
