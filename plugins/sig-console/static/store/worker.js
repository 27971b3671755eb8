// All subscriptions and all that they bring live here. The page only asks for pictures, one set at a time,
// so a page that is slow or hidden delays no fetch and loses no signal.

import { splitTerminal } from '../common/terminals.js';
import { Client, Endpoint } from '../sdk.js';
import { gridOf } from './columns.js';
import { linesOf, pictureOf } from './picture.js';
import { Source } from './source.js';
import { Subject } from './subject.js';

/** @import { Picture, Request, Span } from './picture.js' */

/**
 * @typedef {object} Setup
 * @property {string} url
 * @property {string} [token]
 * @property {'feed' | 'poll'} [transport] Absent if the host has neither.
 * @property {boolean} history Whether the host has that module.
 * @property {number} clockOffset What to add to this clock to get the host's.
 * @property {number} silentSince The host's time when it last answered the page, if it no longer does. Else Infinity.
 * @property {{ id: string, terminal: string, key?: string }[]} cards
 */

/**
 * @typedef {object} Totals Of all terminals together.
 * @property {number} received
 * @property {import('../common/format.js').Losses} losses
 * @property {number} live
 * @property {number} connecting
 * @property {{ waiting: number, capacity: number, fill: number, slow: boolean }} [backlog] Of the long poll that is furthest behind.
 */

/** @type {Map<string, Source>} By terminal. */
const sources = new Map();
/** @type {Map<string, Subject>} By card. */
const subjects = new Map();
const clock = { offset: 0, silentSince: Infinity, now: () => Math.round(Date.now() + clock.offset) };
/** @type {Setup['transport']} */
let transport;
/** @type {Client | undefined} */
let client;
/** @type {Endpoint | undefined} */
let history;

/**
 * No message is asked for twice, and the browser's cache would write a file for each.
 * @type {typeof fetch}
 */
const fetchOnce = (url, options) => fetch(url, { ...options, cache: 'no-store' });

/** @param {Source} source */
const connect = (source) => source.connect(client, transport === 'feed');

/** @param {Setup} setup */
function setUp(setup) {
  const options = { token: setup.token, fetch: fetchOnce };
  clock.offset = setup.clockOffset;
  clock.silentSince = setup.silentSince;
  history = setup.history ? new Endpoint(setup.url, options) : undefined;
  dropOthers(subjects, setup.cards.map(({ id }) => id));
  dropOthers(sources, setup.cards.map(({ terminal }) => terminal));
  if (setup.transport !== transport) {
    transport = setup.transport;
    client?.close();
    client = transport && new Client(setup.url, { ...options, transport });
    sources.forEach(connect);
  }
  for (const { id, terminal, key } of setup.cards) {
    if (!subjects.has(id)) subjects.set(id, new Subject(sourceOf(terminal), key));
  }
}

/**
 * @param {Map<string, { close(): void }>} open
 * @param {string[]} wanted
 */
function dropOthers(open, wanted) {
  for (const [name, item] of open) {
    if (wanted.includes(name)) continue;
    item.close();
    open.delete(name);
  }
}

/** @param {string} terminal */
function sourceOf(terminal) {
  const known = sources.get(terminal);
  if (known) return known;
  const { path, dir } = splitTerminal(terminal);
  const source = new Source(path, dir, clock);
  sources.set(terminal, source);
  connect(source);
  return source;
}

/**
 * @param {{ span: Span, requests: Request[] }} frame
 * @returns {{ pictures: Picture[], totals: Totals }}
 */
function draw({ span, requests }) {
  const pictures = requests.flatMap((request) => {
    const subject = subjects.get(request.id);
    if (!subject) return [];
    const { step } = gridOf(span.from, span.to, request.pixels);
    subject.prepare({ ...span, step }, clock.now(), history);
    return [pictureOf(subject, request, span)];
  });
  return { pictures, totals: sumUp() };
}

function sumUp() {
  /** @type {Totals} */
  const totals = { received: 0, losses: { count: 0, unknown: 0 }, live: 0, connecting: 0 };
  for (const { received, losses, status, subscription, capacity } of sources.values()) {
    totals.received += received;
    totals.losses.count += losses.count;
    totals.losses.unknown += losses.unknown;
    if (status !== 'failed') totals[status]++;
    const reading = subscription?.reading();
    if (!reading || capacity === 0) continue;
    const slow = reading.slow || Boolean(totals.backlog?.slow);
    const own = { waiting: Math.max(reading.backlog, reading.behind), capacity, fill: reading.fill };
    const worst = totals.backlog && totals.backlog.fill > own.fill ? totals.backlog : own;
    totals.backlog = { ...worst, slow };
  }
  return totals;
}

/** @param {{ id: string, span: Span }} file */
function save({ id, span }) {
  const subject = subjects.get(id);
  return new Blob(subject ? linesOf(subject, span) : [], { type: 'application/x-ndjson' });
}

/** What the page may ask. Each message is answered, in order. */
export const operations = { setUp, draw, save };

addEventListener('message', (/** @type {MessageEvent<{ name: keyof typeof operations, argument: any }>} */ { data }) => {
  postMessage(operations[data.name](data.argument));
});
