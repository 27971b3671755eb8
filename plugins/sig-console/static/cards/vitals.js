import { byID, setText } from '../common/dom.js';
import { formatCount, formatRate, formatTime, plural } from '../common/format.js';
import { view } from '../common/view.js';

/** @import { Pace } from '../sdk.js' */
/** @import { Host } from '../shell/host.js' */
/** @import { Totals } from '../store/worker.js' */

const RATE_MS = 2000;
const TEXT_MS = 200;
const PACES = { normal: 'normal', reduce: 'slowed', pause: 'paused to catch up' };

/** The bar that is always in view: connection, rate, losses, and over long poll the backlog. */
export class Vitals {
  /** @type {{ now: number, received: number }[]} */
  #samples = [];
  /** @type {Totals | undefined} */
  #totals;

  /**
   * @param {number} now
   * @param {Totals} totals
   * @param {Pace} pace
   */
  showTotals(now, totals, pace) {
    const { received, losses, backlog } = totals;
    this.#totals = totals;
    const previous = this.#samples.at(-1);
    if (previous && now - previous.now < TEXT_MS) return;
    // A closed card takes its count with it.
    if (previous && received < previous.received) this.#samples = [];
    this.#samples.push({ now, received });
    while (this.#samples[1]?.now <= now - RATE_MS) this.#samples.shift();
    const [oldest] = this.#samples;
    setText(byID('rate'), formatRate((1000 * (received - oldest.received)) / (now - oldest.now) || 0));

    byID('backlog').hidden = !backlog;
    if (backlog) {
      setText(byID('waiting'), `${formatCount(backlog.waiting)} of ${formatCount(backlog.capacity)}`);
      /** @type {HTMLMeterElement} */ (byID('fill')).value = backlog.fill;
    }
    const unknown = losses.unknown ? ` + ${plural(losses.unknown, 'gap')} of unknown size` : '';
    setText(byID('lost'), formatCount(losses.count) + unknown);
    byID('lost').classList.toggle('bad', losses.count + losses.unknown > 0);
    setText(byID('pace'), PACES[pace]);
    byID('pace').classList.toggle('warn', pace !== 'normal');
  }

  /**
   * @param {Host} host
   * @param {'feed' | 'poll' | undefined} transport
   * @param {boolean} stalled Whether the worker has stopped answering.
   */
  showLink(host, transport, stalled) {
    const [state, text] = this.#describeLink(host, transport, stalled);
    setText(byID('link'), text);
    byID('link').dataset.state = state;
    document.body.dataset.link = state;
    setText(byID('clock'), formatTime(host.now()));
  }

  /**
   * @param {Host} host
   * @param {'feed' | 'poll' | undefined} transport
   * @param {boolean} stalled
   */
  #describeLink(host, transport, stalled) {
    const { live = 0, connecting = 0 } = this.#totals ?? {};
    if (!host.survey) return ['restarting', 'Connecting'];
    if (!host.reachable) return ['failed', `No answer since ${formatTime(host.silentSince)}`];
    if (!transport) return ['restarting', 'Connected, without live signals'];
    if (stalled) return ['failed', 'Not live: the page is not being updated'];
    if (connecting > 0) return ['restarting', 'Connecting'];
    if (view.to !== undefined) return ['stopped', `Paused at ${formatTime(view.to)}`];
    if (live === 0) return ['running', 'Connected'];
    return ['running', transport === 'poll' ? 'Live over long poll' : 'Live over the feed'];
  }
}
