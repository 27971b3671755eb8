import { Backoff, sleep } from './backoff.js';
import { SighostError } from './error.js';
import { Gauge } from './gauge.js';
import { valueOf, valueText } from './json.js';
import { PollPosition } from './position.js';
import { MISSED_HEARTBEATS } from './subscription.js';

/** @import { Answer, Endpoint } from './http.js' */
/** @import { Gap } from './position.js' */
/** @import { Subscription } from './subscription.js' */

/** Well above the server's hold, after which it answers 504. */
const POLL_TIMEOUT = 120_000;
const INDEX_HEADER = 'x-opencmw-long-polling-idx';
const EPOCH_HEADER = 'x-sig-long-polling-epoch';

/** Carries one subscription by long polling, one request at a time. */
export class Poller {
  #endpoint;
  #subscription;
  #useState;
  #position;
  #gauge = new Gauge();
  #path;
  #askingState = false;
  #begun = false;
  #heardAt = -Infinity;
  #checking = false;
  /** How long a request that is not held may take, if not the default. */
  #patience;
  /** Gives up the requests that are under way. */
  #attempt = new AbortController();

  /**
   * @param {Endpoint} endpoint
   * @param {Subscription} subscription
   * @param {boolean} useState
   * @param {number} [heartbeat]
   */
  constructor(endpoint, subscription, useState, heartbeat) {
    const { where, maxHz, after } = subscription.options;
    if (where !== undefined || maxHz !== undefined) throw new TypeError('where and maxHz need the feed: long poll carries every signal');
    if (subscription.pattern) throw new TypeError('a pattern needs the feed: long poll carries one terminal');
    const { service, instance, terminal, dir } = subscription.terminal;
    this.#endpoint = endpoint;
    this.#subscription = subscription;
    this.#useState = useState;
    this.#patience = heartbeat && MISSED_HEARTBEATS * heartbeat;
    this.#position = new PollPosition(after);
    this.#path = `/signals/${service}/${instance}/${terminal}?dir=${dir}&LongPollingIdx=`;
    subscription.reading = () => (subscription.status === 'live' ? this.#gauge.read(performance.now()) : undefined);
    subscription.heardAt = () => this.#heardAt;
    const timer = heartbeat ? setInterval(() => this.#checkSilence(heartbeat), heartbeat) : undefined;
    subscription.ended.addEventListener('abort', () => {
      clearInterval(timer);
      this.#attempt.abort();
    });
  }

  /** Polls until the subscription ends. It never rejects. */
  async run() {
    const subscription = this.#subscription;
    const backoff = new Backoff();
    while (!subscription.ended.aborted) {
      try {
        if (subscription.status === 'connecting') await this.#connect();
        if (subscription.ended.aborted) return;
        const consumed = await this.#poll();
        backoff.reset();
        await consumed?.done.catch((error) => subscription.fail(error));
      } catch (error) {
        if (!(error instanceof SighostError && error.passing)) return subscription.fail(error);
        subscription.reportStatus('connecting', error);
        await sleep(backoff.next(), subscription.ended);
      }
    }
  }

  /**
   * A poll of a silent terminal is held, and a browser hides the redirect from `Next`. `State` is
   * answered at once, so it shows that the host is there, where to begin, and whether it has restarted.
   */
  async #connect() {
    const { replay = 0 } = this.#subscription.options;
    if (!this.#useState && !replay) return;
    const { first, next, epoch } = await this.#freshState();
    this.#heardAt = performance.now();
    this.#position.next ??= Math.max(first ?? next, next - replay);
    this.#report(this.#position.enter(epoch));
    this.#subscription.reportStatus('live');
  }

  /** It must not come from a cache, or earlier signals would count as new ones, or a restart go unseen. */
  async #freshState() {
    const answer = await this.#get(`State&fresh=${Math.random().toString(36).slice(2)}`, this.#patience);
    return answer.json();
  }

  /**
   * A poll that is held looks like one whose connection has died. `State` tells whether it should have been answered.
   * @param {number} heartbeat
   */
  async #checkSilence(heartbeat) {
    const silence = performance.now() - this.#heardAt;
    if (this.#subscription.status !== 'live' || silence < heartbeat / 2) return;
    if (silence > MISSED_HEARTBEATS * heartbeat) {
      this.#attempt.abort();
      this.#attempt = new AbortController();
      return;
    }
    if (this.#checking) return;
    this.#checking = true;
    const state = await this.#freshState().catch(() => undefined); // The polls report any trouble.
    this.#checking = false;
    if (state && state.next === this.#position.next) this.#heardAt = performance.now();
  }

  /** Makes one request. If that brings a message, it returns the consumer's work on it. */
  async #poll() {
    const asked = performance.now();
    const skipping = Boolean(this.#subscription.options.skip) && this.#gauge.read(asked).hopeless;
    const answer = await this.#get(skipping ? 'Last' : (this.#position.next ?? 'Next'), POLL_TIMEOUT);
    this.#heardAt = performance.now();
    if (answer.status === 504 && answer.headers.has(INDEX_HEADER)) {
      this.#position.next ??= Number(answer.headers.get(INDEX_HEADER));
      if (answer.headers.has(EPOCH_HEADER)) this.#report(this.#position.enter(Number(answer.headers.get(EPOCH_HEADER))));
      this.#subscription.reportStatus('live');
      return undefined;
    }
    if (answer.status === 400 && this.#begun && this.#position.next !== undefined) {
      this.#position.next = undefined; // It is far ahead of a host that came back with its clock set back.
      return undefined;
    }
    const message = answer.json();
    if (!Number.isSafeInteger(message.idx)) throw new SighostError('bad_answer', `${this.#endpoint.base} does not answer polls as sighost does`);
    this.#subscription.reportStatus('live');
    if (skipping && message.idx < (this.#position.next ?? 0)) {
      this.#gauge = new Gauge(); // There was nothing to skip, so the estimate was wrong.
      return undefined;
    }
    return { done: this.#accept(answer, message, skipping, asked) };
  }

  /**
   * @param {Answer} answer
   * @param {any} message
   * @param {boolean} skipping
   * @param {number} asked
   */
  async #accept({ headers, text }, message, skipping, asked) {
    const now = performance.now();
    const { idx, t, at, type, exact, dropped = 0 } = message;
    this.#begun = true;
    const epoch = Number(headers.get(EPOCH_HEADER));
    const capacity = Number(headers.get('x-sig-long-polling-capacity'));
    const last = Number(headers.get('x-opencmw-long-polling-last-idx'));
    const exactFrom = Number(headers.get('x-sig-long-polling-exact-from'));
    this.#report(this.#position.advance({ idx, epoch, dropped, exact, exactFrom }, skipping));
    this.#gauge.observe(now, { idx, t, last, capacity, waited: now - asked });
    const stateIsDue = this.#useState && !this.#askingState && this.#gauge.askState(now);
    if (stateIsDue) void this.#learnState(epoch);
    const json = this.#subscription.options.json ? valueText(text) : undefined;
    await this.#subscription.deliver({ idx, t, at, type, value: valueOf(message), json }, this.#gauge.read(now).backlog, capacity);
  }

  /** @param {Gap[]} gaps */
  #report(gaps) {
    for (const gap of gaps) {
      if (gap.kind === 'restarted') this.#gauge = new Gauge();
      this.#subscription.reportGap(gap);
    }
  }

  /**
   * Runs beside the polls, so that it delays none.
   * @param {number} epoch
   */
  async #learnState(epoch) {
    const gauge = this.#gauge;
    this.#askingState = true;
    try {
      const state = (await this.#get('State')).json();
      if (state.epoch === epoch && state.last !== null) gauge.learn(state.last);
    } catch {
      // It is only advice, and the polls report any trouble.
    }
    this.#askingState = false;
  }

  /**
   * @param {string | number} index
   * @param {number} [timeout]
   */
  #get(index, timeout) {
    return this.#endpoint.request(this.#path + index, { signal: this.#attempt.signal, timeout });
  }
}
