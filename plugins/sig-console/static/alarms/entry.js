import { button, enable, h, setText } from '../common/dom.js';
import { listFields, readingsIn } from '../common/fields.js';
import { cut, formatSpan, formatTime } from '../common/format.js';
import { toText } from '../common/json.js';
import { freshLink, view } from '../common/view.js';

/** @import { Alarm, AlarmList, Severity } from '../js/src/alarms.js' */
/** @import { Actions } from './actions.js' */

/** @typedef {{ service: string, instance?: string, key?: unknown }} Place An alarm's, or all that a shelf covers. */

const MAX_READING = 200;
/** @type {Record<Severity, string>} */
export const SEVERITIES = { critical: 'Critical', warning: 'Warning', info: 'Info' };

/** @param {Place} place */
export const keyTextOf = ({ key }) => (key === undefined ? undefined : toText(key));

/** @param {Place} place */
export function describePlace(place) {
  const path = place.instance ? `${place.service}/${place.instance}` : place.service;
  return place.key === undefined ? path : `${keyTextOf(place)} in ${path}`;
}

/** @param {Alarm} alarm */
export function labelOf({ severity, state, shelved, forgotten }) {
  return [SEVERITIES[severity], state === 'cleared' && !forgotten && 'over', shelved && 'shelved'].filter(Boolean).join(', ');
}

/** @param {Alarm} alarm */
export const needsAnswer = ({ state }) => state !== 'acknowledged';

/** One alarm: what, where, since when, the present reading, and who has it. Its elements stay, so that an update swallows no tap. */
export class Entry {
  /** @type {Alarm} */
  alarm;
  choice = h('input', { type: 'checkbox' });

  #choose = h('label', { class: 'choose' }, this.choice);
  #severity = h('span', { class: 'severity' });
  #message = h('strong', { class: 'message' });
  #place = h('span', { class: 'place' });
  #since = h('span', { class: 'since' });
  #reading = h('span', { class: 'now' });
  #standing = h('span', { class: 'standing' });
  #link = h('a', {}, this.#severity, this.#message, this.#place, this.#since, this.#reading, this.#standing);
  #acknowledge;
  #shelve;
  #buttons;
  #actions;

  /**
   * @param {Alarm} alarm
   * @param {Actions} actions
   */
  constructor(alarm, actions) {
    this.alarm = alarm;
    this.#actions = actions;
    this.#acknowledge = button('Acknowledge', () => actions.acknowledge([this.alarm]), { class: 'primary' });
    this.#shelve = button('', () => (this.alarm.shelved ? actions.unshelveAlarm(this.alarm) : actions.shelve(this.alarm)));
    this.#buttons = h('span', { class: 'buttons' }, this.#shelve, this.#acknowledge);
    this.element = h('li', { class: 'entry', 'data-id': String(alarm.id) }, this.#choose, this.#link, this.#buttons);
  }

  /**
   * @param {Alarm} alarm
   * @param {number} now
   * @param {boolean} known
   * @param {AlarmList['counts']} counts
   */
  show(alarm, now, known, counts) {
    this.alarm = alarm;
    const { id, severity, message, state, shelved, stale, forgotten } = alarm;
    Object.assign(this.element.dataset, { severity, state: shelved ? 'shelved' : state });
    this.element.classList.toggle('stale', !known);
    if (view.alarm === id || view.wall) this.#link.removeAttribute('href');
    else this.#link.href = freshLink({ alarm: id });
    setText(this.#severity, labelOf(alarm));
    setText(this.#message, message);
    setText(this.#place, describePlace(alarm));
    setText(this.#since, describeTime(alarm, known ? now : undefined));
    const judged = counts.find(({ service, instance }) => service === alarm.service && instance === alarm.instance)?.fields;
    setText(this.#reading, describeReading(alarm, known && !stale && !forgotten, judged));
    setText(this.#standing, describeStanding(alarm));

    const { offered } = this.#actions;
    this.#buttons.hidden = !offered;
    this.#choose.hidden = !offered || view.alarm !== undefined;
    this.choice.disabled = !needsAnswer(alarm);
    this.choice.checked &&= needsAnswer(alarm);
    this.choice.ariaLabel = `Choose ${describePlace(alarm)}`;
    this.#acknowledge.hidden = !needsAnswer(alarm);
    setText(this.#shelve, shelved ? 'Unshelve' : 'Shelve');
    for (const action of [this.#acknowledge, this.#shelve]) enable(action, known);
  }
}

/**
 * @param {Alarm} alarm
 * @param {number | undefined} now
 */
function describeTime({ since, until }, now) {
  const from = Date.parse(since);
  if (until) return `From ${formatTime(from)} to ${formatTime(Date.parse(until))}`;
  return now === undefined ? `Since ${formatTime(from)}` : `Since ${formatTime(from)} (${formatSpan((now - from) / 1000)})`;
}

/**
 * @param {Alarm} alarm
 * @param {boolean} current
 * @param {string[] | undefined} judged
 */
function describeReading(alarm, current, judged) {
  const fields = alarm.value === undefined ? '' : listFields(readingsIn(alarm.value, keyTextOf(alarm), judged));
  return fields && `${current ? 'Latest' : 'Last known'} ${cut(fields, MAX_READING)}`;
}

/** @param {Alarm} alarm */
function describeStanding({ state, acknowledged, stale, uncertain, forgotten }) {
  const note = acknowledged?.note ? `: ${acknowledged.note}` : '';
  return [
    state === 'raised' && 'Not acknowledged',
    state === 'cleared' && (forgotten ? 'No longer watched, and never seen to recover' : 'Not acknowledged'),
    stale && 'Its service is not running on this host',
    uncertain && 'Uncertain: it rests on readings that came late',
    acknowledged && `Acknowledged${acknowledged.by ? ` by ${acknowledged.by}` : ''} at ${formatTime(acknowledged.t)}${note}`,
  ].filter(Boolean).join(' · ');
}
