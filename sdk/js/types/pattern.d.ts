/** @import { Gap, FeedMessage } from './position.js' */
/**
 * @typedef {object} Place Where one terminal stands. Indices are 0 if it has none.
 * @property {number} epoch Its run of indices.
 * @property {number} after The last index that the consumer has, as a signal or in a gap.
 * @property {number} cursor The last index that has come over this connection.
 * @property {boolean} present Whether this connection has announced it.
 */
/**
 * Where a wildcard subscription stands. After a broken connection the feed replays all that it has
 * kept, and this tells what is new and what is missing.
 */
export class PatternPosition {
    /** @param {boolean} filtered Whether a condition leaves signals out, so that indices do not count the missing ones. */
    constructor(filtered: boolean);
    /** Whether the feed has accepted the subscription before. */
    begun: boolean;
    /**
     * Moves past a signal, and returns whether the consumer has yet to get it.
     * @param {{ terminal?: string, idx?: number }} signal
     */
    accept({ terminal, idx }: {
        terminal?: string;
        idx?: number;
    }): boolean;
    /**
     * Moves past any other message, and returns the gaps that it shows.
     * @param {FeedMessage} message
     * @returns {Gap[]}
     */
    advance(message: FeedMessage): Gap[];
    #private;
}
/**
 * Where one terminal stands. Indices are 0 if it has none.
 */
export type Place = {
    /**
     * Its run of indices.
     */
    epoch: number;
    /**
     * The last index that the consumer has, as a signal or in a gap.
     */
    after: number;
    /**
     * The last index that has come over this connection.
     */
    cursor: number;
    /**
     * Whether this connection has announced it.
     */
    present: boolean;
};
import type { FeedMessage } from './position.js';
import type { Gap } from './position.js';
