import { h } from '../common/dom.js';
import { compareNames, formatCount, formatSpan, localStyle, plural } from '../common/format.js';
import { view } from '../common/view.js';
import { describePlace } from './entry.js';
import { placeOfView } from './journal.js';
import { tableOf } from './record.js';

/** @import { ReportRow } from '../js/src/alarms.js' */

const MONTHS = 14;
const ON_SCREEN = 500;
const TITLES = ['Alarm', 'Rises', 'Time raised', 'Longest', 'Mean time to acknowledge', 'Acknowledged by', 'Not watched'];
const monthNames = new Intl.DateTimeFormat('en', { month: 'long', year: 'numeric' });

/** @param {number} back So many months before this one. */
function monthOf(back) {
  const now = new Date();
  const first = new Date(now.getFullYear(), now.getMonth() - back);
  return { value: `${first.getFullYear()}-${String(first.getMonth() + 1).padStart(2, '0')}`, name: monthNames.format(first) };
}

const months = Array.from({ length: MONTHS }, (_, back) => monthOf(back));

/** @type {import('./record.js').Kind} */
export const report = {
  name: 'report',
  filters: { month: ['Month', Object.fromEntries(months.map(({ value, name }, back) => (back ? [value, name] : ['', 'This month'])))] },
  query: () => ({ ...placeOfView(), month: view.only.month ?? monthOf(0).value, tz: localStyle().tz }),
  async read(host, query, signal) {
    const answer = await host.manage.call(`/alarms/report?${new URLSearchParams(query)}`, { signal });
    /** @type {ReportRow[]} */
    const rows = answer.rows.toSorted(worstFirst);
    const risen = rows.filter(({ rises }) => rises > 0).length;
    const rises = rows.reduce((sum, row) => sum + row.rises, 0);
    const unwatched = rows.filter((row) => row.unwatched_ms > 0).length;
    const summary = `${formatCount(risen)} of ${plural(rows.length, 'key')} rose, ${plural(rises, 'time')} in all. ${unwatched ? formatCount(unwatched) : 'None'} went unwatched for a time.`;
    /** @param {boolean} whole */
    function content(whole) {
      if (rows.length === 0) return [h('p', { class: 'empty' }, 'The journal knows of no alarm that was watching in this month.')];
      const shown = whole ? rows : rows.slice(0, ON_SCREEN);
      const partial = shown.length < rows.length && h('p', { class: 'notice' }, `These are the worst ${formatCount(shown.length)} rows. The print and the CSV have all.`);
      return [h('p', { class: 'sum' }, summary), partial, tableOf(TITLES, shown.map(cellsOf))];
    }
    return { title: `Alarm report for ${monthNames.format(answer.from)}`, from: answer.from, completeFrom: answer.complete_from, content };
  },
};

/** @type {(a: ReportRow, b: ReportRow) => number} */
const worstFirst = (a, b) => b.raised_ms - a.raised_ms || b.rises - a.rises || b.unwatched_ms - a.unwatched_ms || compareNames(describePlace(a), describePlace(b));

/** @param {number | undefined} ms */
function formatDuration(ms) {
  if (!ms) return '';
  return ms < 1000 ? 'under 1 s' : formatSpan(ms / 1000);
}

/** @param {ReportRow} row */
const cellsOf = (row) => [
  describePlace(row),
  formatCount(row.rises),
  formatDuration(row.raised_ms),
  formatDuration(row.longest_ms),
  formatDuration(row.mean_acknowledge_ms),
  row.acknowledged_by.join(', '),
  formatDuration(row.unwatched_ms),
];
