import { Alarms } from './alarms.js';
import { Feed } from './feed.js';
import { readCSV, readHistory } from './history.js';
import { Endpoint } from './http.js';
import { Manage } from './manage.js';
import { Pacer } from './pacer.js';
import { Poller } from './poll.js';
import { runReplay } from './replay.js';
import { Subscription } from './subscription.js';

/** @import { CSVOptions, HistoryList, HistoryOptions } from './history.js' */
/** @import { ReplayOptions } from './replay.js' */
/** @import { WebSocketClass } from './socket.js' */
/** @import { SubscribeOptions } from './subscription.js' */

/**
 * @typedef {object} ClientOptions
 * @property {string} [token]
 * @property {'feed' | 'poll'} [transport] The default is `feed`.
 * @property {boolean} [state] Whether long poll asks for `State`. The default is true.
 * @property {number} [heartbeat] Ask a silent transport for a sign of life every so many milliseconds.
 * @property {WebSocketClass} [WebSocket] For a runtime without a global one, such as Node 20.
 * @property {typeof fetch} [fetch]
 */

/** A client of one host. It connects when there is something to do. */
export class Client {
  #endpoint;
  #options;
  /** @type {Feed | undefined} */
  #feed;
  /** @type {Set<Subscription>} */
  #subscriptions = new Set();
  #pacer = new Pacer();

  /**
   * @param {string | URL} url Such as `http://127.0.0.1:8080`.
   * @param {ClientOptions} [options]
   */
  constructor(url, options = {}) {
    const { transport = 'feed' } = options;
    if (transport !== 'feed' && transport !== 'poll') throw new TypeError(`transport must be "feed" or "poll", not "${transport}"`);
    this.#endpoint = new Endpoint(url, options);
    this.#options = options;
    this.manage = new Manage(this.#endpoint);
    this.alarms = new Alarms(this.#endpoint);
  }

  /**
   * Watches a terminal until the subscription is closed or refused. Passing failures are retried for ever.
   * @param {string} path SERVICE/INSTANCE[/TERMINAL]. Over the feed, each part may be `*`.
   * @param {SubscribeOptions} options
   */
  subscribe(path, options) {
    const subscription = new Subscription(path, options);
    const { transport, state = true, heartbeat, WebSocket = globalThis.WebSocket } = this.#options;
    if (transport === 'poll') {
      void new Poller(this.#endpoint, subscription, state, heartbeat).run();
    } else {
      this.#feed ??= new Feed(this.#endpoint, WebSocket, heartbeat);
      this.#feed.add(subscription);
    }
    this.#subscriptions.add(subscription);
    subscription.ended.addEventListener('abort', () => this.#subscriptions.delete(subscription));
    return subscription;
  }

  /**
   * Asks the module history for what an output has emitted.
   * @param {string} path SERVICE/INSTANCE[/TERMINAL]
   * @param {HistoryOptions} [options]
   */
  history(path, options = {}) {
    return readHistory(this.#endpoint, path, options);
  }

  /**
   * Gives the same as a table for a spreadsheet.
   * @param {string} path SERVICE/INSTANCE[/TERMINAL]
   * @param {CSVOptions} [options]
   */
  historyCSV(path, options = {}) {
    return readCSV(this.#endpoint, path, options);
  }

  /**
   * Lists the terminals that have a history.
   * @param {{ signal?: AbortSignal }} [options]
   * @returns {Promise<HistoryList>}
   */
  async historyList({ signal } = {}) {
    const answer = await this.#endpoint.request('/history', { signal });
    return answer.json();
  }

  /**
   * Has the host run a service's history through it again, and sets its alarms beside those that were recorded.
   * @param {string} service
   * @param {ReplayOptions} [options]
   */
  replay(service, options = {}) {
    return runReplay(this.manage, service, options);
  }

  /** How much to render now, so that fetching keeps up. Read it regularly: it comes down only after a calm. */
  pace() {
    const worst = { fill: 0, slow: false };
    for (const subscription of this.#subscriptions) {
      const reading = subscription.reading();
      worst.fill = Math.max(worst.fill, reading?.fill ?? 0);
      worst.slow ||= reading?.slow ?? false;
    }
    return this.#pacer.update(performance.now(), worst);
  }

  /**
   * Calls render if the pace allows a frame now, and takes note of how long that took.
   * @param {() => void} render
   * @returns {boolean} Whether it was called.
   */
  draw(render) {
    this.pace();
    const start = performance.now();
    if (!this.#pacer.mayDraw(start)) return false;
    render();
    const end = performance.now();
    this.#pacer.frame(end, end - start);
    return true;
  }

  /** Closes every subscription, and with them every connection. */
  close() {
    for (const subscription of this.#subscriptions) subscription.close();
  }
}
