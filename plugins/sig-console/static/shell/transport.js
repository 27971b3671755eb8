import { view } from '../common/view.js';
import { fitsSubprotocol } from '../sdk.js';

/** @import { Host } from './host.js' */

const MODULES = { feed: 'signal_feed', poll: 'long_poll' };
/** Over HTTP/1.1 a browser opens so many connections to one host, for all its tabs together. The page needs one of them itself. */
const BROWSER_CONNECTIONS = 6;
const FORGET_TAB_MS = 75_000;

/** Chooses between the feed and long poll. For that, the tabs of one browser tell each other how many polls they want. */
export class Transport {
  /** @type {'feed' | 'poll' | undefined} */
  chosen;
  /** The polls that all tabs together want, if the browser cannot hold so many. Else 0. */
  excessPolls = 0;
  /** Whether the browser has a connection to spare, for a request that waits. */
  spare = false;
  /** Why each transport cannot be used; empty if it can. */
  obstacles = { feed: '', poll: '' };

  #id = Math.random();
  #channel = new BroadcastChannel('sighost.polls');
  /** @type {Map<number, { polls: number, at: number }>} */
  #otherTabs = new Map();
  #polls = 0;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#channel.addEventListener('message', ({ data: { id, polls } }) => {
      const known = this.#otherTabs.get(id);
      if (polls === undefined) this.#otherTabs.delete(id);
      else this.#otherTabs.set(id, { polls, at: performance.now() });
      if (!known) this.#announce(this.#polls);
      if (known?.polls !== polls) onChange();
    });
    this.#announce(0);
    addEventListener('pagehide', () => this.#announce(undefined));
    // A tab that crashes cannot say so. A hidden one may run its timers only once a minute.
    setInterval(() => this.#announce(this.#polls), FORGET_TAB_MS / 10);
  }

  /** @param {Host} host */
  choose(host) {
    this.obstacles = { feed: obstacleTo('feed', host), poll: obstacleTo('poll', host) };
    const available = /** @type {const} */ ([view.via, 'feed', 'poll']).filter((transport) => !this.obstacles[transport]);
    const [preferred] = available;
    const polls = preferred === 'poll' ? new Set(view.watches.map(({ terminal }) => terminal)).size : 0;
    if (polls !== this.#polls) this.#announce(polls);
    this.#polls = polls;

    const others = [...this.#otherTabs.values()].filter(({ at }) => performance.now() - at < FORGET_TAB_MS);
    const total = others.reduce((sum, tab) => sum + tab.polls, polls);
    const [page] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType('navigation'));
    const multiplexed = /^h[23]/.test(page?.nextHopProtocol ?? '');
    this.excessPolls = total >= BROWSER_CONNECTIONS && !multiplexed ? total : 0;
    this.spare = multiplexed || total + others.length + 1 < BROWSER_CONNECTIONS - 1;
    const escape = this.excessPolls > 0 && available.includes('feed');
    this.chosen = escape ? 'feed' : preferred;
  }

  /** @param {number | undefined} polls Undefined when the tab goes. */
  #announce(polls) {
    this.#channel.postMessage({ id: this.#id, polls });
  }
}

/**
 * A module that is restarting stays in use, since its subscriptions resume where they were.
 * @param {'feed' | 'poll'} transport
 * @param {Host} host
 */
function obstacleTo(transport, host) {
  const module = MODULES[transport];
  const state = host.stateOf(module);
  if (state === undefined) return `The module ${module} is not running`;
  if (state === 'stopped') return `The module ${module} is stopped`;
  if (transport === 'feed' && host.token && !fitsSubprotocol(host.token)) return 'A browser cannot offer the feed a token with a character such as = or /';
  return '';
}
