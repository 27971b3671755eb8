// The panel of one instance of a draft: its name, wires and properties.

import { arrange, button, h, iconButton, setText, show } from '../common/dom.js';
import { getIn, setIn } from '../common/json.js';
import { labelOf } from '../common/terminals.js';
import { NEW_INPUT, outputName, wireKey } from './document.js';
import { Form } from './form.js';
import { NameField } from './name.js';

/** @import { Link } from '../js/src/manage.js' */
/** @import { Section } from '../service/inspector.js' */
/** @import { Editor } from './editor.js' */

/** @typedef {Link['to']} End */

/**
 * The panel follows its instance through a rename, so that nothing is replaced under the pointer or the focus.
 * @param {Editor} editor
 * @param {string} name
 * @returns {Section}
 */
export function instancePanel(editor, name) {
  const { host, draft } = editor;
  const type = editor.document.typeOf(name);
  const subject = { host, draft, service: editor.name, instance: name };
  const form = new Form(subject, type?.properties ?? []);
  const nameField = new NameField(editor, { id: 'instance-name' }, {
    others: () => editor.document.names,
    rename: (document, from, to) => editor.rename(document.rename(from, to), subject.instance, to, `name of ${from}`),
  });
  const wires = h('div');
  const dead = h('div');
  /** @type {ReturnType<typeof inputField>[]} */
  let inputFields = [];
  /** @type {string[]} The input of each field. One that is renamed keeps its field, wherever it now stands in the document. */
  let shownInputs = [];
  const notePath = () => ['capsules', subject.instance, 'description'];
  const note = h('textarea', { id: 'instance-note', rows: '1', class: 'prose' });
  note.addEventListener('input', () => draft.change(setIn(draft.doc, notePath(), note.value || undefined), notePath().join('.')));
  const remove = button('', () => editor.remove(subject.instance), { class: 'danger' });
  const element = h('div', {},
    h('section', {},
      type && h('p', { class: 'hint' }, type.description),
      h('div', { class: 'field' }, h('label', { for: 'instance-name' }, 'name'), ...nameField.elements),
      wires,
      dead),
    h('section', {}, form.element),
    h('section', {}, h('div', { class: 'field' }, h('label', { for: note.id }, 'description'), note), remove));

  return {
    element,
    update({ name: instance, inputs }) {
      subject.instance = instance;
      nameField.update(instance, instance);
      setText(remove, `Delete ${instance}`);
      const description = getIn(draft.doc, notePath()) ?? '';
      if (note.value !== description) note.value = description;
      form.update(editor.problemsOf(instance));

      const service = editor.document;
      const outputs = service.instances().flatMap((each) => each.outputs.map((terminal) => ({ instance: each.name, terminal })));
      const [written, links] = [service.wires(), service.links()].map((all) => all.filter(({ to }) => to.instance === instance));
      if (inputFields.length !== inputs.length) {
        const focused = wires.contains(document.activeElement);
        shownInputs = inputs;
        inputFields = inputs.map(() => inputField(editor));
        arrange(wires, inputFields.map((field) => field.element));
        if (focused) inputFields.at(-1)?.focus();
      }
      const newNames = inputs.filter((input) => !shownInputs.includes(input));
      shownInputs = shownInputs.map((input) => (inputs.includes(input) ? input : (newNames.shift() ?? input)));
      shownInputs.forEach((terminal, i) => inputFields[i].update({ instance, terminal }, links, outputs));
      const loose = written.filter((wire) => !links.some((link) => wireKey(link) === wireKey(wire)));
      show(dead, loose, () => (loose.length === 0 ? [] : [
        h('div', { class: 'field' }, h('p', { class: 'error' }, 'An end of these wires does not exist:'), ...loose.map((wire) => wireRow(editor, wire, note))),
      ]));
    },
  };
}

/**
 * @param {Editor} editor
 * @param {Link} wire
 * @param {HTMLElement} next What gets the focus once it is removed.
 */
function wireRow(editor, wire, next) {
  return h('div', { class: 'source' },
    h('code', {}, outputName(wire.from)),
    iconButton('close', `Remove the wire from ${outputName(wire.from)} to ${labelOf(wire.to.terminal, 'in')}`, () => {
      next.focus();
      editor.draft.change(editor.document.disconnect([wire]));
    }));
}

/**
 * Lists the wires of one input, and offers the outputs that could feed it.
 * @param {Editor} editor
 */
function inputField(editor) {
  /** @type {End} */
  let to;
  /** @type {End[]} */
  let offered = [];
  const label = h('label');
  const sources = h('div', { class: 'sources' });
  const choice = h('select');
  const connect = () => choice.value && editor.draft.change(editor.document.connect({ from: offered[Number(choice.value)], to }));
  const add = button('Wire', connect);
  const nameField = new NameField(editor, {}, {
    others: () => editor.document.wires().filter((wire) => wire.to.instance === to.instance).map((wire) => wire.to.terminal),
    rename: (document, from, newName) => editor.draft.change(document.renameInput(to.instance, from, newName), `name of ${to.instance}/${from}`),
  });
  const naming = h('div', { class: 'naming' }, h('span', { class: 'hint' }, 'named'), ...nameField.elements);
  return {
    element: h('div', { class: 'field' }, label, naming, sources, h('div', { class: 'row' }, choice, add)),
    focus: () => choice.focus(),
    /** @type {(input: End, links: Link[], outputs: End[]) => void} */
    update(input, links, outputs) {
      to = input;
      const name = to.terminal === NEW_INPUT ? 'a new input' : labelOf(to.terminal, 'in');
      const own = links.filter((link) => link.to.terminal === to.terminal);
      offered = outputs.filter((output) => !own.some(({ from }) => outputName(from) === outputName(output)));
      choice.id = `wire-${to.terminal}`;
      label.htmlFor = choice.id;
      setText(label, `wires to ${name}`);
      add.setAttribute('aria-label', `Add the wire to ${name}`);
      naming.hidden = to.terminal === NEW_INPUT || !editor.document.typeOf(to.instance)?.linked_inputs;
      nameField.input.setAttribute('aria-label', `Name of the input ${name}`);
      if (!naming.hidden) nameField.update(to.terminal, to.instance, true);
      show(sources, own, () => own.map((wire) => wireRow(editor, wire, choice)));
      show(choice, offered, () => [h('option', { value: '' }, 'Choose an output'), ...offered.map((end, i) => h('option', { value: String(i) }, outputName(end)))]);
    },
  };
}
