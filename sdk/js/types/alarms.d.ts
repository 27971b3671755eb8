/**
 * @typedef {'info' | 'warning' | 'critical'} Severity
 * @typedef {'raised' | 'acknowledged' | 'cleared'} AlarmState
 * @typedef {string | number | bigint} Key
 * @typedef {{ service?: string, instance?: string, key?: Key, severity?: Severity, state?: AlarmState }} AlarmFilter
 * @typedef {AlarmFilter & { id?: number, limit?: number, offset?: number, after?: number, signal?: AbortSignal }} AlarmQuery
 * @typedef {{ id: number, service: string, instance?: string, key?: Key, from: number, until: number, active: boolean, by: string, note?: string }} Shelf
 */
/**
 * @typedef {object} Alarm A key's newest occurrence.
 * @property {number} id
 * @property {string} service
 * @property {string} instance
 * @property {Key} [key]
 * @property {Severity} severity
 * @property {string} message
 * @property {AlarmState} state
 * @property {string} since When its condition began to hold, in RFC 3339.
 * @property {string} [until] When that ended.
 * @property {Value} [value] The key's latest signal.
 * @property {{ by: string, t: number, note?: string }} [acknowledged]
 * @property {true} [shelved]
 * @property {true} [stale] Its service does not run.
 * @property {true} [uncertain]
 * @property {true} [forgotten] The key is no longer watched.
 */
/**
 * @typedef {object} AlarmList Only `alarms` and `total` heed the filter.
 * @property {Alarm[]} alarms Worst first.
 * @property {number} total
 * @property {number} newest The highest id.
 * @property {number} version
 * @property {Shelf[]} shelves
 * @property {{ service?: string, instance?: string, module?: string, reason: string }[]} problems
 * @property {string[]} [notes] What has gone wrong and is over, such as a loss of state before the start.
 * @property {{ service: string, instance: string, severity: Severity, state: AlarmState, shelved?: true, count: number, fields?: string[] }[]} counts
 * @property {{ alarms: number, keys: number }} watching
 * @property {{ role: 'read' | 'operator' | 'admin', name?: string }} caller
 */
/**
 * @typedef {object} RecordOptions
 * @property {number | Date | string} [from] Unix milliseconds, RFC 3339, `now`, or a time ago such as `-8h`.
 * @property {number | Date | string} [to]
 * @property {string} [month] For the report: `2027-01`, `this` or `last`, in place of `from` and `to`.
 * @property {string} [tz]
 * @property {string} [service]
 * @property {string} [instance]
 * @property {Key} [key]
 * @property {'point' | 'comma'} [decimal] For CSV.
 * @property {AbortSignal} [signal]
 */
/**
 * @typedef {RecordOptions & { event?: string, where?: string, limit?: number }} JournalOptions
 * @typedef {{ t: number, event: string, id?: number, service: string, instance?: string, key?: string, by?: string, note?: string,
 *   severity?: Severity, message?: string }} JournalEvent
 * @typedef {{ service: string, instance: string, key?: string, rises: number, raised_ms: number, longest_ms: number,
 *   mean_acknowledge_ms?: number, acknowledged_by: string[], unwatched_ms: number }} ReportRow
 */
/** @typedef {{ service: string, instance: string, key?: Key, state: boolean, since: string, value?: Value, unjudged?: true, acknowledged?: true, shelved?: true }} WatchedKey */
/** The alarm list. A refusal is thrown as a SighostError. */
export class Alarms {
    /** @param {Endpoint} endpoint */
    constructor(endpoint: Endpoint);
    /**
     * @param {AlarmQuery} [query] With `after`, it waits up to 25 s for another version.
     * @returns {Promise<AlarmList>}
     */
    list({ signal, ...query }?: AlarmQuery): Promise<AlarmList>;
    /**
     * Yields the list now, at each change, and at least every 25 s, until the signal aborts. Passing failures are retried for ever.
     * @param {AlarmQuery & { onRetry?: (error: SighostError) => void }} [query]
     * @returns {AsyncGenerator<AlarmList>}
     */
    follow({ onRetry, signal, ...query }?: AlarmQuery & {
        onRetry?: (error: SighostError) => void;
    }): AsyncGenerator<AlarmList>;
    /**
     * Lists the keys of the alarms that run, also those that are clear. The raised come first.
     * @param {{ service?: string, instance?: string, search?: string, limit?: number, signal?: AbortSignal }} [query]
     * @returns {Promise<{ keys: WatchedKey[], total: number }>}
     */
    keys({ signal, ...query }?: {
        service?: string;
        instance?: string;
        search?: string;
        limit?: number;
        signal?: AbortSignal;
    }): Promise<{
        keys: WatchedKey[];
        total: number;
    }>;
    /**
     * @param {({ ids: number[] } | { filter: AlarmFilter, through: number }) & { note?: string }} which `through` is `newest` of the list that was read.
     * @returns {Promise<{ acknowledged: number[], superseded: number[] }>}
     */
    acknowledge(which: ({
        ids: number[];
    } | {
        filter: AlarmFilter;
        through: number;
    }) & {
        note?: string;
    }): Promise<{
        acknowledged: number[];
        superseded: number[];
    }>;
    /**
     * @param {{ service: string, instance?: string, key?: Key, from?: number | Date | string, for: string, note?: string }} shelf
     * @returns {Promise<Shelf>}
     */
    shelve({ from, ...shelf }: {
        service: string;
        instance?: string;
        key?: Key;
        from?: number | Date | string;
        for: string;
        note?: string;
    }): Promise<Shelf>;
    /**
     * @param {number} id
     * @returns {Promise<Shelf>}
     */
    unshelve(id: number): Promise<Shelf>;
    /**
     * Returns the events of a span, oldest first.
     * @param {JournalOptions} [options]
     * @returns {Promise<JournalEvent[]>}
     */
    journal(options?: JournalOptions): Promise<JournalEvent[]>;
    /**
     * Returns a row for each alarm and key.
     * @param {RecordOptions} [options]
     * @returns {Promise<{ from: number, to: number, complete_from: number, rows: ReportRow[] }>}
     */
    report({ signal, ...options }?: RecordOptions): Promise<{
        from: number;
        to: number;
        complete_from: number;
        rows: ReportRow[];
    }>;
    /**
     * Gives the journal or the report as a table for a spreadsheet.
     * @param {'journal' | 'report'} which
     * @param {JournalOptions} [options]
     */
    csv(which: "journal" | "report", options?: JournalOptions): Promise<Blob>;
    #private;
}
export type Severity = "info" | "warning" | "critical";
export type AlarmState = "raised" | "acknowledged" | "cleared";
export type Key = string | number | bigint;
export type AlarmFilter = {
    service?: string;
    instance?: string;
    key?: Key;
    severity?: Severity;
    state?: AlarmState;
};
export type AlarmQuery = AlarmFilter & {
    id?: number;
    limit?: number;
    offset?: number;
    after?: number;
    signal?: AbortSignal;
};
export type Shelf = {
    id: number;
    service: string;
    instance?: string;
    key?: Key;
    from: number;
    until: number;
    active: boolean;
    by: string;
    note?: string;
};
/**
 * A key's newest occurrence.
 */
export type Alarm = {
    id: number;
    service: string;
    instance: string;
    key?: Key | undefined;
    severity: Severity;
    message: string;
    state: AlarmState;
    /**
     * When its condition began to hold, in RFC 3339.
     */
    since: string;
    /**
     * When that ended.
     */
    until?: string | undefined;
    /**
     * The key's latest signal.
     */
    value?: Value | undefined;
    acknowledged?: {
        by: string;
        t: number;
        note?: string;
    } | undefined;
    shelved?: true | undefined;
    /**
     * Its service does not run.
     */
    stale?: true | undefined;
    uncertain?: true | undefined;
    /**
     * The key is no longer watched.
     */
    forgotten?: true | undefined;
};
/**
 * Only `alarms` and `total` heed the filter.
 */
export type AlarmList = {
    /**
     * Worst first.
     */
    alarms: Alarm[];
    total: number;
    /**
     * The highest id.
     */
    newest: number;
    version: number;
    shelves: Shelf[];
    problems: {
        service?: string;
        instance?: string;
        module?: string;
        reason: string;
    }[];
    /**
     * What has gone wrong and is over, such as a loss of state before the start.
     */
    notes?: string[] | undefined;
    counts: {
        service: string;
        instance: string;
        severity: Severity;
        state: AlarmState;
        shelved?: true;
        count: number;
        fields?: string[];
    }[];
    watching: {
        alarms: number;
        keys: number;
    };
    caller: {
        role: "read" | "operator" | "admin";
        name?: string;
    };
};
export type RecordOptions = {
    /**
     * Unix milliseconds, RFC 3339, `now`, or a time ago such as `-8h`.
     */
    from?: string | number | Date | undefined;
    to?: string | number | Date | undefined;
    /**
     * For the report: `2027-01`, `this` or `last`, in place of `from` and `to`.
     */
    month?: string | undefined;
    tz?: string | undefined;
    service?: string | undefined;
    instance?: string | undefined;
    key?: Key | undefined;
    /**
     * For CSV.
     */
    decimal?: "point" | "comma" | undefined;
    signal?: AbortSignal | undefined;
};
export type JournalOptions = RecordOptions & {
    event?: string;
    where?: string;
    limit?: number;
};
export type JournalEvent = {
    t: number;
    event: string;
    id?: number;
    service: string;
    instance?: string;
    key?: string;
    by?: string;
    note?: string;
    severity?: Severity;
    message?: string;
};
export type ReportRow = {
    service: string;
    instance: string;
    key?: string;
    rises: number;
    raised_ms: number;
    longest_ms: number;
    mean_acknowledge_ms?: number;
    acknowledged_by: string[];
    unwatched_ms: number;
};
export type WatchedKey = {
    service: string;
    instance: string;
    key?: Key;
    state: boolean;
    since: string;
    value?: Value;
    unjudged?: true;
    acknowledged?: true;
    shelved?: true;
};
import { SighostError } from './error.js';
import type { Endpoint } from './http.js';
import type { Value } from './json.js';
