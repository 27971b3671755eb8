// How things stand, in a line: for the first screen, the tab's title, the sidebar and a wall.

import { h, show } from '../common/dom.js';
import { formatCount, plural } from '../common/format.js';

/** @import { AlarmList as Answer } from '../js/src/alarms.js' */
/** @import { Host } from '../shell/host.js' */
/** @import { AlarmList } from './list.js' */

/**
 * @typedef {object} Verdict
 * @property {'unknown' | 'alarm' | 'attention' | 'quiet' | 'well'} tone `quiet`: no alarm is raised, but not all is being watched.
 * @property {string} headline
 * @property {string[]} details
 * @property {string} brief For the tab's title.
 * @property {string} badge For the sidebar.
 */

/** @typedef {Answer['counts'][number]} Count */

const NAMED_SERVICES = 3;

/**
 * @param {Count[]} counts
 * @param {(count: Count) => unknown} test
 */
export const countOf = (counts, test) => counts.reduce((sum, each) => sum + (test(each) ? each.count : 0), 0);

/** @param {Count} count */
export const isActive = ({ state, shelved }) => state !== 'cleared' && !shelved;

/**
 * @param {AlarmList} list
 * @param {Host} host
 * @returns {Verdict}
 */
export function verdictOf(list, host) {
  const { answer, known, doubt } = list;
  if (!answer || !known) {
    const headline = doubt ? 'It is not known whether anything is wrong' : 'Asking the host';
    return { tone: 'unknown', headline, details: doubt ? [doubt] : [], brief: 'Unknown', badge: '?' };
  }
  const { counts, problems, watching } = answer;
  const active = countOf(counts, isActive);
  const unseen = countOf(counts, (count) => isActive(count) && count.state === 'raised');
  const critical = countOf(counts, (count) => isActive(count) && count.severity === 'critical');
  const cleared = countOf(counts, ({ state, shelved }) => state === 'cleared' && !shelved);
  const shelved = countOf(counts, (count) => count.shelved);
  const services = host.standby ? [] : (host.survey?.services ?? []); // A standby runs none.
  const stopped = services.filter(({ state }) => state === 'stopped').map(({ name }) => name);
  const exceptions = present([shelved && `${formatCount(shelved)} shelved`, stopped.length && describeStopped(stopped)]);

  const wrong = present([active && plural(active, 'alarm'), problems.length && plural(problems.length, 'problem')]).join(', ');
  if (wrong || cleared) {
    const past = cleared && `${plural(cleared, 'past alarm')} to acknowledge`;
    const headline = wrong || String(past);
    const states = present([critical && `${formatCount(critical)} critical`, active && (unseen ? `${formatCount(unseen)} not acknowledged` : 'all acknowledged'), wrong && past]);
    const tone = unseen || problems.length ? 'alarm' : 'attention';
    return { tone, headline, details: [...states, ...exceptions], brief: `⚠ ${headline}`, badge: formatCount(active + problems.length + cleared) };
  }

  if (host.standby) return { tone: 'quiet', headline: "No alarm is raised in this standby's copy", details: exceptions, brief: 'Standby', badge: '' };
  const details = [...exceptions, `Watching ${plural(watching.keys, 'key')} with ${plural(watching.alarms, 'rule')}`];
  // The list of services says which are stopped, and without it nobody can say that all is well.
  if (!host.managed) return { tone: 'quiet', headline: 'No alarm is raised', details, brief: 'No alarm', badge: '' };
  if (shelved) return { tone: 'quiet', headline: 'No alarm is raised but those on a shelf', details, brief: `${formatCount(shelved)} shelved`, badge: '' };
  if (watching.keys === 0) {
    const cause = watching.alarms ? 'No reading has reached an alarm yet' : 'No service that runs has an alarm or a watchdog';
    return { tone: 'quiet', headline: 'Nothing is being watched', details: [cause, ...exceptions], brief: 'Nothing watched', badge: '' };
  }
  if (stopped.length) return { tone: 'quiet', headline: 'No alarm is raised, but not all is running', details, brief: `${formatCount(stopped.length)} stopped`, badge: '' };
  return { tone: 'well', headline: 'Nothing is wrong', details, brief: 'Nothing wrong', badge: '' };
}

/** @param {(string | 0)[]} texts */
const present = (texts) => /** @type {string[]} */ (texts.filter(Boolean));

/** @param {string[]} names */
const describeStopped = (names) => (names.length > NAMED_SERVICES ? `${plural(names.length, 'service')} stopped` : `Stopped: ${names.join(', ')}`);

/** @type {Record<Verdict['tone'], string>} */
const MARKS = { unknown: '?', alarm: '!', attention: '!', quiet: '–', well: '✓' };

/**
 * @param {HTMLElement} element
 * @param {Verdict} verdict
 */
export function showVerdict(element, { tone, headline, details }) {
  element.dataset.tone = tone;
  show(element, [tone, headline, details], () => [
    h('span', { class: 'mark', 'aria-hidden': 'true' }, MARKS[tone]),
    h('strong', { role: 'status' }, headline),
    h('p', {}, ...details.flatMap((detail, position) => [position > 0 && ' · ', h('span', {}, detail)])),
  ]);
}
