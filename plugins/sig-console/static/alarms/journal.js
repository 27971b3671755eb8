import { h } from '../common/dom.js';
import { formatCount, formatTime, plural } from '../common/format.js';
import { view } from '../common/view.js';
import { SighostError } from '../sdk.js';
import { describePlace, SEVERITIES } from './entry.js';
import { filterOfView } from './list.js';
import { formatMoment, tableOf } from './record.js';

/** @import { JournalEvent } from '../js/src/alarms.js' */
/** @import { Host } from '../shell/host.js' */

/** @typedef {JournalEvent & { at?: number, until?: number, count?: number, uncertain?: boolean }} Line */

const MAX_EVENTS = 5000;
const ON_SCREEN = 500;
/** @type {Record<string, string>} */
const EVENTS = {
  raised: 'Raised',
  cleared: 'Cleared',
  acknowledged: 'Acknowledged',
  shelved: 'Shelved',
  unshelved: 'Unshelved',
  notified: 'Notified',
  forgotten: 'No longer watched',
  undecided: 'Undecided in an outage',
  lost: 'Events lost',
};

/** @type {import('./record.js').Kind} */
export const journal = {
  name: 'journal',
  filters: { days: ['Span', { '': 'Last 7 days', 1: 'Last 24 hours', 31: 'Last 31 days', 400: 'Last 400 days' }] },
  query: () => ({ ...placeOfView(), from: `-${view.only.days ?? 7}d` }),
  async read(host, query, signal) {
    const { events, from, completeFrom } = await readJournal(host, { ...query, limit: String(MAX_EVENTS) }, signal);
    /** @param {boolean} whole */
    function content(whole) {
      const shown = whole ? events : events.slice(-ON_SCREEN);
      const partial = shown.length < events.length || events.length === MAX_EVENTS;
      return [partial && h('p', { class: 'notice' }, `These are the newest ${formatCount(shown.length)} events. The CSV has all.`), eventTable(shown, true)];
    }
    return { title: `Alarm journal from ${formatMoment(from)}`, from, completeFrom, content };
  },
};

export function placeOfView() {
  return Object.fromEntries(Object.entries(filterOfView()).filter(([name]) => ['service', 'instance', 'key'].includes(name)));
}

/**
 * @param {Host} host
 * @param {Record<string, string>} query
 * @param {AbortSignal} [signal]
 */
export async function readJournal(host, query, signal) {
  const answer = await host.endpoint.request(`/alarms/journal?${new URLSearchParams(query)}`, { signal });
  if (answer.status !== 200) answer.json(); // Throws the refusal.
  const events = answer.text.split('\n').filter(Boolean).map((line) => JSON.parse(line));
  const last = events.at(-1);
  if (last?.error) throw new SighostError(last.error, last.message);
  const header = (/** @type {string} */ name) => Number(answer.headers.get(name));
  return { events: /** @type {Line[]} */ (events), from: header('History-From'), completeFrom: header('History-Complete-From') };
}

/**
 * @param {Line[]} events Oldest first. The table has the newest first.
 * @param {boolean} placed Whether to say where each was.
 */
export function eventTable(events, placed) {
  if (events.length === 0) return h('p', { class: 'empty' }, 'The journal has no event for this.');
  /** @type {<Cell>(cells: Cell[]) => Cell[]} */
  const columns = (cells) => (placed ? cells : cells.toSpliced(2, 1));
  const rows = events.toReversed().map((event) => columns([formatMoment(event.t), EVENTS[event.event] ?? event.event, describePlace(event), event.by ?? '', detailsOf(event)]));
  return tableOf(columns(['Time', 'Event', 'Alarm', 'By', 'Details']), rows);
}

/** @param {Line} event */
function detailsOf({ t, at, severity, message, until, note, count, uncertain }) {
  return [
    severity && SEVERITIES[severity],
    message,
    at && Math.abs(at - t) >= 1000 && `measured at ${formatTime(at)}`,
    uncertain && 'uncertain',
    until && `until ${formatMoment(until)}`,
    count && plural(count, 'event'),
    note,
  ].filter(Boolean).join(' · ');
}
