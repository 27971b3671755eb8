import { ACTION_TIMEOUT_MS, askToAct, choiceOf, labelled } from '../common/ask.js';
import { h } from '../common/dom.js';
import { formatCount, formatTime, plural } from '../common/format.js';
import { describePlace, keyTextOf } from './entry.js';

/** @import { Alarm, Shelf } from '../js/src/alarms.js' */
/** @import { Host } from '../shell/host.js' */
/** @import { Notices } from '../shell/notices.js' */
/** @import { Place } from './entry.js' */
/** @import { AlarmList } from './list.js' */

const DURATIONS = { '15m': '15 minutes', '1h': '1 hour', '2h': '2 hours', '4h': '4 hours', '8h': '8 hours', '24h': '1 day', '72h': '3 days', '168h': '1 week' };
const NAMED_ALARMS = 5;

/** What an operator does about alarms. Each names what it is about to change, as that stood when it was pressed. */
export class Actions {
  #host;
  #list;
  #notices;
  #onDone;

  /**
   * @param {Host} host
   * @param {AlarmList} list
   * @param {Notices} notices
   * @param {() => Promise<unknown>} onDone Reads afresh what is shown.
   */
  constructor(host, list, notices, onDone) {
    this.#host = host;
    this.#list = list;
    this.#notices = notices;
    this.#onDone = onDone;
  }

  get offered() {
    return this.#host.operator && !this.#host.standby;
  }

  /** @param {Alarm[]} alarms */
  acknowledge(alarms) {
    const rest = alarms.length - NAMED_ALARMS;
    const named = h('ul', { class: 'named' },
      ...alarms.slice(0, NAMED_ALARMS).map((alarm) => h('li', {}, h('strong', {}, alarm.message), h('span', {}, describePlace(alarm)))),
      rest > 0 && h('li', {}, `and ${formatCount(rest)} more`));
    this.#askToAcknowledge(alarms.length === 1 ? 'Acknowledge' : `Acknowledge ${plural(alarms.length, 'alarm')}`, named, { ids: alarms.map(({ id }) => id) });
  }

  /**
   * @param {Record<string, string>} filter
   * @param {number} through The newest id that was on the list.
   */
  acknowledgeAll(filter, through) {
    const which = Object.keys(filter).length > 0 ? `that fits the filter (${Object.values(filter).join(', ')})` : 'on the list';
    const text = h('p', { class: 'named' }, `This covers every alarm ${which}, also further down, but none that rises from now on.`);
    this.#askToAcknowledge('Acknowledge all', text, { filter, through });
  }

  /** @param {Alarm} alarm */
  shelve(alarm) {
    const { service, instance, key } = alarm;
    /** @type {Place[]} */
    const places = [...(key === undefined ? [] : [{ service, instance, key }, { service, key }]), { service, instance }, { service }];
    const scope = choiceOf('shelf-scope', Object.fromEntries(places.map((place, i) => [i, describeCover(place)])));
    this.#askToShelve([labelled('Mute', scope)], () => places[Number(scope.value)]);
  }

  /** Asks for a shelf that need not cover anything yet, as before maintenance. */
  shelveAhead() {
    const names = (this.#host.survey?.services ?? []).map(({ name }) => name);
    const service = choiceOf('shelf-service', Object.fromEntries(names.map((name) => [name, name])));
    const [instance, key] = ['instance', 'key'].map((name) => h('input', { id: `shelf-${name}`, placeholder: 'All', autocomplete: 'off', autocapitalize: 'off' }));
    const from = h('input', { id: 'shelf-from', type: 'datetime-local' });
    const fields = [labelled('Service', service), labelled('Instance', instance), labelled('Key', key), labelled('From, if not now', from)];
    this.#askToShelve(fields, () => ({
      service: service.value,
      instance: instance.value.trim() || undefined,
      key: key.value.trim() || undefined,
      from: from.value ? new Date(from.value).getTime() : undefined,
    }));
  }

  /** @param {Alarm} alarm */
  unshelveAlarm(alarm) {
    /** @param {Shelf} shelf */
    const covers = (shelf) => shelf.service === alarm.service && (shelf.instance ?? alarm.instance) === alarm.instance &&
      (shelf.key === undefined || keyTextOf(shelf) === keyTextOf(alarm));
    this.unshelve((this.#list.answer?.shelves ?? []).filter((shelf) => shelf.active && covers(shelf)));
  }

  /** @param {Shelf[]} shelves */
  unshelve(shelves) {
    const left = [...shelves];
    const named = h('ul', { class: 'named' }, ...shelves.map((shelf) => h('li', {}, h('strong', {}, describeCover(shelf)), h('span', {}, describeShelf(shelf)))));
    askToAct('Unshelve', 'Unshelve', [named, h('p', { class: 'hint' }, 'What is still raised will be announced.')], async () => {
      if (left.length === 0) throw new Error('its shelf has ended already');
      for (; left.length > 0; left.shift()) await this.#host.call(`/alarms/shelves/${left[0].id}`, { method: 'DELETE', timeout: ACTION_TIMEOUT_MS });
      this.#notices.success('Unshelved.');
      void this.#onDone();
    });
  }

  /**
   * @param {string} title
   * @param {HTMLElement} subject
   * @param {object} which
   */
  #askToAcknowledge(title, subject, which) {
    const note = noteField();
    askToAct(title, 'Acknowledge', [subject, labelled('Note', note)], async () => {
      const { acknowledged, superseded } = await this.#post('/alarms/acknowledge', { ...which, note: note.value.trim() || undefined });
      void this.#onDone();
      if (superseded.length === 0) return this.#notices.success(`${plural(acknowledged.length, 'alarm')} acknowledged.`);
      const missed = `${plural(superseded.length, 'alarm')} had left the list or risen again meanwhile. A new rise is not acknowledged.`;
      this.#notices.failure(`${formatCount(acknowledged.length)} acknowledged. ${missed}`, () => true);
    });
  }

  /**
   * @param {HTMLElement[]} fields
   * @param {() => Place & { from?: number }} cover
   */
  #askToShelve(fields, cover) {
    const duration = choiceOf('shelf-for', DURATIONS);
    const note = noteField();
    duration.value = '1h';
    const effect = h('p', { class: 'hint' }, 'It stays on the list, and nobody is told of it until the time is up.');
    askToAct('Shelve', 'Shelve', [...fields, labelled('For', duration), labelled('Note', note), effect], async () => {
      const { until } = await this.#post('/alarms/shelves', { ...cover(), for: duration.value, note: note.value.trim() || undefined });
      this.#notices.success(`Shelved until ${formatTime(until)}.`);
      void this.#onDone();
    });
  }

  /**
   * @param {string} path
   * @param {object} body
   */
  #post(path, body) {
    return this.#host.call(path, { method: 'POST', body: JSON.stringify(body), timeout: ACTION_TIMEOUT_MS });
  }
}

const noteField = () => h('input', { id: 'note', class: 'prose', placeholder: 'Optional', maxlength: '1000', autocomplete: 'off', autofocus: true });

/** @param {Place} place */
export function describeCover(place) {
  if (place.instance) return place.key === undefined ? `All of ${describePlace(place)}` : describePlace(place);
  return place.key === undefined ? `Every alarm of ${place.service}` : `${keyTextOf(place)} in every alarm of ${place.service}`;
}

/** @param {Shelf} shelf */
export function describeShelf({ active, from, until, by, note }) {
  const time = active ? `Until ${formatTime(until)}` : `From ${formatTime(from)} until ${formatTime(until)}`;
  return `${time}${by ? `, by ${by}` : ''}${note ? `: ${note}` : ''}`;
}
