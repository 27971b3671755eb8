/** @import { Endpoint } from './http.js' */
/** @import { PackedFrame } from './packed.js' */
/** @import { WebSocketClass } from './socket.js' */
/** @import { Subscription } from './subscription.js' */
/**
 * @typedef {object} Member A subscription on the feed.
 * @property {string} id
 * @property {Subscription} subscription
 * @property {FeedPosition | PatternPosition} position
 * @property {Connection} [connection]
 */
/**
 * @typedef {object} Connection
 * @property {FeedSocket} socket
 * @property {Map<string, Member>} members
 * @property {boolean} full Whether the feed has said that it takes no more subscriptions.
 */
/** Carries subscriptions over as few feed connections as the feed's limit allows. */
export class Feed {
    /**
     * @param {Endpoint} endpoint
     * @param {WebSocketClass | undefined} WebSocket
     * @param {number} [heartbeat]
     */
    constructor(endpoint: Endpoint, WebSocket: WebSocketClass | undefined, heartbeat?: number);
    /** @param {Subscription} subscription */
    add(subscription: Subscription): void;
    #private;
}
/**
 * A subscription on the feed.
 */
export type Member = {
    id: string;
    subscription: Subscription;
    position: FeedPosition | PatternPosition;
    connection?: Connection | undefined;
};
export type Connection = {
    socket: FeedSocket;
    members: Map<string, Member>;
    /**
     * Whether the feed has said that it takes no more subscriptions.
     */
    full: boolean;
};
import type { Subscription } from './subscription.js';
import type { Endpoint } from './http.js';
import type { WebSocketClass } from './socket.js';
import { FeedPosition } from './position.js';
import { PatternPosition } from './pattern.js';
import { FeedSocket } from './socket.js';
