export function fitsSubprotocol(token: string): boolean;
/** One connection to the feed, which comes back by itself until it is closed or refused. */
export class FeedSocket {
    /**
     * @param {Endpoint} endpoint
     * @param {WebSocketClass} WebSocket
     * @param {SocketEvents} events
     * @param {number} [heartbeat]
     */
    constructor(endpoint: Endpoint, WebSocket: WebSocketClass, events: SocketEvents, heartbeat?: number);
    backoff: Backoff;
    /** When the feed last sent anything, by `performance.now()`. */
    heardAt: number;
    /**
     * Sends a command, if the connection is open.
     * @param {object} command
     */
    send(command: object): void;
    close(): void;
    /**
     * Gives up the connection, and makes a new one after a while.
     * @param {SighostError} cause
     */
    retry(cause: SighostError): void;
    #private;
}
/**
 * The standard one, or that of `ws`.
 */
export type WebSocketClass = new (url: string, protocols: string[], options?: any) => any;
export type SocketEvents = {
    opened: () => void;
    /**
     * The text is that of the whole frame.
     */
    received: (message: any, text: string) => void;
    receivedPacked: (frame: PackedFrame) => void;
    /**
     * It will try again.
     */
    broke: (cause: SighostError) => void;
    /**
     * It has given up.
     */
    refused: (error: SighostError) => void;
};
import { Backoff } from './backoff.js';
import { SighostError } from './error.js';
import type { Endpoint } from './http.js';
import { PackedFrame } from './packed.js';
