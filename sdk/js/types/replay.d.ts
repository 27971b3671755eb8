/** @import { Manage } from './manage.js' */
/**
 * @typedef {object} ReplayOptions
 * @property {number | Date | string} [from] As for the history. The default is the last day.
 * @property {number | Date | string} [to]
 * @property {string[]} [params] Each is KEY=VALUE, and overrides a parameter.
 * @property {string} [document] A draft of the service, as JSON. Without it, the service is as its files say.
 * @property {(replay: Replay) => void} [onProgress] Called about four times a second.
 * @property {AbortSignal} [signal]
 */
/**
 * @typedef {object} ReplayedAlarm How often an alarm rose.
 * @property {string} alarm SERVICE/INSTANCE
 * @property {number} [recorded] Absent if the history leaves the alarm out.
 * @property {number} replayed
 * @property {{ key: string, recorded: number, replayed: number }[]} keys The first 100 whose counts differ.
 * @property {number} [more_keys]
 */
/**
 * @typedef {object} Replay
 * @property {number} from Unix milliseconds.
 * @property {number} to
 * @property {number} progress From 0 to 1.
 * @property {number} signals How many have been replayed.
 * @property {ReplayedAlarm[]} alarms
 * @property {string[]} notes What may cause a difference or hide one.
 */
/**
 * @param {Manage} manage
 * @param {string} service
 * @param {ReplayOptions} options
 * @returns {Promise<Replay>}
 */
export function runReplay(manage: Manage, service: string, { from, to, params, document, onProgress, signal }: ReplayOptions): Promise<Replay>;
export type ReplayOptions = {
    /**
     * As for the history. The default is the last day.
     */
    from?: string | number | Date | undefined;
    to?: string | number | Date | undefined;
    /**
     * Each is KEY=VALUE, and overrides a parameter.
     */
    params?: string[] | undefined;
    /**
     * A draft of the service, as JSON. Without it, the service is as its files say.
     */
    document?: string | undefined;
    /**
     * Called about four times a second.
     */
    onProgress?: ((replay: Replay) => void) | undefined;
    signal?: AbortSignal | undefined;
};
/**
 * How often an alarm rose.
 */
export type ReplayedAlarm = {
    /**
     * SERVICE/INSTANCE
     */
    alarm: string;
    /**
     * Absent if the history leaves the alarm out.
     */
    recorded?: number | undefined;
    replayed: number;
    /**
     * The first 100 whose counts differ.
     */
    keys: {
        key: string;
        recorded: number;
        replayed: number;
    }[];
    more_keys?: number | undefined;
};
export type Replay = {
    /**
     * Unix milliseconds.
     */
    from: number;
    to: number;
    /**
     * From 0 to 1.
     */
    progress: number;
    /**
     * How many have been replayed.
     */
    signals: number;
    alarms: ReplayedAlarm[];
    /**
     * What may cause a difference or hide one.
     */
    notes: string[];
};
import type { Manage } from './manage.js';
