import { SighostError } from './error.js';
import { Answer } from './http.js';
import { parse, valueOf } from './json.js';
import { parseTerminal } from './terminal.js';

/** @import { Endpoint } from './http.js' */
/** @import { Value, ValueType } from './json.js' */

/** How long the module may send nothing, in milliseconds. A condition may pass over a week of signals. */
const SILENCE = 600_000;

/**
 * @typedef {object} HistoryOptions At most one of `step`, `limit` and `last` may be given.
 * @property {number | Date | string} [from] Unix milliseconds, RFC 3339, `now`, or a time ago such as `-8h`. The default is the last hour.
 * @property {number | Date | string} [to] Not included.
 * @property {'at' | 't'} [by] Select and order by a signal's own time where it has one, which is the default, or by that of its observation.
 * @property {string | number | bigint} [key] One series of a keyed terminal.
 * @property {string} [where] A condition.
 * @property {number | string} [step] Sum up each key's signals in steps of so many milliseconds, or of a duration such as `10m` or `1mo`.
 * @property {string} [tz] The zone whose days, weeks and months the steps follow, and of a CSV's times.
 * @property {number} [limit] Only so many of the newest signals.
 * @property {boolean} [last] Only each key's newest signal, however old.
 * @property {AbortSignal} [signal]
 */

/** @typedef {HistoryOptions & { decimal?: 'point' | 'comma' }} CSVOptions */

/** @typedef {{ count: number, min: number, max: number, mean: number, last: number }} Measures */
/** @typedef {{ terminal: string, t: number, at?: number, type: ValueType, value: Value }} HistorySignal */
/** @typedef {{ terminal: string, gap: 'lost' | 'interrupted', from: number, to: number, count?: number, exact?: false, reason?: string }} HistoryGap */
/** @typedef {Partial<Measures> & { terminal: string, t: number, key?: string, count: number, fields?: Record<string, Measures> }} HistoryStep */
/** @typedef {HistorySignal | HistoryGap | HistoryStep} HistoryLine */

/**
 * @typedef {object} HistoryList
 * @property {number} now The host's clock, in Unix milliseconds.
 * @property {number} keep_ms
 * @property {number} max_bytes
 * @property {number} bytes
 * @property {string[]} recording Patterns.
 * @property {string} [problem] Why nothing can be saved now.
 * @property {string} [damaged] The file that has been set aside since the module started.
 * @property {{ terminal: string, from: number, to: number, signals: number, keys: number, bytes: number, keep_ms: number }[]} terminals
 */

/** An answer of the module history, as it arrives. It can be read once. */
export class History {
  #chunks;

  /**
   * @param {Headers} headers
   * @param {AsyncIterable<Uint8Array>} chunks
   */
  constructor(headers, chunks) {
    /** The start of the span, in Unix milliseconds on the host's clock. */
    this.from = Number(headers.get('History-From'));
    /** The end of the span, which is not part of it. */
    this.to = Number(headers.get('History-To'));
    this.#chunks = chunks;
  }

  /**
   * Yields the lines that have arrived, oldest first. It throws if the answer is broken off.
   * @returns {AsyncGenerator<HistoryLine[]>}
   */
  async *[Symbol.asyncIterator]() {
    const decoder = new TextDecoder();
    let unfinished = '';
    for await (const chunk of this.#chunks) {
      const text = decoder.decode(chunk, { stream: true });
      const end = text.lastIndexOf('\n');
      if (end >= 0) {
        yield parseLines(unfinished + text.slice(0, end));
        unfinished = '';
      }
      unfinished += text.slice(end + 1);
    }
    if (unfinished) throw new SighostError('bad_answer', 'the history ends within a line');
  }

  /** Returns all lines. */
  async all() {
    const parts = [];
    for await (const lines of this) parts.push(lines);
    return parts.flat();
  }
}

/**
 * @param {string} text
 * @returns {HistoryLine[]}
 */
function parseLines(text) {
  const lines = parse(`[${text.replaceAll('\n', ',')}]`);
  for (const line of lines) {
    if (line.error) throw new SighostError(line.error, line.message, { field: line.field });
    if (line.type) line.value = valueOf(line);
  }
  return lines;
}

/**
 * @param {Endpoint} endpoint
 * @param {string} path
 * @param {HistoryOptions} options
 */
export async function readHistory(endpoint, path, options) {
  const { headers, chunks } = await open(endpoint, path, options);
  return new History(headers, chunks);
}

/**
 * @param {Endpoint} endpoint
 * @param {string} path
 * @param {CSVOptions} options
 */
export async function readCSV(endpoint, path, options) {
  const { chunks } = await open(endpoint, path, { ...options, format: 'csv' });
  return gather(chunks);
}

/** @param {AsyncIterable<Uint8Array<ArrayBuffer>>} chunks */
export async function gather(chunks) {
  const parts = [];
  for await (const chunk of chunks) parts.push(chunk);
  return new Blob(parts, { type: 'text/csv' });
}

/**
 * @param {Endpoint} endpoint
 * @param {string} path
 * @param {CSVOptions & { format?: string }} options
 */
function open(endpoint, path, options) {
  parseTerminal(path);
  return openRecord(endpoint, `/history/${path}`, options);
}

/**
 * Leaves out what is not given, and writes a time as Unix milliseconds.
 * @param {object} parameters
 */
export function queryOf(parameters) {
  const query = new URLSearchParams();
  for (const [name, given] of Object.entries(parameters)) {
    if (given === undefined || given === null) continue;
    const isTime = given instanceof Date || (typeof given === 'number' && (name === 'from' || name === 'to'));
    query.set(name, String(isTime ? Math.floor(Number(given)) : given));
  }
  return query;
}

/**
 * Asks a route that answers for a span of time.
 * @param {Endpoint} endpoint
 * @param {string} route
 * @param {{ signal?: AbortSignal } & Record<string, unknown>} options
 */
export async function openRecord(endpoint, route, { signal, ...parameters }) {
  const { response, chunks } = await endpoint.stream(`${route}?${queryOf(parameters)}`, { signal, timeout: SILENCE });
  if (response.ok && response.headers.has('History-To')) return { headers: response.headers, chunks };
  const body = await gather(chunks);
  new Answer(response, await body.text()).json();
  throw new SighostError('bad_answer', `the answer is not a history: status ${response.status}`, { status: response.status });
}
