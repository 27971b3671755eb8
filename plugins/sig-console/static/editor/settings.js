import { button, h, openDialog } from '../common/dom.js';
import { Form } from './form.js';

/** @import { Property } from '../shell/host.js' */
/** @import { Editor } from './editor.js' */

/** @type {Property[]} */
const SETTINGS = [
  { name: 'description', type: 'string', required: false, description: 'What the service is for.' },
  { name: 'auto_start', type: 'bool', required: false, default: true, description: 'Whether it starts with the host.' },
  { name: 'keep_state', type: 'bool', required: false, default: true, description: 'Whether its alarms, totals and backlogs outlast a stop or a restart.' },
  { name: 'params', type: 'map', required: false, description: 'Its own parameters, which win over the project\'s.' },
];

/**
 * Shows the fields of what a service has beside its instances. They change the draft, like any other.
 * @param {Editor} editor
 * @param {() => void} deleteService
 * @returns {() => void} Updates them, while they are shown.
 */
export function openSettings(editor, deleteService) {
  const { host, draft, name } = editor;
  const inherited = (/** @type {Property} */ setting) => (setting.type === 'bool' ? { ...setting, default: 'As in the blueprint' } : setting);
  const form = new Form({ host, draft, service: name }, draft.doc.blueprint ? SETTINGS.map(inherited) : SETTINGS);
  const update = () => form.update(editor.generalProblems);
  update();
  const remove = draft.etag && button('Delete service…', () => {
    dialog.close();
    deleteService();
  }, { class: 'danger apart' });
  const dialog = openDialog(`Settings of ${name}`, form.element, h('footer', {}, remove, button('Done', () => dialog.close(), { class: 'primary' })));
  dialog.querySelector('textarea')?.focus();
  return () => dialog.open && update();
}
