import { Backoff, sleep } from './backoff.js';
import { SighostError } from './error.js';
import { gather, History, openRecord, queryOf } from './history.js';
import { stringify } from './json.js';

/** @import { Endpoint } from './http.js' */
/** @import { Value } from './json.js' */

/** The host answers a wait within 25 s. */
const WAIT_TIMEOUT = 40_000;

/**
 * @typedef {'info' | 'warning' | 'critical'} Severity
 * @typedef {'raised' | 'acknowledged' | 'cleared'} AlarmState
 * @typedef {string | number | bigint} Key
 * @typedef {{ service?: string, instance?: string, key?: Key, severity?: Severity, state?: AlarmState }} AlarmFilter
 * @typedef {AlarmFilter & { id?: number, limit?: number, offset?: number, after?: number, signal?: AbortSignal }} AlarmQuery
 * @typedef {{ id: number, service: string, instance?: string, key?: Key, from: number, until: number, active: boolean, by: string, note?: string }} Shelf
 */

/**
 * @typedef {object} Alarm A key's newest occurrence.
 * @property {number} id
 * @property {string} service
 * @property {string} instance
 * @property {Key} [key]
 * @property {Severity} severity
 * @property {string} message
 * @property {AlarmState} state
 * @property {string} since When its condition began to hold, in RFC 3339.
 * @property {string} [until] When that ended.
 * @property {Value} [value] The key's latest signal.
 * @property {{ by: string, t: number, note?: string }} [acknowledged]
 * @property {true} [shelved]
 * @property {true} [stale] Its service does not run.
 * @property {true} [uncertain]
 * @property {true} [forgotten] The key is no longer watched.
 */

/**
 * @typedef {object} AlarmList Only `alarms` and `total` heed the filter.
 * @property {Alarm[]} alarms Worst first.
 * @property {number} total
 * @property {number} newest The highest id.
 * @property {number} version
 * @property {Shelf[]} shelves
 * @property {{ service?: string, instance?: string, module?: string, reason: string }[]} problems
 * @property {string[]} [notes] What has gone wrong and is over, such as a loss of state before the start.
 * @property {{ service: string, instance: string, severity: Severity, state: AlarmState, shelved?: true, count: number, fields?: string[] }[]} counts
 * @property {{ alarms: number, keys: number }} watching
 * @property {{ role: 'read' | 'operator' | 'admin', name?: string }} caller
 */

/**
 * @typedef {object} RecordOptions
 * @property {number | Date | string} [from] Unix milliseconds, RFC 3339, `now`, or a time ago such as `-8h`.
 * @property {number | Date | string} [to]
 * @property {string} [month] For the report: `2027-01`, `this` or `last`, in place of `from` and `to`.
 * @property {string} [tz]
 * @property {string} [service]
 * @property {string} [instance]
 * @property {Key} [key]
 * @property {'point' | 'comma'} [decimal] For CSV.
 * @property {AbortSignal} [signal]
 */

/**
 * @typedef {RecordOptions & { event?: string, where?: string, limit?: number }} JournalOptions
 * @typedef {{ t: number, event: string, id?: number, service: string, instance?: string, key?: string, by?: string, note?: string,
 *   severity?: Severity, message?: string }} JournalEvent
 * @typedef {{ service: string, instance: string, key?: string, rises: number, raised_ms: number, longest_ms: number,
 *   mean_acknowledge_ms?: number, acknowledged_by: string[], unwatched_ms: number }} ReportRow
 */

/** @typedef {{ service: string, instance: string, key?: Key, state: boolean, since: string, value?: Value, unjudged?: true, acknowledged?: true, shelved?: true }} WatchedKey */

/** The alarm list. A refusal is thrown as a SighostError. */
export class Alarms {
  #endpoint;

  /** @param {Endpoint} endpoint */
  constructor(endpoint) {
    this.#endpoint = endpoint;
  }

  /**
   * @param {AlarmQuery} [query] With `after`, it waits up to 25 s for another version.
   * @returns {Promise<AlarmList>}
   */
  async list({ signal, ...query } = {}) {
    const answer = await this.#endpoint.request(`/alarms?${queryOf(query)}`, { signal, timeout: WAIT_TIMEOUT });
    return answer.json();
  }

  /**
   * Yields the list now, at each change, and at least every 25 s, until the signal aborts. Passing failures are retried for ever.
   * @param {AlarmQuery & { onRetry?: (error: SighostError) => void }} [query]
   * @returns {AsyncGenerator<AlarmList>}
   */
  async *follow({ onRetry, signal = new AbortController().signal, ...query } = {}) {
    const backoff = new Backoff();
    while (!signal.aborted) {
      let list;
      try {
        list = await this.list({ ...query, signal });
      } catch (error) {
        if (signal.aborted) return;
        if (!(error instanceof SighostError) || isFinal(error)) throw error;
        onRetry?.(error);
        query.after = undefined;
        await sleep(backoff.next(), signal);
        continue;
      }
      backoff.reset();
      query.after = list.version;
      yield list;
    }
  }

  /**
   * Lists the keys of the alarms that run, also those that are clear. The raised come first.
   * @param {{ service?: string, instance?: string, search?: string, limit?: number, signal?: AbortSignal }} [query]
   * @returns {Promise<{ keys: WatchedKey[], total: number }>}
   */
  async keys({ signal, ...query } = {}) {
    const answer = await this.#endpoint.request(`/alarms/keys?${queryOf(query)}`, { signal });
    return answer.json();
  }

  /**
   * @param {({ ids: number[] } | { filter: AlarmFilter, through: number }) & { note?: string }} which `through` is `newest` of the list that was read.
   * @returns {Promise<{ acknowledged: number[], superseded: number[] }>}
   */
  acknowledge(which) {
    return this.#post('/alarms/acknowledge', which);
  }

  /**
   * @param {{ service: string, instance?: string, key?: Key, from?: number | Date | string, for: string, note?: string }} shelf
   * @returns {Promise<Shelf>}
   */
  shelve({ from, ...shelf }) {
    return this.#post('/alarms/shelves', { ...shelf, from: from instanceof Date ? from.getTime() : from });
  }

  /**
   * @param {number} id
   * @returns {Promise<Shelf>}
   */
  async unshelve(id) {
    const answer = await this.#endpoint.request(`/alarms/shelves/${Number(id)}`, { method: 'DELETE' });
    return answer.json();
  }

  /**
   * Returns the events of a span, oldest first.
   * @param {JournalOptions} [options]
   * @returns {Promise<JournalEvent[]>}
   */
  async journal(options = {}) {
    const { headers, chunks } = await openRecord(this.#endpoint, '/alarms/journal', options);
    const lines = await new History(headers, chunks).all();
    return /** @type {JournalEvent[]} */ (/** @type {unknown} */ (lines));
  }

  /**
   * Returns a row for each alarm and key.
   * @param {RecordOptions} [options]
   * @returns {Promise<{ from: number, to: number, complete_from: number, rows: ReportRow[] }>}
   */
  async report({ signal, ...options } = {}) {
    const answer = await this.#endpoint.request(`/alarms/report?${queryOf(options)}`, { signal });
    return answer.json();
  }

  /**
   * Gives the journal or the report as a table for a spreadsheet.
   * @param {'journal' | 'report'} which
   * @param {JournalOptions} [options]
   */
  async csv(which, options = {}) {
    const { chunks } = await openRecord(this.#endpoint, `/alarms/${which}`, { ...options, format: 'csv' });
    return gather(chunks);
  }

  /**
   * @param {string} path
   * @param {object} body
   */
  async #post(path, body) {
    const answer = await this.#endpoint.request(path, { method: 'POST', body: stringify(/** @type {Value} */ (body)) });
    return answer.json();
  }
}

/** @param {SighostError} error */
function isFinal({ status }) {
  return status === 400 || status === 401 || status === 403 || status === 404;
}
