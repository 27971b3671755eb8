import { arrange, byID, byKey } from '../common/dom.js';
import { LEASE_MS } from '../common/inquiry.js';
import { idOf, seriesOf, showsCards, view } from '../common/view.js';
import { Pacer } from '../sdk.js';
import { Card } from './card.js';
import { Finder } from './finder.js';
import { Store } from './store.js';
import { Vitals } from './vitals.js';

/** @import { Host } from '../shell/host.js' */
/** @import { Span } from '../store/picture.js' */

/** A frame is due when the charts have moved by about a pixel, within these milliseconds. */
const FRAME_MS = { perSecondShown: 2, min: 50, max: 250 };
/** A source that is always too fast would pause drawing for ever, so a frame is still drawn this often. */
const MAX_PAUSE_MS = 2000;

/** The cards. It asks the worker for their pictures as often as the pacer allows. */
export class Deck {
  /** @type {Map<string, Card>} */
  #cards = new Map();
  #element = byID('cards');
  #store = new Store();
  #vitals = new Vitals();
  #pacer = new Pacer();
  #host;
  #rise;
  /** @type {'feed' | 'poll' | undefined} */
  #transport;
  #drawnAt = -Infinity;
  #answeredAt = performance.now();
  /** Whether the user has done something that the next frame should show. */
  #urgent = false;
  /** Whether a card is about to get its first data. */
  #loading = false;
  /** Ends the rest between two frames. */
  #wake = () => {};
  #sightings = new IntersectionObserver((changes) => {
    for (const { target, isIntersecting } of changes) target.classList.toggle('off-screen', !isIntersecting);
    this.#hurry();
  }, { rootMargin: '200px' });

  /**
   * @param {Host} host
   * @param {() => number | undefined} rise
   */
  constructor(host, rise) {
    this.#rise = rise;
    this.#host = host;
    new Finder(host, this.#store);
    void this.#run();
    setInterval(() => this.#showHealth(), 500);
  }

  /** @param {'feed' | 'poll' | undefined} transport */
  update(transport) {
    const host = this.#host;
    const { watches } = view;
    if (transport !== this.#transport) for (const card of this.#cards.values()) card.doubt = 'connecting';
    this.#transport = transport;
    // Loading the worker would slow the first survey down, so without a card it waits for that.
    if (watches.length > 0 || (view.page === undefined && host.survey?.services)) this.#store.open();
    this.#store.setUp({
      url: host.url,
      token: host.token,
      transport,
      history: host.hasModule('history'),
      clockOffset: host.clockOffset,
      terminals: host.session?.terminals ?? {},
      cards: watches.map((watch) => ({ id: idOf(watch), terminal: watch.terminal, series: seriesOf(watch) })),
    });
    for (const [id, card] of this.#cards) {
      if (!watches.some((watch) => idOf(watch) === id)) this.#remove(card);
    }
    arrange(this.#element, watches.map((watch) => {
      const card = this.#cards.get(idOf(watch)) ?? this.#add(watch);
      card.setWatch(watch);
      return card.element;
    }));
    this.#element.dataset.count = String(watches.length);
    this.#element.style.setProperty('--wall-columns', String(Math.ceil(Math.sqrt(watches.length))));
    this.#hurry();
    this.#showHealth();
  }

  /** @param {import('../common/view.js').Watch} watch */
  #add(watch) {
    const card = new Card(watch, {
      host: this.#host,
      store: this.#store,
      rise: this.#rise,
      span: () => this.#span(),
      redraw: () => this.#hurry(),
      reveal: (id) => this.#cards.get(id)?.element.scrollIntoView({ block: 'nearest' }),
    });
    this.#cards.set(card.id, card);
    this.#sightings.observe(card.element);
    return card;
  }

  /** @param {Card} card */
  #remove(card) {
    const { element } = card;
    if (element.contains(document.activeElement)) {
      const neighbour = element.nextElementSibling ?? element.previousElementSibling;
      (neighbour ? byKey(neighbour, 'Stop watching') : byID('watch-name'))?.focus();
    }
    this.#sightings.unobserve(element);
    this.#cards.delete(card.id);
    card.close();
  }

  /** @returns {Span} */
  #span() {
    const to = view.to ?? this.#host.now();
    return { from: to - view.span * 1000, to, held: view.to !== undefined };
  }

  #hurry() {
    this.#urgent = true;
    this.#wake();
  }

  /** Draws for as long as the page is open. A hidden page gets no animation frames, and so draws nothing. */
  async #run() {
    for (;;) {
      await new Promise(requestAnimationFrame);
      const began = performance.now();
      const allowed = this.#urgent || this.#pacer.mayDraw(began) || began - this.#drawnAt >= MAX_PAUSE_MS;
      if (allowed) await this.#frame().catch(reportError);
      if (!this.#urgent) await this.#rest(began + this.#interval() - performance.now());
    }
  }

  #interval() {
    if (this.#loading) return FRAME_MS.min;
    const moving = view.to === undefined && this.#element.querySelector(':is([data-mode="chart"], [data-mode="wave"]):not(.off-screen)');
    return moving ? Math.max(FRAME_MS.min, Math.min(FRAME_MS.max, view.span * FRAME_MS.perSecondShown)) : FRAME_MS.max;
  }

  /** @param {number} ms */
  #rest(ms) {
    return new Promise((resolve) => {
      this.#wake = () => resolve(undefined);
      setTimeout(this.#wake, ms);
    });
  }

  async #frame() {
    this.#urgent = false;
    this.#drawnAt = performance.now();
    const span = this.#span();
    const transport = this.#transport;
    const answer = await this.#store.ask('draw', { span, requests: showsCards() ? Array.from(this.#cards.values(), (card) => card.request()) : [] });
    // What was live over another transport is not live yet over this one.
    if (!answer || transport !== this.#transport) return;

    const start = performance.now();
    this.#answeredAt = start;
    this.#loading = answer.pictures.some(({ loading }) => loading);
    for (const picture of answer.pictures) this.#cards.get(picture.id)?.show(picture, span, transport !== undefined);
    const pace = this.#pacer.update(start, answer.totals.backlog ?? { fill: 0, slow: false });
    this.#vitals.showTotals(start, answer.totals, pace);
    this.#showHealth();
    // A task runs after the browser has painted, which is most of a frame's cost.
    setTimeout(() => this.#pacer.frame(performance.now(), performance.now() - start));
  }

  #showHealth() {
    if (this.#cards.size === 0) this.#answeredAt = performance.now();
    const stalled = performance.now() - this.#answeredAt > LEASE_MS;
    this.#element.classList.toggle('stalled', stalled);
    this.#vitals.showLink(this.#host, this.#transport, stalled, Array.from(this.#cards.values(), ({ doubt }) => doubt));
  }
}
