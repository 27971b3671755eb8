import { byID, setText } from '../common/dom.js';
import { formatCount, formatRate, formatTime, plural } from '../common/format.js';
import { showsCards, view } from '../common/view.js';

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

  /**
   * @param {number} now
   * @param {Totals} totals
   * @param {Pace} pace
   */
  showTotals(now, totals, pace) {
    const { received, losses, backlog } = totals;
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
   * @param {string[]} doubts For each card, why it is not live.
   */
  showLink(host, transport, stalled, doubts) {
    const [state, text] = describeLink(host, transport, stalled, showsCards() ? doubts : []);
    setText(byID('link'), text);
    byID('link').dataset.state = state;
    document.body.dataset.link = state;
    setText(byID('clock'), formatTime(host.now()));
  }
}

/**
 * It is live only while every card is.
 * @param {Host} host
 * @param {'feed' | 'poll' | undefined} transport
 * @param {boolean} stalled
 * @param {string[]} doubts
 */
function describeLink(host, transport, stalled, doubts) {
  const raised = doubts.filter(Boolean);
  if (host.needsToken) return ['failed', 'Not signed in'];
  if (!host.survey) return ['restarting', 'Connecting'];
  if (!host.reachable) return ['failed', `No answer since ${formatTime(host.silentSince)}`];
  if (doubts.length === 0) return ['running', 'Connected'];
  if (!transport) return ['restarting', 'Connected, without live signals'];
  if (stalled) return ['failed', 'Not live: the page is not being updated'];
  if (view.to !== undefined) return ['stopped', `Paused at ${formatTime(view.to)}`];
  if (raised.length === 0) return ['running', transport === 'poll' ? 'Live over long poll' : 'Live over the feed'];
  const cause = raised.find((doubt) => doubt !== 'connecting');
  if (!cause) return ['restarting', 'Connecting'];
  return ['failed', doubts.length === 1 ? `Not live: ${cause}` : `${raised.length} of ${doubts.length} cards not live: ${cause}`];
}
