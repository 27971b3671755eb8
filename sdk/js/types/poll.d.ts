/** Carries one subscription by long polling, one request at a time. */
export class Poller {
    /**
     * @param {Endpoint} endpoint
     * @param {Subscription} subscription
     * @param {boolean} useState
     * @param {number} [heartbeat]
     */
    constructor(endpoint: Endpoint, subscription: Subscription, useState: boolean, heartbeat?: number);
    /** Polls until the subscription ends. It never rejects. */
    run(): Promise<void>;
    #private;
}
import type { Endpoint } from './http.js';
import type { Subscription } from './subscription.js';
