import { messageOf } from '../common/format.js';
import { Inquiry, LEASE_MS } from '../common/inquiry.js';
import { parseExact, toText } from '../common/json.js';

/** @import { WatchedKey } from '../js/src/alarms.js' */
/** @import { Endpoint } from '../sdk.js' */
/** @import { Source } from './source.js' */

/** The host lists raised keys first. */
const MAX_KEYS = 10_000;
/** The host reads every key for an answer, so an alarm with many is asked less often. */
const INTERVAL_MS = { min: 1000, perKey: 0.5, max: 2500 };

/**
 * Keeps the tiles of an alarm's output as the host has them. An alarm emits only its changes, so its signals alone
 * tell neither what rose before the page listened, nor the present reading.
 */
export class Verdicts {
  #source;
  #path;
  /** Since and until when a board has been drawn without a break. */
  #drawn = { from: -Infinity, to: -Infinity };
  /** @type {Inquiry<number>} Its answer is the number of keys. */
  #inquiry;
  /** @type {Set<string>} The keys that have had a signal since the host was last asked, which is newer than its answer. */
  #overtaken = new Set();

  /**
   * @param {Source} source
   * @param {Endpoint} endpoint
   */
  constructor(source, endpoint) {
    this.#source = source;
    this.#inquiry = new Inquiry(async (path, options) => {
      this.#overtaken.clear();
      const answer = await endpoint.request(path, options);
      if (answer.status !== 200) answer.json(); // Throws the refusal.
      const list = parseExact(answer.text);
      // An alarm that has just stopped lists no key. Its tiles stay, as what was last known.
      if (list.total > 0) this.#take(list);
      this.#inquiry.interval = Math.max(INTERVAL_MS.min, Math.min(INTERVAL_MS.max, list.total * INTERVAL_MS.perKey));
      return list.total;
    }, () => performance.now() - this.#drawn.to > LEASE_MS && this.close());
    const [service, instance] = source.path.split('/');
    this.#path = `/alarms/keys?${new URLSearchParams({ service, instance, limit: String(MAX_KEYS) })}`;
  }

  /** An answer takes the service's time, so the host is asked only while this is called. */
  want() {
    const now = performance.now();
    if (now - this.#drawn.to > LEASE_MS) this.#drawn.from = now;
    this.#drawn.to = now;
    this.#inquiry.follow(this.#path);
  }

  /** Why the tiles cannot be relied on. */
  get problem() {
    const { current, error, answer: total } = this.#inquiry;
    if (current) return total === 0 && this.#source.tiles.size > 0 ? 'the alarm watches no key' : '';
    if (!error && performance.now() - this.#drawn.from < LEASE_MS) return 'connecting';
    return `the host has not confirmed the alarm's state${error ? ` (${messageOf(error)})` : ''}`;
  }

  close() {
    this.#inquiry.follow(undefined);
  }

  /** @param {string} key */
  overtake(key) {
    this.#overtaken.add(key);
  }

  /** @param {{ keys: WatchedKey[], total: number }} answer */
  #take({ keys, total }) {
    const { tiles, era } = this.#source;
    const watched = new Set(this.#overtaken);
    for (const { key: given, state, since, value, unjudged, acknowledged, shelved } of keys) {
      const key = given === undefined ? '' : toText(given);
      watched.add(key);
      if (this.#overtaken.has(key)) continue;
      const t = Date.parse(since);
      const remark = (shelved && 'shelved') || (acknowledged && 'acknowledged') || undefined;
      tiles.put({ key, t, at: t, json: JSON.stringify({ key: given, since, state, value }), trouble: state, era, remark, unjudged });
    }
    tiles.keepOnly((key) => watched.has(key));
    tiles.full = total > keys.length;
  }
}
