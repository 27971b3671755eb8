// All subscriptions live here, so that nothing the page does can delay a fetch. The page gets one
// bounded batch at a time, and the next only when it has said that it took the last.

import { messageOf } from './format.js';
import { Queue } from './queue.js';
import { Client } from './sdk.js';
import { splitKey } from './view.js';

/** @import { Subscription } from './js/src/index.js' */
/** @import { Entry } from './queue.js' */

/**
 * @typedef {{ url: string, token?: string, transport: 'feed' | 'poll' }} Route
 * @typedef {{ op: 'route', route?: Route } | { op: 'watch' | 'unwatch', id: number, key: string } | { op: 'taken' }} Command
 * @typedef {{ status: 'connecting' | 'live' | 'failed', problem: string }} Health
 * @typedef {Health & { id: number, entries: Entry[], backlog: number, capacity: number, fill: number, slow: boolean }} Report
 * @typedef {{ key: string, queue: Queue, health: Health, capacity: number, begun: boolean, subscription?: Subscription }} Watch
 */

const BATCH_BYTES = 512 << 10;
/** Signals gather for this many milliseconds. With none, a report still goes out at the slower beat. */
const GATHER = 25;
const HEARTBEAT = 500;
const HISTORY = 10_000;
/** A terminal that was refused may exist after an edit or a restart. */
const RETRY = 5000;

/** @type {Map<number, Watch>} */
const watches = new Map();
/** @type {Client | undefined} */
let client;
let polling = false;
let pageIsBusy = false;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let gathering;

/**
 * @param {Watch} watch
 * @param {number} replay
 */
function subscribe(watch, replay = watch.begun || polling ? 0 : HISTORY) {
  const { path, dir } = splitKey(watch.key);
  const interrupted = watch.begun;
  /** @param {unknown} error */
  const fail = (error) => (watch.health = { status: 'failed', problem: messageOf(error) });
  let announced = false;
  try {
    watch.subscription = client?.subscribe(path, {
      dir,
      replay,
      skip: true,
      onSignal(signal) {
        watch.capacity = signal.capacity;
        watch.queue.addSignal(signal);
        gathering ??= setTimeout(report, GATHER);
      },
      onGap: (gap) => watch.queue.addGap(gap),
      onStatus(status, cause) {
        watch.health = { status: status === 'live' ? status : 'connecting', problem: cause?.message ?? '' };
        if (status !== 'live' || announced) return;
        if (interrupted) watch.queue.addGap({ kind: 'interrupted', count: 0 });
        watch.begun = announced = true;
      },
      onError: (error) => (error.code === 'not_retained' ? subscribe(watch, 0) : fail(error)),
    });
  } catch (error) {
    fail(error);
  }
}

/**
 * @param {number} id
 * @param {Watch} watch
 * @param {Entry[]} entries
 * @returns {Report}
 */
function reportOn(id, { queue, health, capacity, subscription }, entries = []) {
  const queued = { backlog: queue.length, capacity: queue.capacity, fill: queue.fill, slow: false };
  const polled = subscription?.reading();
  if (!polled || queued.fill > polled.fill) return { id, entries, ...health, ...queued };
  return { id, entries, ...health, backlog: Math.max(polled.backlog, polled.behind), capacity, fill: polled.fill, slow: polled.slow };
}

function report() {
  clearTimeout(gathering);
  gathering = undefined;
  if (pageIsBusy || watches.size === 0) return;
  pageIsBusy = true;
  const batch = Queue.takeBatch(Array.from(watches.values(), ({ queue }) => queue), BATCH_BYTES);
  postMessage(Array.from(watches, ([id, watch]) => reportOn(id, watch, batch.get(watch.queue))));
}

/**
 * No message is asked for twice, and the browser's cache would write a file for each.
 * @type {typeof fetch}
 */
const fetchOnce = (url, options) => fetch(url, { ...options, cache: 'no-store' });

/** @param {Route | undefined} route */
function reroute(route) {
  client?.close();
  client = route && new Client(route.url, { ...route, fetch: fetchOnce });
  polling = route?.transport === 'poll';
  for (const watch of watches.values()) {
    watch.health = { status: 'connecting', problem: '' };
    subscribe(watch);
  }
}

addEventListener('message', (/** @type {MessageEvent<Command>} */ { data: command }) => {
  if (command.op === 'route') {
    reroute(command.route);
  } else if (command.op === 'watch') {
    /** @type {Watch} */
    const watch = { key: command.key, queue: new Queue(), health: { status: 'connecting', problem: '' }, capacity: 0, begun: false };
    watches.set(command.id, watch);
    subscribe(watch);
  } else if (command.op === 'unwatch') {
    watches.get(command.id)?.subscription?.close();
    watches.delete(command.id);
  } else {
    pageIsBusy = false;
    if ([...watches.values()].some(({ queue }) => queue.length > 0)) gathering ??= setTimeout(report, GATHER);
  }
});

setInterval(report, HEARTBEAT);
setInterval(() => watches.forEach((watch) => watch.health.status === 'failed' && watch.subscription?.status === 'closed' && subscribe(watch)), RETRY);
