// The panel of one instance of a draft: its name, wires and properties.

import { button, h, iconButton, setText, show } from '../common/dom.js';
import { getIn, setIn } from '../common/json.js';
import { labelOf } from '../common/terminals.js';
import { DEFAULT_TERMINAL } from '../sdk.js';
import { flawOfName, namesIn, NEW_INPUT } from './document.js';
import { Form } from './form.js';

/** @import { Section } from '../service/inspector.js' */
/** @import { Editor } from './editor.js' */

/**
 * @param {Editor} editor
 * @param {string} name
 * @returns {Section}
 */
export function instancePanel(editor, name) {
  const { host, draft } = editor;
  const path = ['capsules', name];
  const type = editor.document.typeOf(name);
  const form = new Form({ host, draft, service: editor.name, instance: name, path, inline: true }, type?.properties ?? []);
  const wires = h('div');
  const notePath = [...path, 'description'];
  const note = h('textarea', { id: 'instance-note', rows: '1', class: 'prose' });
  note.addEventListener('input', () => draft.change(setIn(draft.doc, notePath, note.value || undefined), notePath.join('.')));
  const element = h('div', {},
    h('section', {}, type && h('p', { class: 'hint' }, type.description), nameField(editor, name), wires),
    h('section', {}, form.element),
    h('section', {},
      h('div', { class: 'field' }, h('label', { for: note.id }, 'description'), note),
      button(`Delete ${name}`, () => editor.remove(name), { class: 'danger' })));

  return {
    element,
    update({ inputs }) {
      const description = getIn(draft.doc, notePath) ?? '';
      if (note.value !== description) note.value = description;
      form.update(editor.problemsOf(name));
      const { document } = editor;
      const outputs = document.instances().flatMap((instance) => instance.outputs.map((terminal) => ({ instance: instance.name, terminal })));
      const links = document.links().filter(({ to }) => to.instance === name);
      show(wires, [inputs, outputs, links], () => inputs.map((input) => {
        const sources = links.filter(({ to }) => to.terminal === input).map(({ from }) => from);
        return inputField(editor, { instance: name, terminal: input }, sources, outputs);
      }));
    },
  };
}

/**
 * @param {Editor} editor
 * @param {string} name
 */
function nameField(editor, name) {
  const input = h('input', { id: 'instance-name', value: name, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', 'aria-describedby': 'instance-name-error' });
  const error = h('p', { id: 'instance-name-error', class: 'error' });
  const flaw = () => flawOfName(input.value, namesIn(editor.draft.doc).filter((other) => other !== name));
  input.addEventListener('input', () => setText(error, flaw()));
  input.addEventListener('change', () => {
    if (flaw() || input.value === name) return;
    // Renaming builds a new panel, so wait until the focus has arrived where the user sent it, and put it there again.
    setTimeout(() => {
      const focused = document.activeElement?.id;
      editor.rename(name, input.value);
      if (focused) document.getElementById(focused)?.focus();
    });
  });
  return h('div', { class: 'field' }, h('label', { for: input.id }, 'name'), input, error);
}

/** @typedef {{ instance: string, terminal: string }} End */

/** @param {End} end */
const outputName = ({ instance, terminal }) => (terminal === DEFAULT_TERMINAL ? instance : `${instance}/${terminal}`);

/**
 * Lists the wires of one input, and offers the outputs that could feed it.
 * @param {Editor} editor
 * @param {End} to
 * @param {End[]} sources
 * @param {End[]} outputs
 */
function inputField(editor, to, sources, outputs) {
  const { draft } = editor;
  const id = `wire-${to.terminal}`;
  const offered = outputs.filter((output) => !sources.some((source) => outputName(source) === outputName(output)));
  const choice = h('select', { id, 'data-key': id }, h('option', { value: '' }, 'Choose an output'), ...offered.map((end, i) => h('option', { value: String(i) }, outputName(end))));
  const connect = () => choice.value && draft.change(editor.document.connect({ from: offered[Number(choice.value)], to }));
  const label = to.terminal === NEW_INPUT ? 'a new input' : labelOf(to.terminal, 'in');
  const renamable = to.terminal !== NEW_INPUT && editor.document.typeOf(to.instance)?.linked_inputs;
  return h('div', { class: 'field' },
    h('label', { for: id }, `wires to ${label}`),
    renamable && inputNameField(editor, to),
    ...sources.map((from) => h('div', { class: 'source' },
      h('code', {}, outputName(from)),
      iconButton('close', `Remove the wire from ${outputName(from)} to ${label}`, () => {
        choice.focus();
        draft.change(editor.document.disconnect([{ from, to }]));
      }))),
    h('div', { class: 'row' }, choice, button('Wire', connect, { 'data-key': `${id} add`, 'aria-label': `Add the wire to ${label}` })));
}

/**
 * @param {Editor} editor
 * @param {End} input
 */
function inputNameField(editor, { instance, terminal }) {
  const name = labelOf(terminal, 'in');
  const field = h('input', { value: name, 'aria-label': `Name of the input ${name}`, autocomplete: 'off', spellcheck: 'false' });
  field.addEventListener('change', () => {
    field.setCustomValidity(flawOfName(field.value, []));
    const valid = field.reportValidity();
    if (!valid) return;
    setTimeout(() => {
      editor.draft.change(editor.document.renameInput(instance, terminal, field.value));
      document.getElementById(`wire-${field.value}`)?.focus();
    });
  });
  return field;
}
