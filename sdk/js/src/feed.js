import { SighostError } from './error.js';
import { valueOf, valueText } from './json.js';
import { PatternPosition } from './pattern.js';
import { FeedPosition } from './position.js';
import { FeedSocket } from './socket.js';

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
  #endpoint;
  #WebSocket;
  #heartbeat;
  /** @type {Set<Connection>} */
  #connections = new Set();
  #lastID = 0;

  /**
   * @param {Endpoint} endpoint
   * @param {WebSocketClass | undefined} WebSocket
   * @param {number} [heartbeat]
   */
  constructor(endpoint, WebSocket, heartbeat) {
    if (!WebSocket) {
      throw new TypeError(
        'this runtime has no WebSocket: pass one, as in new Client(url, { WebSocket }) with the class from the package "ws", ' +
          'or start Node with --experimental-websocket',
      );
    }
    this.#endpoint = endpoint;
    this.#WebSocket = WebSocket;
    this.#heartbeat = heartbeat;
  }

  /** @param {Subscription} subscription */
  add(subscription) {
    const { where, after } = subscription.options;
    const position = subscription.pattern ? new PatternPosition(where !== undefined) : new FeedPosition(after);
    this.#lastID++;
    /** @type {Member} */
    const member = { id: String(this.#lastID), subscription, position };
    subscription.heardAt = () => member.connection?.socket.heardAt ?? -Infinity;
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
      received: (message, text) => {
        const member = members.get(message.id);
        if (member) this.#receive(member, message, text);
      },
      receivedPacked: (frame) => {
        const member = members.get(frame.id);
        if (member) deliverPacked(member, frame);
      },
      broke: (cause) => members.forEach(({ subscription }) => subscription.reportStatus('connecting', cause)),
      refused: (error) => members.forEach(({ subscription }) => subscription.fail(error)),
    }, this.#heartbeat);
    const connection = { socket, members, full: false };
    this.#connections.add(connection);
    return connection;
  }

  /**
   * @param {Member} member
   * @param {any} message
   * @param {string} text
   */
  #receive(member, message, text) {
    if (message.op === 'signal') return deliverJSON(member, message, text);
    if (message.op === 'error') return this.#handleError(member, message);
    const { subscription, position, connection } = member;
    for (const gap of position.advance(message)) subscription.reportGap(gap);
    if (message.op === 'gone') subscription.forget(message.terminal);
    if (message.op === 'subscribed') {
      connection?.socket.backoff.reset();
      subscription.reportStatus('live');
    }
  }

  /**
   * @param {Member} member
   * @param {{ error: string, message?: string }} refusal
   */
  #handleError(member, { error: code, message }) {
    const { subscription, connection } = member;
    const accepted = member.position.begun;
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
 * @param {PackedFrame} frame
 */
function deliverPacked({ subscription, position }, frame) {
  const withJSON = Boolean(subscription.options.json);
  while (!frame.done) {
    const signal = frame.next(withJSON);
    const fresh = position.accept(signal);
    if (fresh) subscription.deliver(signal, 0, 0);
  }
}

/**
 * @param {Member} member
 * @param {any} message
 * @param {string} text
 */
function deliverJSON({ subscription, position }, message, text) {
  const fresh = position.accept(message);
  if (!fresh) return;
  message.value = valueOf(message);
  if (subscription.options.json) message.json = valueText(text);
  subscription.deliver(message, 0, 0);
}

/**
 * @param {Member} member
 * @param {boolean} indexed Whether to ask for indices, which only a retained terminal has.
 */
function subscribe(member, indexed) {
  const { id, subscription, connection } = member;
  const { where, maxHz, json, format = 'packed' } = subscription.options;
  const batch = !json; // A value's text is cut from a frame that holds nothing else.
  const start = indexed ? startOf(member) : {};
  connection?.socket.send({ op: 'subscribe', id, ...subscription.terminal, where, max_hz: maxHz, format, at: true, batch, announce: subscription.pattern, ...start });
}

/** @param {Member} member */
function startOf({ subscription, position }) {
  const { replay = 0 } = subscription.options;
  if (position instanceof PatternPosition) return { replay: position.begun ? Number.MAX_SAFE_INTEGER : replay };
  return position.after === undefined ? { replay } : { after: position.after };
}
