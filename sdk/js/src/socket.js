import { Backoff } from './backoff.js';
import { SighostError } from './error.js';
import { parse } from './json.js';
import { PackedFrame } from './packed.js';
import { MISSED_HEARTBEATS } from './subscription.js';

/** @import { Endpoint } from './http.js' */

/** @typedef {new (url: string, protocols: string[], options?: any) => any} WebSocketClass The standard one, or that of `ws`. */

/**
 * @typedef {object} SocketEvents
 * @property {() => void} opened
 * @property {(message: any, text: string) => void} received The text is that of the whole frame.
 * @property {(frame: PackedFrame) => void} receivedPacked
 * @property {(cause: SighostError) => void} broke It will try again.
 * @property {(error: SighostError) => void} refused It has given up.
 */

/** Without a heartbeat: a connection that is silent for one whole span is probed, and after another it is given up. */
const LAZY_WATCH = { span: 15_000, probeFrom: 2, giveUpAfter: 2 };
/** Scripts cannot see WebSocket pings. The feed answers this with an error, which is a sign of life. */
const PROBE = { op: 'unsubscribe', id: 'probe' };
const REFUSALS = [401, 403, 404];

/**
 * Reports whether the standard WebSocket can offer a token to the feed.
 * @param {string} token
 */
export const fitsSubprotocol = (token) => /^[\w!#$%&'*+.^`|~-]+$/.test(token);

/** One connection to the feed, which comes back by itself until it is closed or refused. */
export class FeedSocket {
  backoff = new Backoff();
  /** When the feed last sent anything, by `performance.now()`. */
  heardAt = -Infinity;
  #endpoint;
  #WebSocket;
  #events;
  #watch;
  /** @type {WebSocket | undefined} */
  #socket;
  #open = false;
  #silentSpans = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} The next try, or the watch for silence. */
  #timer;
  #closing = new AbortController();

  /**
   * @param {Endpoint} endpoint
   * @param {WebSocketClass} WebSocket
   * @param {SocketEvents} events
   * @param {number} [heartbeat]
   */
  constructor(endpoint, WebSocket, events, heartbeat) {
    this.#endpoint = endpoint;
    this.#WebSocket = WebSocket;
    this.#events = events;
    this.#watch = heartbeat ? { span: heartbeat, probeFrom: 1, giveUpAfter: MISSED_HEARTBEATS } : LAZY_WATCH;
    this.#timer = setTimeout(() => this.#connect());
  }

  /**
   * Sends a command, if the connection is open.
   * @param {object} command
   */
  send(command) {
    if (this.#open) this.#socket?.send(JSON.stringify(command));
  }

  close() {
    this.#closing.abort();
    this.#release();
  }

  /**
   * Gives up the connection, and makes a new one after a while.
   * @param {SighostError} cause
   */
  retry(cause) {
    this.#release();
    if (this.#closing.signal.aborted) return;
    this.#timer = setTimeout(() => this.#connect(), this.backoff.next());
    this.#events.broke(cause);
  }

  #connect() {
    /** @type {WebSocket} */
    let socket;
    try {
      socket = this.#dial();
    } catch (error) {
      this.#events.refused(new SighostError('bad_request', `cannot open the feed: ${/** @type {Error} */ (error).message}`));
      return;
    }
    this.#socket = socket;
    this.#silentSpans = 0;
    this.#timer = setInterval(() => this.#watchSilence(), this.#watch.span);
    socket.binaryType = 'arraybuffer';
    socket.onopen = () => {
      this.#open = true;
      this.#events.opened();
    };
    socket.onmessage = ({ data }) => this.#receive(data);
    socket.onerror = () => {}; // A close follows; `ws` throws if nobody listens.
    socket.onclose = ({ code, reason }) => {
      if (this.#open) this.retry(new SighostError('unreachable', `the feed closed the connection (${code}${reason && `: ${reason}`})`));
      else void this.#explainFailure();
    };
  }

  /** The standard WebSocket cannot send headers, so a token goes as a subprotocol if it can be one. */
  #dial() {
    const { base, token } = this.#endpoint;
    const url = `ws${base.slice('http'.length)}/feed`;
    if (!token) return new this.#WebSocket(url, []);
    if (fitsSubprotocol(token)) return new this.#WebSocket(url, ['sig.v1', `sig.bearer.${token}`]);
    if (this.#WebSocket === globalThis.WebSocket) throw new Error('the token holds a character, such as = or /, that this WebSocket cannot send');
    return new this.#WebSocket(url, [], { headers: { Authorization: `Bearer ${token}` } });
  }

  /** @param {string | ArrayBuffer} data */
  #receive(data) {
    this.heardAt = performance.now();
    this.#silentSpans = 0;
    try {
      if (typeof data === 'string') this.#receiveText(data);
      else this.#events.receivedPacked(new PackedFrame(data));
    } catch (cause) {
      this.#events.refused(new SighostError('bad_answer', `${this.#endpoint.base}/feed is not sighost's feed`, { cause }));
    }
  }

  /** @param {string} text */
  #receiveText(text) {
    const parsed = parse(text);
    const messages = Array.isArray(parsed) ? parsed : [parsed];
    if (!messages[0]?.op) throw new Error('a message has no op');
    for (const message of messages) this.#events.received(message, text);
  }

  #watchSilence() {
    this.#silentSpans++;
    if (this.#silentSpans > this.#watch.giveUpAfter) this.retry(new SighostError('unreachable', 'the feed has stopped answering'));
    else if (this.#silentSpans >= this.#watch.probeFrom) this.send(PROBE);
  }

  /** A browser hides why an upgrade failed, so ask the same route over plain HTTP. */
  async #explainFailure() {
    this.#release();
    let cause = new SighostError('unreachable', `cannot open the feed at ${this.#endpoint.base}`);
    try {
      (await this.#endpoint.request('/feed', { signal: this.#closing.signal })).json();
    } catch (error) {
      const answer = /** @type {SighostError} */ (error);
      if (REFUSALS.includes(answer.status)) return this.#events.refused(answer);
      if (answer.passing) cause = answer;
    }
    this.retry(cause);
  }

  #release() {
    clearTimeout(this.#timer);
    const socket = this.#socket;
    this.#socket = undefined;
    this.#open = false;
    if (!socket) return;
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
  }
}
