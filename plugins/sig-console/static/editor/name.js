import { h, setText } from '../common/dom.js';
import { flawOfName } from './document.js';

/** @import { ServiceDocument } from './document.js' */
/** @import { Editor } from './editor.js' */

/**
 * @typedef {object} Named
 * @property {() => string[]} others The names that are taken, its own among them.
 * @property {(document: ServiceDocument, from: string, to: string) => void} rename Makes the draft that document, renamed.
 */

/** The name of an instance or an input. It takes effect as it is typed. One that cannot be is a problem of the draft until it is mended. */
export class NameField {
  #editor;
  #named;
  #error = h('p', { class: 'error' });
  #name = '';
  #instance = '';
  #ofInput = false;
  /** @type {{ document: ServiceDocument, name: string, result: unknown } | undefined} Each keystroke starts from where the typing began, so names on the way leave no trace. */
  #start;

  /**
   * @param {Editor} editor
   * @param {{ id?: string }} attributes
   * @param {Named} named
   */
  constructor(editor, { id }, named) {
    this.#editor = editor;
    this.#named = named;
    if (id) this.#error.id = `${id}-error`;
    this.input = h('input', { id, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', 'aria-describedby': id && this.#error.id });
    this.input.addEventListener('input', () => this.#take(this.input.value));
    this.elements = [this.input, this.#error];
  }

  /**
   * @param {string} name
   * @param {string} instance
   * @param {boolean} ofInput
   */
  update(name, instance, ofInput = false) {
    this.#name = name;
    this.#instance = instance;
    this.#ofInput = ofInput;
    const refused = this.#editor.refusedNames.get(this.#key(name));
    const text = refused?.text ?? name;
    if (this.input.value !== text) this.input.value = text;
    setText(this.#error, refused?.message ?? '');
    this.input.setAttribute('aria-invalid', String(refused !== undefined));
  }

  /** @param {string} name */
  #key(name) {
    return this.#ofInput ? `${this.#instance}/${name}` : name;
  }

  /** @param {string} text */
  #take(text) {
    const editor = this.#editor;
    const start = this.#start?.result === editor.draft.doc ? this.#start : { document: editor.document, name: this.#name };
    const flaw = flawOfName(text, this.#named.others().filter((other) => other !== this.#name));
    editor.refusedNames.delete(this.#key(this.#name));
    if (flaw) editor.refusedNames.set(this.#key(start.name), { text, message: `${flaw} It is still called ${start.name}.` });
    this.#named.rename(start.document, start.name, flaw ? start.name : text);
    this.#start = { ...start, result: editor.draft.doc };
    editor.render();
  }
}
