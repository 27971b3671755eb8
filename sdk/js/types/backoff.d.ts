/**
 * Waits, but no longer than until the signal aborts.
 * @param {number} delay
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export function sleep(delay: number, signal: AbortSignal): Promise<void>;
/** Spreads retries at random below a ceiling that doubles, so that clients do not return together. */
export class Backoff {
    /** Returns the milliseconds to wait before the next try. */
    next(): number;
    reset(): void;
    #private;
}
