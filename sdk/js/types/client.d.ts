/** @import { CSVOptions, HistoryList, HistoryOptions } from './history.js' */
/** @import { ReplayOptions } from './replay.js' */
/** @import { WebSocketClass } from './socket.js' */
/** @import { SubscribeOptions } from './subscription.js' */
/**
 * @typedef {object} ClientOptions
 * @property {string} [token]
 * @property {'feed' | 'poll'} [transport] The default is `feed`.
 * @property {boolean} [state] Whether long poll asks for `State`. The default is true.
 * @property {number} [heartbeat] Ask a silent transport for a sign of life every so many milliseconds.
 * @property {WebSocketClass} [WebSocket] For a runtime without a global one, such as Node 20.
 * @property {typeof fetch} [fetch]
 */
/** A client of one host. It connects when there is something to do. */
export class Client {
    /**
     * @param {string | URL} url Such as `http://127.0.0.1:8080`.
     * @param {ClientOptions} [options]
     */
    constructor(url: string | URL, options?: ClientOptions);
    manage: Manage;
    alarms: Alarms;
    /**
     * Watches a terminal until the subscription is closed or refused. Passing failures are retried for ever.
     * @param {string} path SERVICE/INSTANCE[/TERMINAL]. Over the feed, each part may be `*`.
     * @param {SubscribeOptions} options
     */
    subscribe(path: string, options: SubscribeOptions): Subscription;
    /**
     * Asks the module history for what an output has emitted.
     * @param {string} path SERVICE/INSTANCE[/TERMINAL]
     * @param {HistoryOptions} [options]
     */
    history(path: string, options?: HistoryOptions): Promise<import("./history.js").History>;
    /**
     * Gives the same as a table for a spreadsheet.
     * @param {string} path SERVICE/INSTANCE[/TERMINAL]
     * @param {CSVOptions} [options]
     */
    historyCSV(path: string, options?: CSVOptions): Promise<Blob>;
    /**
     * Lists the terminals that have a history.
     * @param {{ signal?: AbortSignal }} [options]
     * @returns {Promise<HistoryList>}
     */
    historyList({ signal }?: {
        signal?: AbortSignal;
    }): Promise<HistoryList>;
    /**
     * Has the host run a service's history through it again, and sets its alarms beside those that were recorded.
     * @param {string} service
     * @param {ReplayOptions} [options]
     */
    replay(service: string, options?: ReplayOptions): Promise<import("./replay.js").Replay>;
    /** How much to render now, so that fetching keeps up. Read it regularly: it comes down only after a calm. */
    pace(): import("./pacer.js").Pace;
    /**
     * Calls render if the pace allows a frame now, and takes note of how long that took.
     * @param {() => void} render
     * @returns {boolean} Whether it was called.
     */
    draw(render: () => void): boolean;
    /** Closes every subscription, and with them every connection. */
    close(): void;
    #private;
}
export type ClientOptions = {
    token?: string | undefined;
    /**
     * The default is `feed`.
     */
    transport?: "feed" | "poll" | undefined;
    /**
     * Whether long poll asks for `State`. The default is true.
     */
    state?: boolean | undefined;
    /**
     * Ask a silent transport for a sign of life every so many milliseconds.
     */
    heartbeat?: number | undefined;
    /**
     * For a runtime without a global one, such as Node 20.
     */
    WebSocket?: WebSocketClass | undefined;
    fetch?: typeof fetch | undefined;
};
import { Manage } from './manage.js';
import { Alarms } from './alarms.js';
import type { SubscribeOptions } from './subscription.js';
import { Subscription } from './subscription.js';
import type { HistoryOptions } from './history.js';
import type { CSVOptions } from './history.js';
import type { HistoryList } from './history.js';
import type { ReplayOptions } from './replay.js';
import type { WebSocketClass } from './socket.js';
