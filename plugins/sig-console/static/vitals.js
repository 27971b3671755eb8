import { byID, setText } from './dom.js';
import { formatCount, formatRate } from './format.js';

/** @import { Card } from './card.js' */
/** @import { Pace } from './js/src/index.js' */

const RATE_SPAN = 2000;
const PACES = { normal: 'normal', reduce: 'slowed', pause: 'paused to catch up' };

/** The bar that is always in view: connection, rate, backlog against capacity, losses and pace. */
export class Vitals {
  /** Whether the host answers. */
  reachable = false;
  /** @type {'feed' | 'poll' | undefined} */
  transport;

  #total = 0;
  /** @type {{ now: number, total: number }[]} */
  #samples = [];

  /** @param {number} signals */
  count(signals) {
    this.#total += signals;
  }

  /**
   * @param {number} now
   * @param {Card[]} cards
   * @param {Pace} pace
   */
  show(now, cards, pace) {
    this.#samples.push({ now, total: this.#total });
    while (this.#samples[1]?.now <= now - RATE_SPAN) this.#samples.shift();
    const [oldest] = this.#samples;
    setText(byID('rate'), formatRate((1000 * (this.#total - oldest.total)) / (now - oldest.now) || 0));

    const reports = cards.flatMap(({ report }) => report ?? []);
    const [worst] = reports.filter(({ status, capacity }) => status === 'live' && capacity > 0).sort((a, b) => b.fill - a.fill);
    setText(byID('backlog'), worst ? `${formatCount(worst.backlog)} of ${formatCount(worst.capacity)}` : '0');
    /** @type {HTMLMeterElement} */ (byID('fill')).value = worst?.fill ?? 0;

    const lost = cards.reduce((sum, { trace }) => sum + trace.lost, 0);
    const uncounted = cards.reduce((sum, { trace }) => sum + trace.uncounted, 0);
    setText(byID('lost'), formatCount(lost) + (uncounted ? ` + ${formatCount(uncounted)} uncounted gap${uncounted > 1 ? 's' : ''}` : ''));
    byID('lost').classList.toggle('bad', lost + uncounted > 0);
    setText(byID('pace'), PACES[pace]);
    byID('pace').classList.toggle('warn', pace !== 'normal');

    const connected = this.reachable && !(this.transport && reports.some(({ status }) => status === 'connecting'));
    const live = reports.some(({ status }) => status === 'live');
    const over = this.transport === 'poll' ? 'Live over long poll' : 'Live over the feed';
    setText(byID('link'), connected ? (live ? over : 'Connected') : 'Connecting');
    byID('link').dataset.state = connected ? 'running' : 'restarting';
  }
}
