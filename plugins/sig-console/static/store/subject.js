import { messageOf } from '../common/format.js';
import { SighostError } from '../sdk.js';
import { readGaps, readPast } from './past.js';
import { Tiles } from './tiles.js';

/** @import { Endpoint } from '../sdk.js' */
/** @import { Past } from './past.js' */
/** @import { Gap, Recording } from './recording.js' */
/** @import { Series, Source } from './source.js' */

/** @typedef {{ from: number, to: number, step: number, held: boolean }} Window The time that a card shows. `held` if it does not follow the clock. */

/** The pause after a question to the history: one that the user has caused, one that gaps have, and one that failed. */
const REST_MS = { user: 100, gaps: 2000, failure: 3000 };
/** How long the first question waits for the subscription. */
const SUBSCRIBE_MS = 1500;
/** The page and the history may date one loss this far apart. */
const GAP_SLACK_MS = 1000;

/** What one card is about: a terminal or one of its keys, live and in the history. */
export class Subject {
  /** @type {(Past & { era: number, revisions: number, asked: number | 'now' }) | undefined} `era` is the source's when it was asked for, or 0 if that was not live. */
  past;
  /** Why the history has nothing for this card. */
  pastProblem = '';
  /** @type {{ recording: Recording, tiles: Tiles, era: number, at: number } | undefined} A copy of the live part, while the view is held. */
  held;
  /** @type {Tiles | undefined} The tiles as they were at the time that is held, according to the history. */
  pastTiles;

  /** Whether the history has yet to give its first answer. */
  loading = false;
  /** Whether it has ever had a line. Then its chart stays, also when it is dragged to a time that has none. */
  charted = false;

  #openedAt = performance.now();
  #closing = new AbortController();
  #asking = false;
  #answeredAt = -Infinity;
  /** @type {WeakSet<Gap>} The page's gaps that have been looked up in the history. */
  #checked = new WeakSet();

  /**
   * @param {Source} source
   * @param {Series | undefined} series
   */
  constructor(source, series) {
    this.source = source;
    this.series = series;
    this.live = source.record(series);
  }

  /** What the host says of the keys, if this is the whole output of an alarm. */
  get verdicts() {
    return this.series ? undefined : this.source.verdicts;
  }

  close() {
    this.#closing.abort();
    this.source.stopRecording(this.live);
  }

  /**
   * Gets ready to show a window. What the history must supply for it comes later.
   * @param {Window} window
   * @param {number} now
   * @param {Endpoint | undefined} history
   */
  prepare(window, now, history) {
    if (!window.held) {
      this.held = undefined;
    } else if (!this.held || this.held.at < Math.min(window.to, now - REST_MS.user)) {
      const tiles = this.series ? new Tiles() : this.source.tiles.copy();
      this.held = { recording: this.live.copy(), tiles, era: this.source.era, at: now };
    }
    this.verdicts?.want();
    const recorded = history !== undefined && this.source.dir === 'out';
    this.loading = recorded && !this.past && !this.pastProblem;
    // Only an answer that is asked for after the subscription has begun joins it without a hole.
    const subscribing = this.loading && this.source.status === 'connecting' && performance.now() - this.#openedAt < SUBSCRIBE_MS;
    if (!recorded || subscribing || this.#asking) return;
    const rest = this.pastProblem ? REST_MS.failure : this.#restBefore(window);
    if (performance.now() - this.#answeredAt >= rest) void this.#ask(window, history);
  }

  /**
   * Returns how long after the last answer the history should be asked again: Infinity while that answer serves.
   * @param {Window} window
   */
  #restBefore({ from, to, step, held }) {
    const { past, source } = this;
    if (!past) return 0;
    const moved = past.asked !== (held ? to : 'now');
    const coarse = past.step !== 0 && past.step !== step && from < past.seam;
    if (moved || coarse || from < past.from) return REST_MS.user;
    if (past.revisions !== source.revisions) return REST_MS.gaps;
    if (held) return past.seam < to ? REST_MS.gaps : Infinity;
    if (past.era === 0 && source.status === 'live') return 0;
    const joined = past.era === source.era && this.live.seriesTrimmedTo < Math.max(from, past.seam);
    return joined && source.status === 'live' ? Infinity : REST_MS.gaps;
  }

  /**
   * @param {Window} window
   * @param {Endpoint} history
   */
  async #ask({ from, to, step, held }, history) {
    const { source, series } = this;
    const { revisions } = source;
    const gaps = source.gaps.filter((gap) => !this.#checked.has(gap));
    const era = source.status === 'live' ? source.era : 0;
    const asked = held ? to : 'now';
    // Half a window more, so that a drag finds something there.
    const earlier = Math.max(0, Math.floor((from - (to - from) / 2) / step) * step);
    this.#asking = true;
    try {
      const past = await readPast(history, { path: source.path, series, from: earlier, to: asked, step }, this.#closing.signal);
      await this.#fill(gaps.filter((gap) => gap.to <= past.seam), past.seam, history);
      this.past = { ...past, era, revisions, asked };
      this.pastProblem = '';
      if (!series) this.#takeTiles(past, held, era);
    } catch (error) {
      this.pastProblem = messageOf(error);
      if (error instanceof SighostError && !error.passing) this.past = undefined;
    }
    this.#asking = false;
    this.#answeredAt = performance.now();
  }

  /**
   * Marks the gaps in which the history has missed nothing.
   * @param {Gap[]} gaps
   * @param {number} to
   * @param {Endpoint} history
   */
  async #fill(gaps, to, history) {
    if (gaps.length === 0) return;
    const missed = await readGaps(history, { path: this.source.path, from: gaps[0].from - GAP_SLACK_MS, to }, this.#closing.signal);
    for (const gap of gaps) {
      gap.filled = !missed.some((other) => other.from <= gap.to + GAP_SLACK_MS && other.to >= gap.from - GAP_SLACK_MS);
      this.#checked.add(gap);
    }
  }

  /**
   * @param {Past} past
   * @param {boolean} held
   * @param {number} era
   */
  #takeTiles({ newest, seam }, held, era) {
    const tiles = held ? new Tiles() : this.source.tiles;
    this.pastTiles = held ? tiles : undefined;
    if (!held && this.source.verdicts) return; // The history also has keys that are no longer watched.
    for (const { key, signal, value } of newest) {
      const known = tiles.get(key);
      const overtaken = known && (known.t >= seam || known.t > signal.t);
      if (!overtaken) tiles.set(key, signal, value, era);
    }
  }
}
