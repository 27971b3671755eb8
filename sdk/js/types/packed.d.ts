/** Reads a binary frame of the feed, as docs/feed.md specifies it. It throws if the frame is malformed. */
export class PackedFrame {
    /** @param {ArrayBuffer} data */
    constructor(data: ArrayBuffer);
    id: string;
    get done(): boolean;
    /**
     * @param {boolean} withJSON Whether to write the value as JSON too.
     * @returns {PackedSignal}
     */
    next(withJSON: boolean): PackedSignal;
    #private;
}
export type PackedSignal = {
    terminal: string | undefined;
    idx: number | undefined;
    t: number;
    at: number | undefined;
    type: ValueType;
    value: Value;
    json: string | undefined;
};
import type { ValueType } from './json.js';
import type { Value } from './json.js';
