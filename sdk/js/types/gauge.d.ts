/**
 * @typedef {object} Arrival One long-poll message, as the gauge needs it.
 * @property {number} idx
 * @property {number} t When the source published it.
 * @property {number} last The newest index according to its header, which a proxy may have kept.
 * @property {number} capacity
 * @property {number} waited How long its request took.
 */
/**
 * @typedef {object} Reading
 * @property {number} backlog Messages known to be waiting: a lower bound.
 * @property {number} lag How much older messages are now than they have been at best.
 * @property {number} behind Messages that the source publishes in that time, rounded down.
 * @property {boolean} slow Whether the consumer keeps taking fewer than the source publishes.
 * @property {number} fill The greater of backlog and behind, as a share of capacity. At 1, loss begins.
 * @property {boolean} hopeless Whether loss is near and the consumer is still losing ground.
 */
/** @typedef {{ now: number, idx: number, t: number }} Mark */
/** Estimates how far one long-poll subscription is behind. A restarted stream needs a new one. */
export class Gauge {
    /**
     * Takes note of a message.
     * @param {number} now
     * @param {Arrival} arrival
     */
    observe(now: number, { idx, t, last, capacity, waited }: Arrival): void;
    /**
     * Takes note of the newest index according to `State`.
     * @param {number} last
     */
    learn(last: number): void;
    /**
     * @param {number} now
     * @returns {Reading}
     */
    read(now: number): Reading;
    /**
     * Reports whether to ask for `State` now, and if so counts it as asked: at most once a second,
     * and only while messages come without waiting or look old.
     * @param {number} now
     */
    askState(now: number): boolean;
    #private;
}
/**
 * One long-poll message, as the gauge needs it.
 */
export type Arrival = {
    idx: number;
    /**
     * When the source published it.
     */
    t: number;
    /**
     * The newest index according to its header, which a proxy may have kept.
     */
    last: number;
    capacity: number;
    /**
     * How long its request took.
     */
    waited: number;
};
export type Reading = {
    /**
     * Messages known to be waiting: a lower bound.
     */
    backlog: number;
    /**
     * How much older messages are now than they have been at best.
     */
    lag: number;
    /**
     * Messages that the source publishes in that time, rounded down.
     */
    behind: number;
    /**
     * Whether the consumer keeps taking fewer than the source publishes.
     */
    slow: boolean;
    /**
     * The greater of backlog and behind, as a share of capacity. At 1, loss begins.
     */
    fill: number;
    /**
     * Whether loss is near and the consumer is still losing ground.
     */
    hopeless: boolean;
};
export type Mark = {
    now: number;
    idx: number;
    t: number;
};
