/**
 * @typedef {object} Gap A place in a stream where signals are, or may be, missing.
 * @property {'lost' | 'skipped' | 'restarted' | 'interrupted'} kind `lost`: they never reached the
 *   server, or it no longer had them, or had no room. `skipped`: passed over on purpose. `restarted`: the
 *   source began a new run. `interrupted`: the connection broke and the stream could not be resumed.
 * @property {number} count How many; 0 for `restarted` and `interrupted`, where nobody knows.
 * @property {false} [exact] Present if the count is only an estimate.
 * @property {string} [reason] `too_large`: over the feed's `max_value_bytes`. `too_costly`: the condition ran out of budget.
 * @property {string} [terminal] SERVICE/INSTANCE/TERMINAL, if the subscription is to a pattern.
 */
/**
 * @typedef {object} FeedMessage A message of the feed that is not a signal. The error `not_retained` counts as an op.
 * @property {string} op
 * @property {string} [terminal]
 * @property {number} [idx]
 * @property {number} [count]
 * @property {boolean} [exact]
 * @property {string} [reason]
 * @property {number} [epoch]
 * @property {number} [exact_from]
 */
/** @param {Omit<FeedMessage, 'op'>} loss */
export function lostGap({ count, exact, reason, terminal }: Omit<FeedMessage, "op">): Gap;
/** Where a long-poll subscription stands, and what it has missed. */
export class PollPosition {
    /** @param {number} [after] The last index that the consumer already has. */
    constructor(after?: number);
    /** The index to ask for, once one is known. */
    next: number | undefined;
    /**
     * Takes note of the server's run of indices. If that is a new one, it moves to its start and returns a gap.
     * @param {number} epoch
     * @returns {Gap[]}
     */
    enter(epoch: number): Gap[];
    /**
     * Moves past a message, and returns the gaps before it.
     * @param {{ idx: number, epoch: number, dropped: number, exact?: boolean, exactFrom?: number }} message
     *   Below exactFrom, indices do not count the signals exactly.
     * @param {boolean} skipping Whether it answers a deliberate jump to `Last`.
     */
    advance({ idx, epoch, dropped, exact, exactFrom }: {
        idx: number;
        epoch: number;
        dropped: number;
        exact?: boolean;
        exactFrom?: number;
    }, skipping: boolean): Gap[];
    #private;
}
/** Where a feed subscription to one terminal stands, so that it can go on after a broken connection. */
export class FeedPosition {
    /** @param {number} [after] The last index that the consumer already has. */
    constructor(after?: number);
    /** Whether the feed has accepted the subscription before. */
    begun: boolean;
    /** The index to resume after, if the terminal is retained. */
    after: number | undefined;
    /**
     * Moves past a signal, and returns whether the consumer has yet to get it.
     * @param {{ idx?: number }} signal
     */
    accept({ idx }: {
        idx?: number;
    }): boolean;
    /**
     * Moves past any other message, and returns the gaps that it shows.
     * @param {FeedMessage} message
     * @returns {Gap[]}
     */
    advance(message: FeedMessage): Gap[];
}
/**
 * A place in a stream where signals are, or may be, missing.
 */
export type Gap = {
    /**
     * `lost`: they never reached the
     * server, or it no longer had them, or had no room. `skipped`: passed over on purpose. `restarted`: the
     * source began a new run. `interrupted`: the connection broke and the stream could not be resumed.
     */
    kind: "lost" | "skipped" | "restarted" | "interrupted";
    /**
     * How many; 0 for `restarted` and `interrupted`, where nobody knows.
     */
    count: number;
    /**
     * Present if the count is only an estimate.
     */
    exact?: false | undefined;
    /**
     * `too_large`: over the feed's `max_value_bytes`. `too_costly`: the condition ran out of budget.
     */
    reason?: string | undefined;
    /**
     * SERVICE/INSTANCE/TERMINAL, if the subscription is to a pattern.
     */
    terminal?: string | undefined;
};
/**
 * A message of the feed that is not a signal. The error `not_retained` counts as an op.
 */
export type FeedMessage = {
    op: string;
    terminal?: string | undefined;
    idx?: number | undefined;
    count?: number | undefined;
    exact?: boolean | undefined;
    reason?: string | undefined;
    epoch?: number | undefined;
    exact_from?: number | undefined;
};
