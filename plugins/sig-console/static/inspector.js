import { configurationForm } from './configuration.js';
import { byID, fill, h, iconButton } from './dom.js';
import { messageOf } from './format.js';
import { DEFAULT_TERMINAL } from './sdk.js';

/** @import { Instance, Manage } from './js/src/manage.js' */

const dialog = /** @type {HTMLDialogElement} */ (byID('inspector'));
dialog.addEventListener('keydown', ({ key }) => key === 'Escape' && dialog.close());

/**
 * Opens the panel of one instance: its configuration, and a way to send to each input.
 * @param {Manage} manage
 * @param {string} service
 * @param {Instance} instance
 * @param {boolean} admin
 */
export async function inspect(manage, service, instance, admin) {
  const settings = h('section', {}, h('p', { class: 'hint' }, admin ? 'Loading' : 'Seeing properties and sending values needs the role admin.'));
  fill(dialog, [
    h('header', {},
      h('div', {}, h('h2', { id: 'inspector-title' }, instance.name), h('p', { class: 'hint' }, `${instance.type} in ${service}`)),
      iconButton('close', 'Close', () => dialog.close())),
    admin && instance.inputs.length > 0 &&
      h('section', {}, h('h3', {}, 'Send a value'), ...instance.inputs.map((input) => sendForm(manage, `${service}/${instance.name}`, input))),
    settings,
  ]);
  dialog.close();
  // Where there is room it stands beside the charts, so that the effect of a value can be seen.
  if (matchMedia('(max-width: 1100px)').matches) dialog.showModal();
  else dialog.show();
  if (!admin) return;
  try {
    const [configuration, capsules] = await Promise.all([manage.configuration(instance.configuration), manage.capsules()]);
    const properties = capsules.find(({ name }) => name === configuration.type)?.properties ?? [];
    const form = properties.length ? configurationForm(manage, service, configuration, properties) : h('p', { class: 'hint' }, 'It has no properties.');
    fill(settings, [h('h3', {}, 'Configuration'), form]);
  } catch (error) {
    fill(settings, [h('p', { class: 'error', role: 'alert' }, messageOf(error))]);
  }
}

/**
 * @param {Manage} manage
 * @param {string} path SERVICE/INSTANCE
 * @param {string} input
 */
function sendForm(manage, path, input) {
  const id = `send-${input}`;
  const text = h('input', { id, placeholder: '42, "text" or {"on": true}', 'aria-describedby': `${id}-result`, autocomplete: 'off', spellcheck: 'false', required: true });
  const result = h('p', { id: `${id}-result`, role: 'status' });
  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    const json = text.value;
    try {
      await manage.sendJSON(`${path}/${input}`, json);
      Object.assign(result, { className: 'done', textContent: `Sent ${json}` });
    } catch (error) {
      Object.assign(result, { className: 'error', textContent: messageOf(error) });
    }
  }
  return h('form', { class: 'field', submit },
    h('label', { for: id }, input === DEFAULT_TERMINAL ? 'in' : input, h('span', {}, 'JSON')),
    h('div', { class: 'row' }, text, h('button', {}, 'Send')),
    result);
}
