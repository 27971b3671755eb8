import { button, closing, enable, fill, h, openDialog, setText } from '../common/dom.js';
import { messageOf } from '../common/format.js';
import { servicePath } from '../shell/host.js';
import { flawOfName } from './document.js';

/** @import { Host } from '../shell/host.js' */
/** @import { Notices } from '../shell/notices.js' */

/** @typedef {{ action: string, kind: string, name: string, detail?: string }} Change */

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
 * @param {Host} host
 * @param {string} service
 * @param {string} etag
 * @returns {Promise<boolean>} Whether it was deleted.
 */
export async function confirmDelete(host, service, etag) {
  const status = h('p', { class: 'error', role: 'alert' });
  async function remove() {
    await host.call(servicePath(service), { method: 'DELETE', headers: { 'If-Match': etag } }).catch((error) => {
      throw error.code === 'precondition_failed' ? new Error('Someone else has changed it meanwhile, so it was not deleted. Open the editor again to see how.') : error;
    });
    dialog.close('deleted');
  }
  const dialog = openDialog(`Delete ${service}?`,
    h('p', {}, 'It stops, and its file is removed. This cannot be undone.'),
    status,
    h('footer', {}, button('Cancel', () => dialog.close(), { autofocus: true }), actionButton('Delete', 'danger', status, remove)));
  return (await closing(dialog)) === 'deleted';
}

/**
 * Shows what applying the stored version of a service would change, and then does it. It returns when its dialog closes.
 * @param {Host} host
 * @param {Notices} notices
 * @param {string} service
 */
export async function confirmApply(host, notices, service) {
  const path = `${servicePath(service)}/apply`;
  const body = h('div', { class: 'review' }, h('p', { class: 'hint' }, 'Checking'));
  const status = h('p', { class: 'error', role: 'alert' });
  const footer = h('footer', {}, button('Cancel', () => dialog.close()));
  const dialog = openDialog(`Apply ${service}`, body, status, footer);
  const closed = closing(dialog);
  async function apply() {
    const failure = failureIn(await host.call(path, { method: 'POST' }));
    if (failure) throw new Error(`It is applied, and has failed: ${failure}`);
    dialog.close();
    notices.success(`${service} is applied.`);
    await host.refresh();
  }
  try {
    const { changes } = await host.call(`${path}?dry_run=true`, { method: 'POST' });
    const confirm = actionButton('Apply', 'primary', status, apply);
    fill(body, effectsOf(changes));
    footer.append(confirm);
    confirm.focus();
  } catch (error) {
    fill(body, []);
    setText(status, messageOf(error));
  }
  await closed;
}

/**
 * Says why a service failed, if the answer to a start or an apply says that it did.
 * @param {{ error?: string, changes?: Change[] }} answer
 */
export const failureIn = ({ error, changes }) => error ?? changes?.find(({ action }) => action === 'failed')?.detail;

/**
 * Lists what an apply does to a running service.
 * @param {Change[]} changes
 */
export function effectsOf(changes) {
  return [
    h('h3', {}, 'In the running service'),
    h('ul', { class: 'effects' }, ...changes.map(({ action, kind, name, detail }) => h('li', {}, `${action} ${kind} `, h('strong', {}, name), detail && `: ${detail}`))),
    h('p', { class: 'hint' }, changes.length > 0 ? 'All else runs on untouched, and no signal is lost.' : 'Nothing changes.'),
  ];
}
