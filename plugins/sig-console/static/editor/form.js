// Forms from declared properties.

import { arrange, button, h, setText, show } from '../common/dom.js';
import { getIn, isMap, setIn } from '../common/json.js';
import { Field, idOf, isExpression, pathOf } from './field.js';
import { MONTHS } from './places.js';
import { Trials } from './trial.js';

/** @import { Host, Property } from '../shell/host.js' */
/** @import { Draft } from './draft.js' */
/** @import { Problem } from './editor.js' */

/**
 * @typedef {object} Subject Whose properties a form edits.
 * @property {Host} host
 * @property {Draft} draft
 * @property {string} service
 * @property {string} [instance] Absent for the service's own settings.
 */

/** @typedef {{ element: HTMLElement, owns?: (problem: Problem) => boolean, update?: (problems: Problem[]) => void }} Row */

/** A map or a list gets a field for each of its entries, so that the others keep their layout and comments. */
export class Form {
  element = h('div');
  #subject;
  #properties;
  #trials;
  /** @type {Map<string, Row>} A row lasts for as long as it is shown, and so keeps the focus and what is typed. */
  #rows = new Map();
  /** @type {Set<string>} The properties that have been typed as a whole, and so stay in one field. */
  #whole = new Set();
  #rest = h('div', { class: 'error', role: 'alert' });

  /**
   * @param {Subject} subject
   * @param {Property[]} properties
   */
  constructor(subject, properties) {
    this.#subject = subject;
    this.#properties = properties;
    this.#trials = new Trials(subject, properties);
  }

  /** @param {Problem[]} problems With fields relative to the subject. Each is shown under its own field. */
  update(problems) {
    const wanted = this.#properties.flatMap((property) => this.#rowsOf(property));
    this.#rows = new Map(wanted.map(([key, make]) => [key, this.#rows.get(key) ?? make()]));
    const rows = [...this.#rows.values()];
    arrange(this.element, [this.#rest, ...rows.map(({ element }) => element), ...this.#trials.elements]);
    let others = problems;
    for (const row of rows) {
      const own = others.filter((problem) => row.owns?.(problem));
      others = others.filter((problem) => !own.includes(problem));
      row.update?.(own);
    }
    show(this.#rest, others, () => others.map(({ field, message }) => h('p', {}, field ? `${field}: ${message}` : message)));
  }

  /**
   * @param {Property} property
   * @returns {[string, () => Row][]} The key of each row, and what makes it.
   */
  #rowsOf(property) {
    const subject = this.#subject;
    const { name, type } = property;
    const value = getIn(subject.draft.doc, pathOf(subject, property));
    // Months are written in the duration's own field, as 3mo.
    if (name.endsWith(MONTHS) && value === undefined && !this.#whole.has(name)) return [];
    const structured = type === 'map' || type === 'list' || isExpression(property);
    const depth = isExpression(property) ? Infinity : 1;

    /** @type {(leaf: string[]) => [string, () => Row]} */
    const field = (leaf) => [JSON.stringify([name, leaf]), () => new Field(subject, property, leaf, this.#trials, () => leaf.length === 0 && this.#whole.add(name))];
    /** @type {(leaf: string[], list: boolean) => [string, () => Row]} */
    const adder = (leaf, list) => [JSON.stringify([name, leaf, list]), () => this.#adder(property, leaf, list)];
    /** @type {(inner: unknown, leaf: string[]) => [string, () => Row][]} */
    const rows = (inner, leaf) => {
      if (leaf.length >= depth || !(isMap(inner) || Array.isArray(inner))) return [field(leaf)];
      return [...Object.entries(inner).flatMap(([key, item]) => rows(item, [...leaf, key])), adder(leaf, Array.isArray(inner))];
    };
    if (!structured || this.#whole.has(name)) return [field([])];
    const mayHaveEntries = type !== 'string' || !property.result;
    return value === undefined && mayHaveEntries ? [field([]), adder([], type === 'list')] : rows(value, []);
  }

  /**
   * Makes the row that adds an entry to a map or a list.
   * @param {Property} property
   * @param {string[]} leaf
   * @param {boolean} list
   * @returns {Row}
   */
  #adder(property, leaf, list) {
    const subject = this.#subject;
    const { draft } = subject;
    const label = [property.name, ...leaf].join('.');
    const name = h('input', { 'aria-label': `Name of a new field of ${label}`, placeholder: 'A new field', autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false' });
    const error = h('p', { class: 'error' });
    const hint = h('p', { class: 'hint' });
    const path = () => [...pathOf(subject, property), ...leaf];
    function add() {
      const entries = getIn(draft.doc, path()) ?? (list ? [] : {});
      const key = list ? String(entries.length) : name.value.trim();
      if (key === '') return name.focus();
      name.value = '';
      if (!Object.hasOwn(entries, key)) draft.change(setIn(draft.doc, path(), list ? [...entries, ''] : { ...entries, [key]: '' }));
      document.getElementById(idOf(property, [...leaf, key]))?.focus();
    }
    name.addEventListener('keydown', (event) => {
      if (event.key !== 'Enter') return;
      event.preventDefault();
      add();
    });
    const press = button(list ? 'Add an item' : 'Add', add, { 'aria-label': `Add to ${label}` });
    return {
      element: h('div', { class: 'field adder' }, h('div', { class: 'row' }, !list && name, press), error, hint),
      owns: ({ field }) => field === label,
      update(problems) {
        const value = getIn(draft.doc, path());
        setText(error, problems.map(({ message }) => message).join('\n'));
        setText(hint, leaf.length === 0 && value !== undefined ? `${label}: ${property.description}` : '');
      },
    };
  }
}
