/** @import { Gap, Signal, Value } from './js/src/index.js' */

/**
 * @typedef {{ t: number, type: Signal['type'], value: Value, size: number }} SignalEntry
 * @typedef {{ gap: Gap, size: number }} GapEntry
 * @typedef {SignalEntry | GapEntry} Entry
 */

const QUEUE_CAPACITY = 100_000;
const QUEUE_BYTES = 16 << 20;
const ENTRY_BYTES = 48;

/**
 * Estimates the memory that a value takes.
 * @param {unknown} value
 * @returns {number}
 */
function sizeOf(value) {
  if (typeof value === 'string' || value instanceof Uint8Array) return 16 + value.length;
  if (value === null || typeof value !== 'object') return 8;
  if (Array.isArray(value)) return value.reduce((sum, item) => sum + sizeOf(item), 16);
  return Object.entries(value).reduce((sum, [key, field]) => sum + key.length + sizeOf(field), 16);
}

/** What the worker holds of one terminal until the page takes it. What does not fit becomes a gap. */
export class Queue {
  /** @type {Entry[]} */
  #entries = [];
  #bytes = 0;

  get length() {
    return this.#entries.length;
  }

  /** The share that is used of the nearer bound, in count or in bytes. */
  get fill() {
    return Math.max(this.#entries.length / QUEUE_CAPACITY, this.#bytes / QUEUE_BYTES);
  }

  /** How many entries like the present ones it can hold. */
  get capacity() {
    return this.length ? Math.round(this.length / this.fill) : QUEUE_CAPACITY;
  }

  /** @param {Signal} signal */
  addSignal({ t, type, value }) {
    if (this.fill >= 1) return this.addGap({ kind: 'lost', count: 1 });
    this.#add({ t, type, value, size: ENTRY_BYTES + sizeOf(value) });
  }

  /** @param {Gap} gap */
  addGap({ kind, count }) {
    // Gaps that follow one another share one entry of each kind, so they are bounded too.
    for (let i = this.#entries.length - 1; i >= 0; i--) {
      const entry = this.#entries[i];
      if (!('gap' in entry)) break;
      if (entry.gap.kind !== kind) continue;
      entry.gap.count += count;
      return;
    }
    this.#add({ gap: { kind, count }, size: ENTRY_BYTES });
  }

  /**
   * Removes one batch from several queues. Each gets an equal share of the bytes and at least one
   * entry; what the emptier ones leave goes to the fuller.
   * @param {Queue[]} queues
   * @param {number} bytes
   */
  static takeBatch(queues, bytes) {
    return new Map(queues.toSorted((a, b) => a.#bytes - b.#bytes).map((queue, i) => {
      const before = queue.#bytes;
      const entries = queue.#take(Math.max(1, bytes / (queues.length - i)));
      bytes -= before - queue.#bytes;
      return [queue, entries];
    }));
  }

  /** @param {number} bytes */
  #take(bytes) {
    let count = 0;
    let taken = 0;
    while (count < this.#entries.length && taken < bytes) taken += this.#entries[count++].size;
    this.#bytes -= taken;
    return this.#entries.splice(0, count);
  }

  /** @param {Entry} entry */
  #add(entry) {
    this.#entries.push(entry);
    this.#bytes += entry.size;
  }
}
