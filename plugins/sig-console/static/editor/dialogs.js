import { button, closing, enable, h, openDialog, setText } from '../common/dom.js';
import { messageOf } from '../common/format.js';
import { servicePath } from '../shell/host.js';
import { flawOfName } from './document.js';

/** @import { Host, Service } from '../shell/host.js' */
/** @import { Draft } from './draft.js' */

/**
 * @param {string} title
 * @param {string} verb
 * @param {string[]} taken
 * @returns {Promise<string>} Empty if the user gave up.
 */
export function askForName(title, verb, taken) {
  const input = h('input', { id: 'new-name', autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', autofocus: true, 'aria-describedby': 'new-name-error' });
  const error = h('p', { id: 'new-name-error', class: 'error', role: 'alert' });
  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    const name = input.value.trim();
    const flaw = flawOfName(name, taken);
    setText(error, flaw);
    if (!flaw) dialog.close(name);
  }
  const dialog = openDialog(title,
    h('form', { submit }, h('div', { class: 'field' }, h('label', { for: input.id }, 'Name'), input, error), h('footer', {}, h('button', { class: 'primary' }, verb))));
  return closing(dialog);
}

/**
 * Makes a button that does one thing at a time, and shows why that failed.
 * @param {string} label
 * @param {string} style
 * @param {HTMLElement} status
 * @param {() => Promise<unknown>} act
 */
export function actionButton(label, style, status, act) {
  const element = button(label, async () => {
    const siblings = [...(element.parentElement?.querySelectorAll('[data-action]') ?? [])];
    for (const each of siblings) enable(each, false);
    setText(status, '');
    await act().catch((error) => setText(status, messageOf(error)));
    for (const each of siblings) enable(each, true);
  }, { class: style, 'data-action': true, 'data-key': label });
  return element;
}

/**
 * Asks before something that is easily regretted.
 * @param {string} title
 * @param {string} verb
 * @param {string[]} warnings
 * @param {() => Promise<unknown>} [act] If it fails, the dialog says why and stays.
 * @returns {Promise<boolean>} Whether the user went on.
 */
export async function confirm(title, verb, warnings, act = async () => {}) {
  const status = h('p', { class: 'error', role: 'alert' });
  const proceed = actionButton(verb, 'danger', status, () => act().then(() => dialog.close('done')));
  const dialog = openDialog(title,
    h('ul', { class: 'warnings' }, ...warnings.map((text) => h('li', {}, text))),
    status,
    h('footer', {}, button('Cancel', () => dialog.close(), { autofocus: true }), proceed));
  return (await closing(dialog)) === 'done';
}

/**
 * Says what is at stake when a running service is stopped, restarted or deleted.
 * @param {Service | undefined} service
 * @param {'stop' | 'restart' | 'delete'} action
 */
export function stakesOf(service, action) {
  if (service?.state !== 'running') return [];
  const alarms = service.instances.filter(({ alarm }) => alarm).map(({ name }) => name);
  const stakes = [
    alarms.length > 0 && action !== 'restart' && `${alarms.length > 1 ? 'These alarms stop' : 'This alarm stops'} watching: ${alarms.join(', ')}.`,
    !service.keep_state && 'It has no keep_state, so all that it remembers is dropped: raised alarms, totals and backlogs.',
  ];
  return stakes.filter((stake) => typeof stake === 'string');
}

/**
 * @param {Host} host
 * @param {string} service
 * @param {Draft} draft
 * @returns {Promise<boolean>} Whether it was deleted.
 */
export function confirmDelete(host, service, draft) {
  const warnings = [...stakesOf(host.service, 'delete'), 'It stops, and its file is removed. This cannot be undone.'];
  return confirm(`Delete ${service}?`, 'Delete', warnings, async () => {
    const seen = draft.etag ?? '';
    await draft.refresh();
    if (draft.etag === undefined) return;
    await host.call(servicePath(service), { method: 'DELETE', headers: { 'If-Match': seen } }).catch((error) => {
      throw error.code === 'precondition_failed' ? new Error('It was not deleted: someone else has changed it meanwhile, and the editor now shows how. Press Delete again to delete that version.') : error;
    });
  });
}
