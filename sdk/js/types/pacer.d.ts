/** Tells whoever renders how much time to leave for fetching. Times are monotonic milliseconds. */
export class Pacer {
    /** The pace as of the last update. */
    get pace(): Pace;
    /**
     * Takes note of a frame that has just been drawn.
     * @param {number} now
     * @param {number} length
     */
    frame(now: number, length: number): void;
    /**
     * Goes up at once, and comes down only after a calm.
     * @param {number} now
     * @param {{ fill: number, slow: boolean }} worst The highest fill of all subscriptions, and whether any is slow.
     */
    update(now: number, { fill, slow }: {
        fill: number;
        slow: boolean;
    }): Pace;
    /**
     * Reports whether the pace allows a frame now. At `reduce`, frames get at most a quarter of the time.
     * @param {number} now
     */
    mayDraw(now: number): boolean;
    #private;
}
export type Pace = "normal" | "reduce" | "pause";
