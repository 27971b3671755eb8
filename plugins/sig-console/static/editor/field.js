// The control of one property, or of one entry of its map or list.

import { h, iconButton, setText } from '../common/dom.js';
import { getIn, parseExact, same, setIn, toText } from '../common/json.js';
import { MILLISECONDS, placesOf, usualPlace, withoutEmptyHolder, withoutUnit } from './places.js';

/** @import { Property } from '../shell/host.js' */
/** @import { Problem } from './editor.js' */
/** @import { Subject } from './form.js' */
/** @import { Trials } from './trial.js' */

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$/;
/** @type {[string, number][]} */
const UNITS = [['d', 86_400_000], ['h', 3_600_000], ['m', 60_000], ['s', 1000], ['ms', 1]];

/**
 * Returns where a property is written, or would be, in the draft.
 * @param {Subject} subject
 * @param {Property} property
 */
export function pathOf({ draft, instance }, { name }) {
  if (instance === undefined) return [name];
  const paths = placesOf(name).map((place) => ['capsules', instance, ...place]);
  /** @param {unknown} doc */
  const writtenIn = (doc) => paths.find((path) => getIn(doc, path) !== undefined);
  return writtenIn(draft.doc) ?? writtenIn(draft.base) ?? paths[0];
}

/** @param {Property} property */
export const isExpression = ({ syntax, type }) => syntax === 'expression' && type === 'string';

/**
 * @param {Property} property
 * @param {string[]} leaf
 */
export const idOf = ({ name }, leaf) => `property-${encodeURIComponent([name, ...leaf].join('.'))}`;

/** Left empty, a property has its default. */
export class Field {
  #subject;
  #property;
  #leaf;
  /** @type {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} */
  #control;
  #name = h('b');
  #kind = h('span');
  #error = h('p', { class: 'error' });
  #trial;
  /** @type {unknown} The value that the control's text stands for. Null until there is one. */
  #shown = null;
  /** Whether the text was written with a line end at either end, which is then meant. */
  #padded = false;

  /**
   * @param {Subject} subject
   * @param {Property} property
   * @param {string[]} leaf
   * @param {Trials} trials
   * @param {() => void} onInput Called before the draft changes.
   */
  constructor(subject, property, leaf, trials, onInput) {
    this.#subject = subject;
    this.#property = property;
    this.#leaf = leaf;
    const id = idOf(property, leaf);
    const whole = leaf.length === 0;
    const attributes = { id, 'data-key': id, 'aria-describedby': `${id}-error ${id}-hint`, 'aria-required': String(property.required) };
    const control = controlOf(whole ? property : { ...property, type: 'string', default: undefined }, attributes);
    this.#control = control;
    this.#error.id = `${id}-error`;
    this.#trial = isExpression(property) ? trials.follow(control, property, whole) : undefined;
    control.addEventListener('input', () => {
      onInput();
      this.#write();
    });
    if (control instanceof HTMLTextAreaElement) {
      // People press Enter to end an entry. Only in a text of several lines, or with Shift, does it begin a line.
      control.addEventListener('keydown', (event) => event.key === 'Enter' && !event.shiftKey && !control.value.includes('\n') && event.preventDefault());
    }
    const remove = !whole && iconButton('close', `Remove ${[property.name, ...leaf].join('.')}`, () => this.#remove());
    this.element = h('div', { class: whole ? 'field' : 'field leaf' },
      h('label', { for: id }, this.#name, this.#kind),
      remove ? h('div', { class: 'row' }, control, remove) : control,
      this.#error,
      this.#trial?.element,
      whole && h('p', { id: `${id}-hint`, class: 'hint' }, property.description));
  }

  /** @param {Problem} problem */
  owns({ field }) {
    const path = field.replace(/\[(\d+)\]/g, '.$1');
    const { name } = this.#property;
    return (this.#subject.instance === undefined ? [[name]] : placesOf(name)).some((place) => {
      const own = [...place, ...this.#leaf].join('.');
      return path === own || path.startsWith(`${own}.`);
    });
  }

  /** @param {Problem[]} problems */
  update(problems) {
    const path = pathOf(this.#subject, this.#property);
    const key = path.at(-1) ?? '';
    const value = getIn(this.#subject.draft.doc, [...path, ...this.#leaf]);
    if (!same(value, this.#shown)) this.#showValue(value);
    setText(this.#name, [key, ...this.#leaf].join('.'));
    setText(this.#kind, this.#leaf.length > 0 ? (this.#property.syntax ?? '') : describe(this.#property, key));
    setText(this.#error, problems.map(({ message }) => message).join('\n'));
    this.#control.setAttribute('aria-invalid', String(problems.length > 0));
  }

  /** Whether it holds an entry of any type, as against text. */
  get #untyped() {
    return this.#leaf.length > 0 && !this.#property.syntax;
  }

  /** @param {unknown} value */
  #showValue(value) {
    const control = this.#control;
    // Text that looks like a number needs its quotes.
    const text = this.#untyped && typeof value === 'string' && asJSON(value) !== value ? JSON.stringify(value) : textOf(value);
    this.#shown = value;
    this.#padded = /^\n|\n$/.test(text);
    if (control instanceof HTMLSelectElement) {
      const known = [...control.options].find((option) => option.value.toLowerCase() === text.toLowerCase());
      // Such as ${params.mode}.
      if (!known) control.append(h('option', { value: text }, text));
      control.value = known?.value ?? text;
    } else {
      control.value = text;
    }
    this.#trial?.later();
  }

  #write() {
    const { draft, instance } = this.#subject;
    const { name } = this.#property;
    const text = this.#padded ? this.#control.value : this.#control.value.replace(/^\n+|\n+$/g, '');
    // An entry stays while it is empty, or its field would go while the user types in it.
    const entry = this.#untyped ? asJSON(text) : text;
    const value = this.#leaf.length > 0 ? entry : valueOf(this.#property, text);
    const current = [...pathOf(this.#subject, this.#property), ...this.#leaf];
    let doc = setIn(draft.doc, current, value);
    if (instance !== undefined) {
      const path = ['capsules', instance];
      const needsUnitKey = name.endsWith(MILLISECONDS) && current.at(-1) === name && /^[\d.]+ ?[a-z]/.test(text) && typeof value === 'string';
      if (needsUnitKey) doc = setIn(setIn(doc, current, undefined), [...path, ...usualPlace(withoutUnit(name))], value);
      doc = withoutEmptyHolder(doc, path);
    }
    this.#shown = value;
    draft.change(doc, `${instance} ${this.#control.id}`);
    this.#trial?.later();
  }

  /** The last entry takes its map or list along. */
  #remove() {
    const { draft } = this.#subject;
    const base = pathOf(this.#subject, this.#property);
    const path = [...base, ...this.#leaf];
    let rest;
    do {
      const key = path.pop() ?? '';
      const entries = getIn(draft.doc, path);
      rest = Array.isArray(entries) ? entries.toSpliced(Number(key), 1) : setIn(entries, [key], undefined);
      if (Object.keys(rest).length === 0) rest = undefined;
    } while (rest === undefined && path.length > base.length);
    const form = this.element.parentElement;
    const position = [...(form?.children ?? [])].indexOf(this.element);
    draft.change(setIn(draft.doc, path, rest));
    /** @type {HTMLElement | null | undefined} */ (form?.children[position]?.querySelector('input, textarea, select, button'))?.focus();
  }
}

/**
 * Writes JSON with the spaces that a person would.
 * @param {unknown} value
 */
const textOf = (value) => (typeof value === 'object' ? JSON.stringify(value, null, 1).replace(/,\n */g, ', ').replace(/\n */g, '') : toText(value));

/**
 * Reads text as JSON. What is none stays text.
 * @param {string} text
 * @returns {unknown}
 */
function asJSON(text) {
  try {
    return parseExact(text) ?? text;
  } catch {
    return text;
  }
}

/** @param {number} ms */
function asDuration(ms) {
  const [unit, size] = UNITS.find(([, each]) => ms % each === 0) ?? ['ms', 1];
  return ms === 0 ? '0' : `${ms / size}${unit}`;
}

/**
 * @param {Property} property
 * @param {Record<string, string>} attributes
 */
function controlOf(property, attributes) {
  const { name, type, default: preset = '' } = property;
  const presetText = name.endsWith(MILLISECONDS) && typeof preset === 'number' ? asDuration(preset) : toText(preset);
  const fallback = presetText && `${presetText} (default)`;
  const choices = type === 'bool' ? ['true', 'false'] : property.choices;
  if (choices) return h('select', attributes, h('option', { value: '' }, fallback), ...choices.map((value) => h('option', { value }, value)));
  const typed = { ...attributes, placeholder: fallback, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false' };
  // An input would drop the line ends of a text that has some.
  return type === 'int' || type === 'double' ? h('input', typed) : h('textarea', { ...typed, rows: '1' });
}

/**
 * Text that is not of the property's type stays a string, for the host to accept, as `90s`, or to explain.
 * @param {Property} property
 * @param {string} text
 * @returns {unknown}
 */
function valueOf({ type }, text) {
  if (text === '') return undefined;
  if (type === 'string') return text;
  if (type !== 'int' && type !== 'double') return asJSON(text);
  const number = text.trim().replace(/^(-?)\.(?=\d)/, '$10.');
  return JSON_NUMBER.test(number) ? parseExact(number) : text;
}

/**
 * @param {Property} property
 * @param {string} key As it is written.
 */
function describe({ name, type, required, min, max, syntax, result }, key) {
  const duration = name.endsWith(MILLISECONDS);
  const kinds = [
    duration && (key === name ? 'ms, or such as 90s' : 'such as 90s or 2h'),
    (type === 'list' || type === 'map') && `${type}, as JSON`,
    result === 'bool' && 'condition',
    syntax,
    type,
  ];
  const limits = [min !== undefined && `from ${toText(min)}`, max !== undefined && `up to ${toText(max)}`].filter(Boolean).join(' ');
  return [kinds.find(Boolean), !duration && limits, required && 'required'].filter(Boolean).join(', ');
}
