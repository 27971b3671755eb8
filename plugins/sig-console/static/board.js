import { Card, COLORS } from './card.js';
import { byID } from './dom.js';
import { Pacer } from './sdk.js';
import { Vitals } from './vitals.js';

/** @import { Command, Report, Route } from './worker.js' */

/** A frame is due when the charts have moved by about a pixel, within these milliseconds. */
const FRAME_INTERVAL = { perSecondShown: 2, least: 30, most: 80 };
/** Text changes less often, to stay readable. */
const TEXT_INTERVAL = 200;
/** A source that is always too fast would pause drawing for ever, so a frame is still drawn this often. */
const LONGEST_PAUSE = 2000;

/** Starts the worker. The page's policy demands that a script's URL be vouched for. */
function startWorker() {
  const rules = { createScriptURL: () => 'worker.js' };
  const policy = /** @type {any} */ (globalThis).trustedTypes?.createPolicy('worker', rules) ?? rules;
  return new Worker(policy.createScriptURL(''), { type: 'module' });
}

/** The watched terminals: it takes the worker's batches, and draws the cards as the pacer allows. */
export class Board {
  /** @type {Map<string, Card>} */
  cards = new Map();
  vitals = new Vitals();
  /** The seconds that a chart shows. */
  span = 0;
  /** What to add to this clock to get the host's. */
  clockOffset = 0;

  #worker = startWorker();
  #pacer = new Pacer();
  #route = '';
  #lastID = 0;
  /** @type {number | undefined} */
  #pausedAt;
  #drawnAt = 0;
  #describedAt = 0;
  #sightings = new IntersectionObserver((changes) => {
    for (const { target, isIntersecting } of changes) {
      const card = this.cards.get(target.getAttribute('aria-label') ?? '');
      if (card?.element === target) card.onScreen = isIntersecting;
    }
  });

  /** @param {() => void} onCrash */
  constructor(onCrash) {
    this.#worker.addEventListener('message', ({ data }) => this.#take(data));
    this.#worker.addEventListener('error', onCrash);
    requestAnimationFrame(() => this.#frame());
  }

  /** @param {Route | undefined} route How to reach the signals, if there is a way. */
  setRoute(route) {
    const text = JSON.stringify([route]);
    if (text !== this.#route) this.#tell({ op: 'route', route });
    this.#route = text;
  }

  /** @param {string[]} keys */
  setWatches(keys) {
    for (const [key, card] of this.cards) {
      if (keys.includes(key)) continue;
      this.#tell({ op: 'unwatch', id: card.id, key });
      this.#sightings.unobserve(card.element);
      this.cards.delete(key);
      card.close();
    }
    for (const key of keys) {
      if (this.cards.has(key)) continue;
      const card = new Card(++this.#lastID, key, this.#freeColor());
      card.setPaused(this.#pausedAt !== undefined);
      this.cards.set(key, card);
      byID('cards').append(card.element);
      this.#sightings.observe(card.element);
      this.#tell({ op: 'watch', id: card.id, key });
    }
  }

  /** Pauses or resumes the view, and returns whether it is paused. Signals keep arriving. */
  togglePause() {
    const paused = this.#pausedAt === undefined;
    this.#pausedAt = paused ? this.#hostTime() : undefined;
    for (const card of this.cards.values()) card.setPaused(paused);
    return paused;
  }

  #hostTime() {
    return Date.now() + this.clockOffset;
  }

  #freeColor() {
    const uses = Array(COLORS).fill(0);
    for (const { color } of this.cards.values()) uses[color]++;
    return uses.indexOf(Math.min(...uses));
  }

  /** @param {Command} command */
  #tell(command) {
    this.#worker.postMessage(command);
  }

  /**
   * Taking does not wait for a frame, so a hidden tab keeps up too.
   * @param {Report[]} reports
   */
  #take(reports) {
    this.#tell({ op: 'taken' });
    const cards = new Map(Array.from(this.cards.values(), (card) => [card.id, card]));
    for (const { entries, ...report } of reports) {
      const card = cards.get(report.id);
      if (!card) continue;
      const before = card.trace.received;
      card.report = report;
      card.trace.add(entries, this.#hostTime());
      this.vitals.count(card.trace.received - before);
    }
  }

  #frame() {
    requestAnimationFrame(() => this.#frame());
    const now = performance.now();
    const { perSecondShown, least, most } = FRAME_INTERVAL;
    if (now - this.#drawnAt < Math.max(least, Math.min(most, this.span * perSecondShown))) return;
    const cards = [...this.cards.values()];
    const reports = cards.flatMap(({ report }) => report ?? []);
    const pace = this.#pacer.update(now, { fill: Math.max(0, ...reports.map(({ fill }) => fill)), slow: reports.some(({ slow }) => slow) });
    const describe = now - this.#describedAt >= TEXT_INTERVAL;
    if (describe) {
      this.#describedAt = now;
      this.vitals.show(now, cards, pace);
      for (const card of cards) card.describe();
    }
    if (!this.#pacer.mayDraw(now) && now - this.#drawnAt < LONGEST_PAUSE) return;
    this.#drawnAt = now;
    const to = this.#pausedAt ?? this.#hostTime();
    for (const card of cards) card.draw(to - this.span * 1000, to);
    // A task runs after the browser has painted, which is most of a frame's cost.
    setTimeout(() => this.#pacer.frame(performance.now(), performance.now() - now));
  }
}
