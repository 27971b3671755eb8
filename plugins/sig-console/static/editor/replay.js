// Runs what was recorded through a draft, and sets its alarms beside those that rose.

import { choiceOf } from '../common/ask.js';
import { button, fill, h } from '../common/dom.js';
import { formatCount, messageOf, plural } from '../common/format.js';
import { Client } from '../sdk.js';

/** @import { Replay, ReplayedAlarm } from '../js/src/replay.js' */
/** @import { Host } from '../shell/host.js' */
/** @import { Doc } from './draft.js' */

const SPANS = { '-1d': 'The last day', '-7d': 'The last 7 days', '-30d': 'The last 30 days' };
const MAX_KEYS = 8;

/**
 * @param {Host} host
 * @param {string} service
 * @param {Doc} doc
 * @param {AbortSignal} gone Ends a replay that is under way.
 */
export function replaySection(host, service, doc, gone) {
  const title = h('h3', {}, 'Would its alarms have been different?');
  if (!host.hasModule('history')) return h('section', {}, title, h('p', { class: 'hint' }, 'With the module history, a draft can be tried on what was recorded.'));
  const span = choiceOf('replay-span', SPANS);
  span.setAttribute('aria-label', 'What to replay');
  const result = h('div', { role: 'status' });
  const section = h('section', { class: 'replay' }, title, h('div', { class: 'row' }, span, button('Replay', run)), result);
  let running = new AbortController();

  async function run() {
    running.abort();
    running = new AbortController();
    const signal = AbortSignal.any([running.signal, gone]);
    const progress = h('progress', { 'aria-label': 'Progress of the replay', value: '0' });
    const onProgress = (/** @type {Replay} */ replay) => (progress.value = replay.progress);
    fill(result, [progress]);
    const client = new Client(host.url, { token: host.token });
    const failed = (/** @type {unknown} */ error) => [h('p', { class: 'error' }, `It could not be replayed: ${messageOf(error)}`)];
    const shown = await client.replay(service, { from: span.value, document: JSON.stringify(doc), onProgress, signal }).then(resultOf, failed);
    if (signal.aborted) return;
    fill(result, shown);
    section.scrollIntoView({ block: 'nearest' });
  }
  return section;
}

/** @param {Replay} replay */
function resultOf({ signals, alarms, notes }) {
  const head = h('tr', {}, ...['Alarm', 'Rose', 'Would rise', 'Keys that differ'].map((text) => h('th', {}, text)));
  return [
    alarms.length > 0 && h('table', {}, head, ...alarms.map(rowOf)),
    h('p', { class: 'hint' }, `Replayed ${plural(signals, 'signal')}. Nothing was sent or kept.`),
    ...notes.map((note) => h('p', { class: 'hint warn' }, note)),
  ];
}

/** @param {ReplayedAlarm} alarm */
function rowOf({ alarm, recorded, replayed, keys, more_keys: unlisted = 0 }) {
  const more = Math.max(0, keys.length - MAX_KEYS) + unlisted;
  const differing = keys.slice(0, MAX_KEYS).map((each) => `${each.key} (${each.recorded} to ${each.replayed})`).join(', ');
  const cells = [alarm.split('/')[1], recorded === undefined ? 'not recorded' : formatCount(recorded), formatCount(replayed), more > 0 ? `${differing} and ${formatCount(more)} more` : differing];
  return h('tr', {}, ...cells.map((text) => h('td', {}, text)));
}
