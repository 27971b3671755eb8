/** @import { Reading } from './gauge.js' */
/** @import { Value, ValueType } from './json.js' */
/** @import { Gap } from './position.js' */
/**
 * @typedef {object} Signal
 * @property {number} t When it was emitted, in Unix milliseconds.
 * @property {number} [at] Its own time in Unix milliseconds, if it has one: when a device measured it.
 * @property {ValueType} type
 * @property {Value} value
 * @property {number | undefined} idx Its index, over long poll and on a retained terminal.
 * @property {number} backlog At least this many newer ones are waiting. Long poll only.
 * @property {number} capacity How many the server keeps. Long poll only.
 * @property {number} lost How many were lost since the signal before.
 * @property {number} skipped How many were passed over on purpose since then.
 * @property {boolean} restarted Whether the source began a new run since then.
 * @property {boolean} interrupted Whether an unknown number was missed since then.
 * @property {true} [inexact] Present if `lost` or `skipped` is only an estimate.
 * @property {string} [terminal] SERVICE/INSTANCE/TERMINAL, if the subscription is to a pattern. The gaps are that terminal's.
 * @property {string} [json] With the option `json`: the value as `sigctl tail` prints it.
 */
/**
 * @typedef {object} Arrival A signal as a transport has read it.
 * @property {number} t
 * @property {number} [at]
 * @property {ValueType} type
 * @property {Value} value
 * @property {number} [idx]
 * @property {string} [terminal]
 * @property {string} [json]
 */
/** @typedef {'connecting' | 'live' | 'closed'} Status */
/**
 * @typedef {object} SubscribeOptions
 * @property {(signal: Signal) => unknown} onSignal Over long poll, the next request waits for a promise that it returns.
 * @property {(gap: Gap) => void} [onGap] Called at the gap's place in the stream, even if no signal follows.
 * @property {(status: Status, cause?: Error) => void} [onStatus] Called on each change, and on each failed try.
 * @property {(error: any) => void} [onError] The subscription has ended for good. Without it the error is an unhandled rejection.
 * @property {'in' | 'out'} [dir] The default is `out`.
 * @property {string} [where] Only signals for which this condition holds. Feed only.
 * @property {number} [maxHz] At most this many a second. Feed only.
 * @property {number} [replay] Begin with this many of the signals that the host has kept.
 * @property {number} [after] Begin after this index.
 * @property {boolean} [skip] Jump to the newest signal when catching up is hopeless. Long poll only.
 * @property {boolean} [json] Give each signal its value as JSON text too, which tells 2.0 from 2.
 * @property {'packed' | 'json'} [format] How the feed sends signals. The default is `packed`.
 */
/** @typedef {Pick<Signal, 'lost' | 'skipped' | 'restarted' | 'interrupted' | 'inexact'>} Missed */
/** A connection that has given no sign of life for so many heartbeats is replaced. */
export const MISSED_HEARTBEATS: 8;
/** The consumer's side of one subscription, whatever carries it. */
export class Subscription {
    /**
     * @param {string} path
     * @param {SubscribeOptions} options
     */
    constructor(path: string, options: SubscribeOptions);
    /** @type {Status} */
    status: Status;
    /** @type {() => Reading | undefined} How far behind it is now. There is no reading over the feed. */
    reading: () => Reading | undefined;
    /** When its transport last showed that it carries signals, by `performance.now()`. */
    heardAt: () => number;
    terminal: {
        dir: "in" | "out";
        service: string;
        instance: string;
        terminal: string;
    };
    /** Whether the terminal has a `*` in it. */
    pattern: boolean;
    options: SubscribeOptions;
    /** Aborts when the subscription is closed or fails. */
    ended: AbortSignal;
    /** Ends it. No handler is called afterwards. */
    close(): void;
    /**
     * @param {Arrival} arrival
     * @param {number} backlog
     * @param {number} capacity
     */
    deliver({ t, at, type, value, idx, terminal, json }: Arrival, backlog: number, capacity: number): unknown;
    /** @param {Gap} gap */
    reportGap(gap: Gap): void;
    /** @param {string} terminal One of a pattern's, which has been deleted. */
    forget(terminal: string): void;
    /**
     * @param {'connecting' | 'live'} status
     * @param {Error} [cause]
     */
    reportStatus(status: "connecting" | "live", cause?: Error): void;
    /** @param {unknown} error */
    fail(error: unknown): void;
    #private;
}
export type Signal = {
    /**
     * When it was emitted, in Unix milliseconds.
     */
    t: number;
    /**
     * Its own time in Unix milliseconds, if it has one: when a device measured it.
     */
    at?: number | undefined;
    type: ValueType;
    value: Value;
    /**
     * Its index, over long poll and on a retained terminal.
     */
    idx: number | undefined;
    /**
     * At least this many newer ones are waiting. Long poll only.
     */
    backlog: number;
    /**
     * How many the server keeps. Long poll only.
     */
    capacity: number;
    /**
     * How many were lost since the signal before.
     */
    lost: number;
    /**
     * How many were passed over on purpose since then.
     */
    skipped: number;
    /**
     * Whether the source began a new run since then.
     */
    restarted: boolean;
    /**
     * Whether an unknown number was missed since then.
     */
    interrupted: boolean;
    /**
     * Present if `lost` or `skipped` is only an estimate.
     */
    inexact?: true | undefined;
    /**
     * SERVICE/INSTANCE/TERMINAL, if the subscription is to a pattern. The gaps are that terminal's.
     */
    terminal?: string | undefined;
    /**
     * With the option `json`: the value as `sigctl tail` prints it.
     */
    json?: string | undefined;
};
/**
 * A signal as a transport has read it.
 */
export type Arrival = {
    t: number;
    at?: number | undefined;
    type: ValueType;
    value: Value;
    idx?: number | undefined;
    terminal?: string | undefined;
    json?: string | undefined;
};
export type Status = "connecting" | "live" | "closed";
export type SubscribeOptions = {
    /**
     * Over long poll, the next request waits for a promise that it returns.
     */
    onSignal: (signal: Signal) => unknown;
    /**
     * Called at the gap's place in the stream, even if no signal follows.
     */
    onGap?: ((gap: Gap) => void) | undefined;
    /**
     * Called on each change, and on each failed try.
     */
    onStatus?: ((status: Status, cause?: Error) => void) | undefined;
    /**
     * The subscription has ended for good. Without it the error is an unhandled rejection.
     */
    onError?: ((error: any) => void) | undefined;
    /**
     * The default is `out`.
     */
    dir?: "in" | "out" | undefined;
    /**
     * Only signals for which this condition holds. Feed only.
     */
    where?: string | undefined;
    /**
     * At most this many a second. Feed only.
     */
    maxHz?: number | undefined;
    /**
     * Begin with this many of the signals that the host has kept.
     */
    replay?: number | undefined;
    /**
     * Begin after this index.
     */
    after?: number | undefined;
    /**
     * Jump to the newest signal when catching up is hopeless. Long poll only.
     */
    skip?: boolean | undefined;
    /**
     * Give each signal its value as JSON text too, which tells 2.0 from 2.
     */
    json?: boolean | undefined;
    /**
     * How the feed sends signals. The default is `packed`.
     */
    format?: "packed" | "json" | undefined;
};
export type Missed = Pick<Signal, "lost" | "skipped" | "restarted" | "interrupted" | "inexact">;
import type { Reading } from './gauge.js';
import type { Gap } from './position.js';
import type { ValueType } from './json.js';
import type { Value } from './json.js';
