import { byID, h, iconButton, show } from '../common/dom.js';
import { formatTime } from '../common/format.js';
import { showsCards, view } from '../common/view.js';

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
    byID('notices').scrollIntoView({ block: 'nearest' });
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
function standingNotices(host, { chosen, excessPolls, obstacles }) {
  if (host.needsToken) return [];
  const limit = `Over HTTP/1.1 a browser opens only six connections for all its tabs, and they want ${excessPolls} long polls.`;
  if (excessPolls && chosen === 'poll') {
    const cure = 'Watch at most five terminals, use the feed, or serve with --tls-cert and --tls-key for HTTP/2.';
    return [{ tone: 'bad', text: `${limit} They starve each other and this page. ${cure}` }];
  }
  if (!host.reachable) { // The alarms' pages and a wall say so themselves.
    const since = host.survey ? ` since ${formatTime(host.silentSince)}` : '';
    return host.problem && !view.page && !view.wall ? [{ tone: 'bad', text: `The host has not answered${since}; trying again. (${host.problem})` }] : [];
  }

  const texts = [];
  if (!host.hasModule('mgmt_http')) texts.push('The module mgmt_http is not running, so alarms and services cannot be listed or changed. Terminals can still be watched by name.');
  if (host.problem) texts.push(`The services cannot be listed; trying again. (${host.problem})`);
  if (!chosen && showsCards()) texts.push(`No signal can be watched live. ${obstacles.feed}. ${obstacles.poll}.`);
  if (chosen && chosen !== view.via && view.watches.length > 0) {
    const other = chosen === 'feed' ? 'the feed' : 'long poll';
    const advice = chosen === 'feed' && !host.hasModule('long_poll') ? ' Start sighost with --module long_poll to use it.' : '';
    texts.push(obstacles[view.via] ? `${obstacles[view.via]}, so signals come over ${other}.${advice}` : `${limit} So signals come over the feed.`);
  }
  for (const module of ['mgmt_http', 'history']) {
    const state = host.stateOf(module);
    if (state && state !== 'running') texts.push(`The module ${module} is ${state}. The console carries on when it is back.`);
  }
  const { active, problem } = host.survey?.cluster ?? {};
  if (host.standby) texts.push(`This host is a standby, and takes no changes. ${active ? `The active host is ${active}.` : 'No host is active.'}${problem ? ` (${problem})` : ''}`);
  return texts.map((text) => ({ text }));
}
