import { SighostError } from './error.js';
import { FeedPosition } from './position.js';
import { FeedSocket } from './socket.js';

/** @import { Endpoint } from './http.js' */
/** @import { WebSocketClass } from './socket.js' */
/** @import { Subscription } from './subscription.js' */

/**
 * @typedef {object} Member A subscription on the feed.
 * @property {string} id
 * @property {Subscription} subscription
 * @property {FeedPosition} position
 * @property {boolean} accepted Whether the feed has ever accepted it.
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
  #endpoint;
  #WebSocket;
  /** @type {Set<Connection>} */
  #connections = new Set();
  #lastID = 0;

  /**
   * @param {Endpoint} endpoint
   * @param {WebSocketClass | undefined} WebSocket
   */
  constructor(endpoint, WebSocket) {
    if (!WebSocket) {
      throw new TypeError(
        'this runtime has no WebSocket: pass one, as in new Client(url, { WebSocket }) with the class from the package "ws", ' +
          'or start Node with --experimental-websocket',
      );
    }
    this.#endpoint = endpoint;
    this.#WebSocket = WebSocket;
  }

  /** @param {Subscription} subscription */
  add(subscription) {
    /** @type {Member} */
    const member = { id: String(++this.#lastID), subscription, position: new FeedPosition(subscription.options.after), accepted: false };
    subscription.ended.addEventListener('abort', () => {
      if (member.connection) member.connection.full = false;
      member.connection?.socket.send({ op: 'unsubscribe', id: member.id });
      this.#remove(member);
    });
    this.#place(member);
  }

  /** @param {Member} member */
  #place(member) {
    member.connection = [...this.#connections].find(({ full }) => !full) ?? this.#connect();
    member.connection.members.set(member.id, member);
    subscribe(member, true);
  }

  /** @param {Member} member */
  #remove({ id, connection }) {
    connection?.members.delete(id);
    if (connection?.members.size !== 0) return;
    connection.socket.close();
    this.#connections.delete(connection);
  }

  #connect() {
    /** @type {Map<string, Member>} */
    const members = new Map();
    const socket = new FeedSocket(this.#endpoint, this.#WebSocket, {
      opened: () => members.forEach((member) => subscribe(member, true)),
      received: (message) => {
        const member = members.get(message.id);
        if (member) this.#receive(member, message);
      },
      broke: (cause) => members.forEach(({ subscription }) => subscription.reportStatus('connecting', cause)),
      refused: (error) => members.forEach(({ subscription }) => subscription.fail(error)),
    });
    const connection = { socket, members, full: false };
    this.#connections.add(connection);
    return connection;
  }

  /**
   * @param {Member} member
   * @param {any} message
   */
  #receive(member, message) {
    if (message.op === 'error') return this.#handleError(member, message);
    const gap = member.position.advance(message);
    if (gap) member.subscription.reportGap(gap);
    if (message.op === 'signal') {
      member.subscription.deliver(message, 0, 0);
    } else if (message.op === 'subscribed') {
      member.accepted = true;
      member.connection?.socket.backoff.reset();
      member.subscription.reportStatus('live');
    }
  }

  /**
   * @param {Member} member
   * @param {{ error: string, message?: string }} refusal
   */
  #handleError(member, { error: code, message }) {
    const { subscription, connection, accepted } = member;
    const { service, instance, terminal, dir } = subscription.terminal;
    const error = new SighostError(code, `${service}/${instance}/${terminal} (${dir}): ${message ?? code.replace('_', ' ')}`);
    const needsHistory = !accepted && (subscription.options.after !== undefined || subscription.options.replay);
    if (code === 'too_many' && connection) {
      connection.full = true;
      this.#remove(member);
      this.#place(member);
    } else if (code === 'not_retained' && !needsHistory) {
      member.position.advance({ op: code });
      subscribe(member, false);
    } else if (code === 'bad_request' && accepted) {
      connection?.socket.retry(error); // The command was good before, so the runtime is stopping.
    } else {
      subscription.fail(error);
    }
  }
}

/**
 * @param {Member} member
 * @param {boolean} indexed Whether to ask for indices, which only a retained terminal has.
 */
function subscribe({ id, subscription, position: { after }, connection }, indexed) {
  const { where, maxHz, replay = 0 } = subscription.options;
  const start = after === undefined ? { replay } : { after };
  connection?.socket.send({ op: 'subscribe', id, ...subscription.terminal, where, max_hz: maxHz, batch: true, ...(indexed && start) });
}
