// All subscriptions and all that they bring live here. The page only asks for pictures, one set at a time,
// so a page that is slow or hidden delays no fetch and loses no signal.

import { findAmong } from '../common/format.js';
import { splitTerminal } from '../common/terminals.js';
import { Client, Endpoint } from '../sdk.js';
import { gridOf } from './columns.js';
import { linesOf, lossesOf, pictureOf } from './picture.js';
import { Source } from './source.js';
import { Subject } from './subject.js';
import { Verdicts } from './verdicts.js';

/** @import { Standing } from '../shell/host.js' */
/** @import { Picture, Request, Span } from './picture.js' */
/** @import { Series } from './source.js' */

/**
 * @typedef {object} Setup
 * @property {string} url
 * @property {string} [token]
 * @property {'feed' | 'poll'} [transport] Absent if the host has neither.
 * @property {boolean} history Whether the host has that module.
 * @property {number} clockOffset What to add to this clock to get the host's.
 * @property {Record<string, Standing>} terminals What the host last said of them.
 * @property {{ id: string, terminal: string, series?: Series }[]} cards
 */

/**
 * @typedef {object} Totals Of all terminals together.
 * @property {number} received
 * @property {import('../common/format.js').Losses} losses
 * @property {{ waiting: number, capacity: number, fill: number, slow: boolean }} [backlog] Of the long poll that is furthest behind.
 */

const HEARTBEAT_MS = 1000;
const MAX_FOUND_KEYS = 20;

/** @type {Map<string, Source>} By terminal. */
const sources = new Map();
/** @type {Map<string, Subject>} By card. */
const subjects = new Map();
const clock = { offset: 0, now: () => Math.round(Date.now() + clock.offset) };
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
  const endpoint = new Endpoint(setup.url, options);
  history = setup.history ? endpoint : undefined;
  dropOthers(subjects, setup.cards.map(({ id }) => id));
  dropOthers(sources, setup.cards.map(({ terminal }) => terminal));
  if (setup.transport !== transport) {
    transport = setup.transport;
    client?.close();
    client = transport && new Client(setup.url, { ...options, transport, heartbeat: HEARTBEAT_MS });
    sources.forEach(connect);
  }
  for (const { id, terminal, series } of setup.cards) {
    if (!subjects.has(id)) subjects.set(id, new Subject(sourceOf(terminal), series));
  }
  for (const [terminal, source] of sources) {
    if (!Object.hasOwn(setup.terminals, terminal)) continue;
    const { problem, alarm } = setup.terminals[terminal];
    source.confirm(!problem);
    if (alarm) source.verdicts ??= new Verdicts(source, endpoint);
    if (alarm || problem) continue;
    source.verdicts?.close();
    source.verdicts = undefined;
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
  const totals = { received: 0, losses: lossesOf([...sources.values()].flatMap(({ gaps }) => gaps.filter(({ filled }) => !filled))) };
  for (const { received, subscription, capacity } of sources.values()) {
    totals.received += received;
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

/**
 * Finds keys among those that the watched terminals have had.
 * @param {string} text
 * @returns {import('../cards/finder.js').Match[]}
 */
function findKeys(text) {
  const found = [...sources].flatMap(([terminal, { tiles }]) => tiles.list(text).map(({ key }) => ({ terminal, key })));
  const best = findAmong(found, text, ({ key }) => [key]).slice(0, MAX_FOUND_KEYS);
  return best.map((match) => (match.key === text ? { ...match, exact: true } : match));
}

/** What the page may ask. Each message is answered, in order. */
export const operations = { setUp, draw, save, findKeys };

addEventListener('message', (/** @type {MessageEvent<{ name: keyof typeof operations, argument: any }>} */ { data }) => {
  postMessage(operations[data.name](data.argument));
});
