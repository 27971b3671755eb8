import { byID, h, iconButton, show } from '../common/dom.js';
import { formatTime } from '../common/format.js';
import { view } from '../common/view.js';
import { TRANSPORT_MODULES } from './transport.js';

/** @import { Host } from './host.js' */
/** @import { Transport } from './transport.js' */

/** @typedef {{ text: string, tone?: 'bad' | 'good' }} Notice */

export const HISTORY_ADVICE = 'To look back further than this page has been open, and to save CSV, start sighost with --module history.';
const SUCCESS_MS = 5000;

/** The messages above the page. Each can be closed, and each goes by itself when it no longer holds. */
export class Notices {
  /** @type {(Notice & { holds: () => boolean }) | undefined} The outcome of the user's last action. */
  #outcome;
  /** @type {Notice[]} */
  #standing = [];
  /** @type {Set<string>} */
  #closed = new Set();

  /** @param {string} text */
  success(text) {
    const until = performance.now() + SUCCESS_MS;
    this.#report({ text, tone: 'good', holds: () => performance.now() < until });
  }

  /**
   * @param {string} text
   * @param {() => boolean} holds
   */
  failure(text, holds) {
    this.#report({ text, tone: 'bad', holds });
  }

  /**
   * @param {Host} host
   * @param {Transport} transport
   */
  update(host, transport) {
    this.#standing = standingNotices(host, transport);
    if (!this.#outcome?.holds()) this.#outcome = undefined;
    this.#render();
  }

  /** @param {Notice & { holds: () => boolean }} outcome */
  #report(outcome) {
    this.#outcome = outcome;
    this.#closed.delete(outcome.text);
    this.#render();
  }

  #render() {
    const all = this.#outcome ? [...this.#standing, this.#outcome] : this.#standing;
    this.#closed = new Set(all.map(({ text }) => text).filter((text) => this.#closed.has(text)));
    const open = all.filter(({ text }) => !this.#closed.has(text));
    /** @param {string} text */
    const close = (text) => {
      this.#closed.add(text);
      this.#render();
      byID('main').focus({ preventScroll: true });
    };
    show(byID('notices'), open, () => open.map(({ text, tone = '' }) =>
      h('div', { class: `notice ${tone}` }, h('p', {}, text), iconButton('close', 'Close this notice', () => close(text)))));
  }
}

/**
 * @param {Host} host
 * @param {Transport} transport
 * @returns {Notice[]}
 */
function standingNotices(host, { chosen, excessPolls }) {
  if (host.needsToken) return [];
  const limit = `Over HTTP/1.1 a browser opens only six connections for all its tabs, and they want ${excessPolls} long polls.`;
  if (excessPolls && chosen === 'poll') {
    const cure = 'Watch at most five terminals, use the feed, or serve with --tls-cert and --tls-key for HTTP/2.';
    return [{ tone: 'bad', text: `${limit} They starve each other and this page. ${cure}` }];
  }
  if (!host.reachable) {
    const since = host.survey ? ` since ${formatTime(host.silentSince)}` : '';
    return host.problem ? [{ tone: 'bad', text: `The host has not answered${since}; trying again. (${host.problem})` }] : [];
  }

  const texts = [];
  if (!host.hasModule('mgmt_http')) texts.push('The module mgmt_http is not running, so services cannot be listed or changed. Terminals can still be watched by name.');
  if (host.problem) texts.push(`The services cannot be listed; trying again. (${host.problem})`);
  if (!chosen) texts.push('Neither signal_feed nor long_poll is running, so no signal can be watched live.');
  if (view.via === 'poll' && chosen === 'feed') {
    const missing = 'The module long_poll is not running, so signals come over the feed. Start sighost with --module long_poll to use it.';
    texts.push(excessPolls ? `${limit} So signals come over the feed.` : missing);
  }
  for (const module of ['mgmt_http', 'history', ...(chosen ? [TRANSPORT_MODULES[chosen]] : [])]) {
    const state = host.stateOf(module);
    if (state && state !== 'running') texts.push(`The module ${module} is ${state}. The console carries on when it is back.`);
  }
  return texts.map((text) => ({ text }));
}
