import { messageOf } from '../common/format.js';
import { LEASE_MS } from '../common/inquiry.js';
import { getIn } from '../common/json.js';
import { parse, parseTerminal } from '../sdk.js';
import { isRevision, isSignal, keyOf, keyText, Recording } from './recording.js';
import { Tiles } from './tiles.js';

/** @import { Client, Gap as ClientGap, Signal as ClientSignal, Subscription } from '../sdk.js' */
/** @import { Gap, Signal } from './recording.js' */
/** @import { Verdicts } from './verdicts.js' */

/** @typedef {{ key: string, by: string }} Series The signals whose field `by` holds a key. */

/** @typedef {{ now(): number }} Clock The host's time. */

const REPLAY = 10_000;
/** A terminal that was refused may exist after an edit or a restart. */
const RETRY_MS = 2000;
/** A signal that is this much older than the one before means that the host's clock was set back. */
const CLOCK_STEP_MS = 1000;

/** One terminal's subscription, and all that it has brought. Several cards may show it. */
export class Source {
  /** @type {'connecting' | 'live' | 'failed'} */
  status = 'connecting';
  problem = '';
  received = 0;
  /** Counts the summaries that have replaced an earlier one. */
  revisions = 0;
  /** Rises with each gap: what was learned in an earlier era may have been overtaken unseen. */
  era = 1;
  /** @type {number | undefined} When it was first live. */
  since;
  /** @type {{ kind: string, from: number, to: number } | undefined} The latest time without a subscription. `to` is Infinity while it lasts. */
  outage;
  tiles = new Tiles();
  /** @type {Verdicts | undefined} Of an alarm: what the host says of its keys. */
  verdicts;
  /** @type {Subscription | undefined} */
  subscription;
  /** How many signals the host keeps for a long poll. */
  capacity = 0;

  #all = new Recording();
  /** @type {Map<Recording, (value: unknown) => boolean>} Those of the series that have a card, each with its test. */
  #series = new Map();
  #confirmed = true;
  #clock;
  #lastTime = -Infinity;
  /** @type {Gap | undefined} The newest gap, until a signal follows it. */
  #openGap;
  /** @type {Gap | undefined} The gap that stands for the latest outage. */
  #outageGap;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #retry;

  /**
   * @param {string} path
   * @param {'in' | 'out'} dir
   * @param {Clock} clock
   */
  constructor(path, dir, clock) {
    this.path = path;
    this.dir = dir;
    this.#clock = clock;
  }

  /**
   * Subscribes through another client, or through none.
   * @param {Client | undefined} client
   * @param {boolean} replay Whether to begin with what the host has retained.
   */
  connect(client, replay) {
    this.#unsubscribe();
    this.#goDown('connecting', '', 'unwatched');
    if (client) this.#subscribe(client, replay && this.since === undefined);
  }

  close() {
    this.#unsubscribe();
    this.verdicts?.close();
  }

  /** Whether it is subscribed over a connection that gives no sign of life. */
  get silent() {
    return this.status === 'live' && performance.now() - (this.subscription?.heardAt() ?? -Infinity) > LEASE_MS;
  }

  /** The gaps in what the page has received. */
  get gaps() {
    return this.#all.gaps;
  }

  /** @param {boolean} confirmed Whether the terminal exists, in a service that runs. What comes after it did not may be another's. */
  confirm(confirmed) {
    if (this.#confirmed && !confirmed) this.era++;
    this.#confirmed = confirmed;
  }

  /**
   * Returns the recording of the terminal, or begins that of a series with what the terminal's still holds.
   * @param {Series | undefined} series
   */
  record(series) {
    if (!series) return this.#all;
    const path = series.by.split('.');
    const belongs = (/** @type {unknown} */ value) => keyText(getIn(value, path)) === series.key;
    const recording = new Recording(series.by);
    recording.entriesTrimmedTo = this.#all.entriesTrimmedTo;
    recording.seriesTrimmedTo = this.#all.entriesTrimmedTo;
    for (const entry of this.#all.entries) {
      const value = isSignal(entry) && parse(entry.json);
      if (!isSignal(entry)) recording.addGap(entry);
      else if (belongs(value)) recording.addSignal(entry, value);
    }
    this.#series.set(recording, belongs);
    return recording;
  }

  /** @param {Recording} recording */
  stopRecording(recording) {
    this.#series.delete(recording);
  }

  #unsubscribe() {
    clearTimeout(this.#retry);
    this.subscription?.close();
  }

  /**
   * @param {Client} client
   * @param {boolean} replay
   */
  #subscribe(client, replay) {
    let resumed = false;
    try {
      parseTerminal(this.path); // The feed would take a pattern, and mix its terminals.
      this.subscription = client.subscribe(this.path, {
        dir: this.dir,
        replay: replay ? REPLAY : 0,
        json: true,
        onSignal: (signal) => this.#addSignal(signal),
        onGap: (gap) => this.#reportGap(gap),
        onStatus: (status, cause) => {
          if (status !== 'live') return this.#goDown('connecting', cause?.message ?? '', 'interrupted');
          this.#goLive(resumed);
          resumed = true;
        },
        onError: (error) => {
          if (error.code === 'not_retained' && replay) return this.#subscribe(client, false);
          this.#goDown('failed', messageOf(error), 'interrupted');
          this.#retry = setTimeout(() => this.#subscribe(client, replay && this.since === undefined), RETRY_MS);
        },
      });
    } catch (error) {
      this.#goDown('failed', messageOf(error), 'interrupted');
    }
  }

  /**
   * @param {'connecting' | 'failed'} status
   * @param {string} problem
   * @param {string} kind
   */
  #goDown(status, problem, kind) {
    if (this.status === 'live') {
      // A connection that dies in silence is noticed late. It began after its last sign of life.
      const silence = this.silent ? performance.now() - (this.subscription?.heardAt() ?? 0) : 0;
      const noticed = Math.round(this.#clock.now() - silence);
      this.outage = { kind, from: Math.max(this.#lastTime, noticed), to: Infinity };
      this.#outageGap = undefined;
    }
    this.status = status;
    this.problem = problem;
  }

  /** @param {boolean} resumed Whether the same subscription was live before. Then the client reports what it missed. */
  #goLive(resumed) {
    const now = this.#clock.now();
    this.status = 'live';
    this.problem = '';
    this.since ??= now;
    if (this.outage?.to !== Infinity) return;
    this.outage.to = now;
    if (!resumed) this.#markOutage(this.outage.kind);
  }

  /** @param {ClientGap} gap */
  #reportGap({ kind, count, exact, reason }) {
    if (kind === 'restarted' || kind === 'interrupted') return this.#markOutage(kind);
    const now = this.#clock.now();
    this.#addGap({ kind, count, exact: exact !== false, reason, from: now, to: now });
  }

  /**
   * Gives the latest outage its one mark.
   * @param {string} kind
   */
  #markOutage(kind) {
    if (this.#outageGap && this.#outageGap === this.#openGap) return;
    const now = this.#clock.now();
    const unmarked = this.#outageGap ? undefined : this.outage;
    this.#outageGap = { kind, count: 0, exact: false, from: unmarked?.from ?? now, to: Math.min(unmarked?.to ?? now, now) };
    this.#addGap(this.#outageGap);
  }

  /** @param {Gap} gap */
  #addGap(gap) {
    this.era++;
    this.#openGap = gap;
    for (const recording of this.#recordings()) recording.addGap(gap);
  }

  /** @param {ClientSignal} delivered */
  #addSignal({ t, at, type, value, json = '', capacity }) {
    if (t < this.#lastTime - CLOCK_STEP_MS) {
      this.era++;
      for (const recording of this.#recordings()) recording.clearSeries();
    }
    if (this.#openGap) this.#placeGaps(t);
    this.#lastTime = t;
    this.received++;
    this.capacity = capacity;

    const key = keyOf(value);
    /** @type {Signal} */
    const signal = { t, at, type, json, key };
    if (isRevision(signal, value)) this.revisions++;
    // The numbers of different keys make no line together.
    this.#all.addSignal(signal, key === undefined ? value : undefined);
    for (const [recording, belongs] of this.#series) if (belongs(value)) recording.addSignal(signal, value);
    if (key === undefined) return;
    this.tiles.set(key, signal, value, this.era);
    this.verdicts?.overtake(key);
  }

  /**
   * Gaps are dated when they are reported. If the next signal is older than that, they lie before it.
   * @param {number} t
   */
  #placeGaps(t) {
    this.#openGap = undefined;
    const { gaps } = this.#all;
    for (let i = gaps.length - 1; i >= 0 && gaps[i].to >= t; i--) {
      gaps[i].to = t;
      if (gaps[i].from >= t) gaps[i].from = Number.isFinite(this.#lastTime) ? Math.min(this.#lastTime, t - 1) : t - 1;
    }
  }

  #recordings() {
    return [this.#all, ...this.#series.keys()];
  }
}
