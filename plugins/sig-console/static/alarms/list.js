import { formatTime, messageOf } from '../common/format.js';
import { Inquiry } from '../common/inquiry.js';
import { view } from '../common/view.js';

/** @import { AlarmList as Answer } from '../js/src/alarms.js' */
/** @import { Host } from '../shell/host.js' */

export const PAGE_SIZE = 50;
/** So many are named on a wall of cards. */
const WALL_ENTRIES = 4;
/** The rest between two waits, so that a storm of changes leaves the page time to be used. */
const REST_MS = 100;
const RETRY_MS = 1000;
const WAIT_TIMEOUT_MS = 30_000;

/** The host's alarm list. It is read every second, which confirms it and its readings, and on the first screen also at each change. */
export class AlarmList {
  /** How many entries the first screen wants. */
  limit = PAGE_SIZE;

  #host;
  /** @type {Inquiry<Answer>} */
  #inquiry;
  /** The host's time when it last answered. */
  #answeredAt = 0;
  /** @type {AbortController | undefined} */
  #waiting;

  /**
   * @param {Host} host
   * @param {() => void} onChange
   */
  constructor(host, onChange) {
    this.#host = host;
    this.#inquiry = new Inquiry(async (path, options) => {
      const answer = await host.call(path, options);
      this.#answeredAt = host.now();
      return answer;
    }, onChange);
  }

  /** The last answer, also when it is no longer current. */
  get answer() {
    return this.#inquiry.answer;
  }

  get known() {
    return this.#inquiry.current && this.#host.reachable;
  }

  /** Whether the answer's entries are those of the view's filter. */
  get fitsView() {
    const withoutLimit = (/** @type {string} */ path) => path.replace(/limit=[1-9]\d*/, '');
    return withoutLimit(this.#inquiry.answered) === withoutLimit(this.#question());
  }

  /** Why nothing is known. Empty until the first try has ended. */
  get doubt() {
    const host = this.#host;
    const since = this.answer ? ` since ${formatTime(this.#answeredAt)}` : '';
    if (host.needsToken) return 'This page is not signed in.';
    if (!host.reachable) return host.problem && `The host has not answered${since}. (${host.problem})`;
    if (!host.manageable) return 'The module mgmt_http, which serves the alarm list, is not running.';
    const { pending, error } = this.#inquiry;
    return pending ? '' : `The alarm list has not been confirmed${since}${error ? `: ${messageOf(error)}` : '.'}`;
  }

  /** @param {boolean} mayWait Whether the browser has a connection to spare. */
  followView(mayWait) {
    const { manageable } = this.#host;
    this.#inquiry.follow(manageable ? this.#question() : undefined);
    const urgent = (view.page === 'alarms' || view.wall) && !document.hidden;
    const wanted = manageable && mayWait && urgent && this.known;
    if (wanted === (this.#waiting !== undefined)) return;
    this.#waiting?.abort();
    this.#waiting = wanted ? new AbortController() : undefined;
    if (this.#waiting) void this.#awaitChanges(this.#waiting.signal);
  }

  refresh() {
    return this.#inquiry.refresh();
  }

  #question() {
    if (view.page === 'alarms' && view.alarm === undefined) return `/alarms?${new URLSearchParams({ limit: String(this.limit), ...filterOfView() })}`;
    return `/alarms?limit=${view.wall ? WALL_ENTRIES : 0}`;
  }

  /** @param {AbortSignal} signal */
  async #awaitChanges(signal) {
    while (!signal.aborted) {
      const wait = this.#host.call(`/alarms?limit=0&after=${this.answer?.version}`, { signal, timeout: WAIT_TIMEOUT_MS });
      // A failure needs no report: the answers of every second show it.
      const changed = await wait.then(() => true, () => false);
      if (changed) await this.refresh();
      await new Promise((resolve) => setTimeout(resolve, changed ? REST_MS : RETRY_MS));
    }
  }
}

/** Returns what the view narrows the list to, by the names of the host's parameters. */
export function filterOfView() {
  const { where = '', key, severity, state } = view.only;
  const [service, instance] = where.split('/');
  return Object.fromEntries(Object.entries({ service, instance, key, severity, state }).filter(([, value]) => value));
}
