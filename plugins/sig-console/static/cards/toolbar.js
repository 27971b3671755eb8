import { byID, h, iconButton, setText, show } from '../common/dom.js';
import { formatSpan, formatTime } from '../common/format.js';
import { adjustView, changeView, showsCards, view } from '../common/view.js';
import { HISTORY_ADVICE } from '../shell/notices.js';
import { pan, zoom } from './gestures.js';

/** @import { Host } from '../shell/host.js' */

const SPANS = [10, 30, 60, 300, 900, 3600, 8 * 3600, 86_400, 7 * 86_400, 28 * 86_400];

/** The controls above the cards. */
export class Toolbar {
  #host;
  #span = /** @type {HTMLSelectElement} */ (byID('span'));
  #via = /** @type {HTMLSelectElement} */ (byID('via'));

  /** @param {Host} host */
  constructor(host) {
    this.#host = host;
    this.#span.addEventListener('change', () => changeView({ span: Number(this.#span.value) }));
    this.#span.before(iconButton('earlier', 'Earlier', () => pan(host, -0.5)), iconButton('minus', 'Show more time', () => zoom(host, 2)));
    this.#span.after(iconButton('plus', 'Show less time', () => zoom(host, 0.5)), iconButton('later', 'Later', () => pan(host, 0.5)));
    this.#via.addEventListener('change', () => changeView({ via: this.#via.value === 'poll' ? 'poll' : 'feed' }));
    byID('pause').addEventListener('click', () => adjustView({ to: view.to === undefined ? host.now() : undefined }));
  }

  /** @param {'feed' | 'poll' | undefined} transport */
  update(transport) {
    const host = this.#host;
    byID('signals').hidden = !showsCards() || (view.page !== undefined && view.watches.length === 0);
    const spans = [...new Set([...SPANS, view.span])].sort((a, b) => a - b);
    show(this.#span, spans, () => spans.map((span) => h('option', { value: String(span) }, formatSpan(span))));
    this.#span.value = String(view.span);
    this.#via.value = transport ?? view.via;
    this.#via.hidden = !(host.hasModule('signal_feed') && host.hasModule('long_poll'));

    const held = view.to !== undefined;
    setText(byID('pause'), held ? 'Resume' : 'Pause');
    byID('pause').classList.toggle('primary', held);
    setText(byID('held'), view.to === undefined ? '' : `until ${formatTime(view.to)}`);
    const wantsHistory = view.watches.length > 0 && host.survey !== undefined && !host.hasModule('history');
    setText(byID('history-advice'), wantsHistory ? HISTORY_ADVICE : '');
  }
}
