/**
 * @param {Endpoint} endpoint
 * @param {string} path
 * @param {HistoryOptions} options
 */
export function readHistory(endpoint: Endpoint, path: string, options: HistoryOptions): Promise<History>;
/**
 * @param {Endpoint} endpoint
 * @param {string} path
 * @param {CSVOptions} options
 */
export function readCSV(endpoint: Endpoint, path: string, options: CSVOptions): Promise<Blob>;
/** @param {AsyncIterable<Uint8Array<ArrayBuffer>>} chunks */
export function gather(chunks: AsyncIterable<Uint8Array<ArrayBuffer>>): Promise<Blob>;
/**
 * Leaves out what is not given, and writes a time as Unix milliseconds.
 * @param {object} parameters
 */
export function queryOf(parameters: object): URLSearchParams;
/**
 * Asks a route that answers for a span of time.
 * @param {Endpoint} endpoint
 * @param {string} route
 * @param {{ signal?: AbortSignal } & Record<string, unknown>} options
 */
export function openRecord(endpoint: Endpoint, route: string, { signal, ...parameters }: {
    signal?: AbortSignal;
} & Record<string, unknown>): Promise<{
    headers: Headers;
    chunks: AsyncGenerator<Uint8Array<ArrayBuffer>, void, unknown>;
}>;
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
    /**
     * @param {Headers} headers
     * @param {AsyncIterable<Uint8Array>} chunks
     */
    constructor(headers: Headers, chunks: AsyncIterable<Uint8Array>);
    /** The start of the span, in Unix milliseconds on the host's clock. */
    from: number;
    /** The end of the span, which is not part of it. */
    to: number;
    /** Returns all lines. */
    all(): Promise<HistoryLine[]>;
    /**
     * Yields the lines that have arrived, oldest first. It throws if the answer is broken off.
     * @returns {AsyncGenerator<HistoryLine[]>}
     */
    [Symbol.asyncIterator](): AsyncGenerator<HistoryLine[]>;
    #private;
}
/**
 * At most one of `step`, `limit` and `last` may be given.
 */
export type HistoryOptions = {
    /**
     * Unix milliseconds, RFC 3339, `now`, or a time ago such as `-8h`. The default is the last hour.
     */
    from?: string | number | Date | undefined;
    /**
     * Not included.
     */
    to?: string | number | Date | undefined;
    /**
     * Select and order by a signal's own time where it has one, which is the default, or by that of its observation.
     */
    by?: "at" | "t" | undefined;
    /**
     * One series of a keyed terminal.
     */
    key?: string | number | bigint | undefined;
    /**
     * A condition.
     */
    where?: string | undefined;
    /**
     * Sum up each key's signals in steps of so many milliseconds, or of a duration such as `10m` or `1mo`.
     */
    step?: string | number | undefined;
    /**
     * The zone whose days, weeks and months the steps follow, and of a CSV's times.
     */
    tz?: string | undefined;
    /**
     * Only so many of the newest signals.
     */
    limit?: number | undefined;
    /**
     * Only each key's newest signal, however old.
     */
    last?: boolean | undefined;
    signal?: AbortSignal | undefined;
};
export type CSVOptions = HistoryOptions & {
    decimal?: "point" | "comma";
};
export type Measures = {
    count: number;
    min: number;
    max: number;
    mean: number;
    last: number;
};
export type HistorySignal = {
    terminal: string;
    t: number;
    at?: number;
    type: ValueType;
    value: Value;
};
export type HistoryGap = {
    terminal: string;
    gap: "lost" | "interrupted";
    from: number;
    to: number;
    count?: number;
    exact?: false;
    reason?: string;
};
export type HistoryStep = Partial<Measures> & {
    terminal: string;
    t: number;
    key?: string;
    count: number;
    fields?: Record<string, Measures>;
};
export type HistoryLine = HistorySignal | HistoryGap | HistoryStep;
export type HistoryList = {
    /**
     * The host's clock, in Unix milliseconds.
     */
    now: number;
    keep_ms: number;
    max_bytes: number;
    bytes: number;
    /**
     * Patterns.
     */
    recording: string[];
    /**
     * Why nothing can be saved now.
     */
    problem?: string | undefined;
    /**
     * The file that has been set aside since the module started.
     */
    damaged?: string | undefined;
    terminals: {
        terminal: string;
        from: number;
        to: number;
        signals: number;
        keys: number;
        bytes: number;
        keep_ms: number;
    }[];
};
import type { Endpoint } from './http.js';
import type { ValueType } from './json.js';
import type { Value } from './json.js';
