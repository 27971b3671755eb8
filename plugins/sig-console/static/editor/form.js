// Forms from declared properties.

import { button, h, setText, show } from '../common/dom.js';
import { cut, messageOf } from '../common/format.js';
import { getIn, isMap, parseExact, same, setIn, toText } from '../common/json.js';

/** @import { Host, Property } from '../shell/host.js' */
/** @import { Draft } from './draft.js' */
/** @import { Problem } from './editor.js' */

/**
 * @typedef {object} Subject Whose properties a form edits.
 * @property {Host} host
 * @property {Draft} draft
 * @property {string} service
 * @property {string} instance
 * @property {string[]} path Where its map lies in the document.
 * @property {boolean} inline Whether properties stand in that map itself, as in a service file, and not under `attr_value`.
 */

/** In a service file these names mean something else, so properties of theirs go under `attr_value`. */
const RESERVED = ['type', 'from', 'description', 'at', 'attr_value'];
const MILLISECONDS = '_ms';
const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$/;
const TRY_DELAY_MS = 300;
const MAX_TRIAL_TEXT = 400;

export class Form {
  element = h('div');
  #subject;
  #properties;
  /** @type {Field[]} */
  #fields = [];
  /** What expressions are tried on, as JSON, by variable. */
  #samples = {
    input: h('input', { id: 'sample-input', placeholder: 'The latest input', autocomplete: 'off', spellcheck: 'false' }),
    state: h('input', { id: 'sample-state', autocomplete: 'off', spellcheck: 'false' }),
  };
  #rest = h('div', { class: 'error', role: 'alert' });

  /**
   * @param {Subject} subject
   * @param {Property[]} properties
   */
  constructor(subject, properties) {
    this.#subject = subject;
    this.#properties = properties;
    for (const sample of Object.values(this.#samples)) sample.addEventListener('input', () => this.#fields.forEach((field) => field.tryLater()));
  }

  /** @param {Problem[]} problems With fields relative to the subject. Each is shown under its own field. */
  update(problems) {
    const subject = this.#subject;
    const leaves = this.#properties.flatMap((property) => leavesOf(subject, property).map((leaf) => ({ property, leaf })));
    show(this.element, leaves.map(({ property, leaf }) => [property.name, leaf]), () => {
      this.#fields = leaves.map(({ property, leaf }) => new Field(subject, property, leaf, () => this.#sampleValues()));
      const tryable = this.#properties.some(({ syntax }) => syntax === 'expression');
      const stateful = this.#properties.some(({ variables }) => variables?.includes('state'));
      /** @type {(label: string, input: HTMLElement) => HTMLElement} */
      const sampleField = (label, input) => h('div', { class: 'field' }, h('label', { for: input.id }, label, h('span', {}, 'JSON')), input);
      return [
        this.#rest,
        ...this.#fields.map(({ element }) => element),
        tryable && sampleField('Try expressions on', this.#samples.input),
        stateful && sampleField('With the state', this.#samples.state),
      ];
    });
    for (const field of this.#fields) field.update(problems.filter((problem) => field.owns(problem)));
    const others = problems.filter((problem) => !this.#fields.some((field) => field.owns(problem)));
    show(this.#rest, others, () => others.map(({ field, message }) => h('p', {}, field ? `${field}: ${message}` : message)));
  }

  focusProblem() {
    /** @type {HTMLElement | null} */ (this.element.querySelector('[aria-invalid="true"]'))?.focus();
  }

  /** Throws a SyntaxError if a sample is not JSON. */
  #sampleValues() {
    const given = Object.entries(this.#samples).filter(([, { value }]) => value.trim() !== '');
    return Object.fromEntries(given.map(([name, { value }]) => [name, parseExact(value)]));
  }
}

/**
 * Returns the places where a property may be written, relative to the subject. The first is the usual one.
 * @param {Subject} subject
 * @param {Property} property
 */
function placesOf({ inline }, { name }) {
  const names = inline && name.endsWith(MILLISECONDS) ? [name, name.slice(0, -MILLISECONDS.length)] : [name];
  const direct = inline ? names.filter((each) => !RESERVED.includes(each)) : [];
  return [...direct.map((each) => [each]), ...names.map((each) => ['attr_value', each])];
}

/**
 * @param {Subject} subject
 * @param {Property} property
 */
function placeOf(subject, property) {
  const places = placesOf(subject, property);
  return places.find((place) => getIn(subject.draft.doc, [...subject.path, ...place]) !== undefined) ?? places[0];
}

/**
 * An expression that the file has as a map or a list gets a field for each leaf, so that it keeps its layout and comments.
 * @param {Subject} subject
 * @param {Property} property
 * @returns {string[][]} Paths within the property.
 */
function leavesOf(subject, property) {
  /** @type {(value: unknown) => string[][]} */
  const leaves = (value) => {
    const items = isMap(value) || Array.isArray(value) ? Object.entries(value) : [];
    return items.length === 0 ? [[]] : items.flatMap(([name, item]) => leaves(item).map((leaf) => [name, ...leaf]));
  };
  const structured = property.syntax === 'expression' && property.type === 'string';
  return structured ? leaves(getIn(subject.draft.doc, [...subject.path, ...placeOf(subject, property)])) : [[]];
}

/**
 * Writes a map or a list of expressions as one expression.
 * @param {unknown} value
 * @returns {string}
 */
function asExpression(value) {
  if (Array.isArray(value)) return `[${value.map(asExpression).join(', ')}]`;
  if (!isMap(value)) return toText(value);
  const fields = Object.entries(value).map(([name, field]) => `${/^[A-Za-z_]\w*$/.test(name) ? name : JSON.stringify(name)}: ${asExpression(field)}`);
  return `{${fields.join(', ')}}`;
}

/** The control of one property. Left empty, it means the default. */
class Field {
  #subject;
  #property;
  #leaf;
  #samplesOf;
  /** @type {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} */
  #control;
  #error = h('p', { class: 'error' });
  #trial = h('p', { class: 'trial', role: 'status' });
  #theirs = h('div', { class: 'theirs' });
  /** @type {unknown} The value that the control's text stands for. Null until there is one. */
  #shown = null;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #tryTimer;
  #trials = 0;

  /**
   * @param {Subject} subject
   * @param {Property} property
   * @param {string[]} leaf
   * @param {() => Record<string, unknown>} samplesOf
   */
  constructor(subject, property, leaf, samplesOf) {
    this.#subject = subject;
    this.#property = property;
    this.#leaf = leaf;
    this.#samplesOf = samplesOf;
    const name = [property.name, ...leaf].join('.');
    const id = `property-${encodeURIComponent(name)}`;
    this.#error.id = `${id}-error`;
    this.#control = controlOf(property, { id, 'data-key': id, 'aria-describedby': `${id}-error ${id}-hint`, 'aria-required': String(property.required) });
    this.#control.addEventListener('input', () => this.#write());
    const last = same(leaf, leavesOf(subject, property).at(-1));
    this.element = h('div', { class: 'field' },
      h('label', { for: id }, name, h('span', {}, describe(property, subject.inline))),
      this.#control,
      this.#error,
      this.#trial,
      this.#theirs,
      last && h('p', { id: `${id}-hint`, class: 'hint' }, property.description),
      last && leaf.length > 0 && button('Write as one expression', () => this.#flatten(), { class: 'quiet' }));
  }

  /** @param {Problem} problem */
  owns({ field }) {
    const path = field.replace(/\[(\d+)\]/g, '.$1');
    return placesOf(this.#subject, this.#property).some((place) => {
      const own = [...place, ...this.#leaf].join('.');
      return path === own || path.startsWith(`${own}.`);
    });
  }

  /** @param {Problem[]} problems */
  update(problems) {
    const { draft } = this.#subject;
    const path = this.#path();
    const value = getIn(draft.doc, path);
    if (!same(value, this.#shown)) this.#showValue(value);
    setText(this.#error, problems.map(({ message }) => message).join('\n'));
    this.#control.setAttribute('aria-invalid', String(problems.length > 0));

    const conflict = draft.conflicts.find((each) => same(each.path, path));
    show(this.#theirs, conflict ? [conflict.theirs] : undefined, () => (conflict ? [
      h('p', {}, 'Someone else has meanwhile ', ...(conflict.theirs === undefined ? ['removed it.'] : ['saved ', h('code', {}, toText(conflict.theirs))])),
      button('Take theirs', () => {
        this.#control.focus();
        draft.change(setIn(draft.doc, path, conflict.theirs));
      }),
    ] : []));
  }

  /** Tries an expression once the typing pauses. */
  tryLater() {
    clearTimeout(this.#tryTimer);
    if (this.#property.syntax === 'expression' && this.#property.type === 'string') this.#tryTimer = setTimeout(() => this.#try(), TRY_DELAY_MS);
  }

  #path() {
    return [...this.#subject.path, ...placeOf(this.#subject, this.#property), ...this.#leaf];
  }

  /** @param {unknown} value */
  #showValue(value) {
    const control = this.#control;
    const text = toText(value);
    this.#shown = value;
    if (control instanceof HTMLSelectElement) {
      const known = [...control.options].find((option) => option.value.toLowerCase() === text.toLowerCase());
      // Such as ${params.mode}.
      if (!known) control.append(h('option', { value: text }, text));
      control.value = known?.value ?? text;
    } else {
      control.value = text;
    }
    this.tryLater();
  }

  #write() {
    const { draft, path: base, inline } = this.#subject;
    const { name } = this.#property;
    // A leaf that is removed would take its field away while the user types in it.
    const value = this.#leaf.length > 0 ? this.#control.value : valueOf(this.#property, this.#control.value);
    const current = this.#path();
    let target = current;
    if (inline && name.endsWith(MILLISECONDS)) {
      const withUnit = typeof value === 'string' && !value.includes('${');
      const written = withUnit ? name.slice(0, -MILLISECONDS.length) : name;
      const keeps = value === undefined || (typeof value === 'string' && !withUnit);
      if (!keeps) target = RESERVED.includes(written) ? [...base, 'attr_value', written] : current.with(-1, written);
    }
    let doc = setIn(same(target, current) ? draft.doc : setIn(draft.doc, current, undefined), target, value);
    const holder = [...base, 'attr_value'];
    if (same(getIn(doc, holder), {}) && !getIn(draft.base, holder)) doc = setIn(doc, holder, undefined);
    this.#shown = value;
    draft.change(doc, [...base, name, ...this.#leaf].join('.'));
    this.tryLater();
  }

  #flatten() {
    const { draft } = this.#subject;
    const path = this.#path().slice(0, -this.#leaf.length);
    draft.change(setIn(draft.doc, path, asExpression(getIn(draft.doc, path))));
    document.getElementById(`property-${encodeURIComponent(this.#property.name)}`)?.focus();
  }

  async #try() {
    this.#trials++;
    const number = this.#trials;
    const { tone, text } = this.#control.value.trim() === '' || !this.#control.isConnected ? { tone: '', text: '' } : await this.#ask();
    if (number !== this.#trials) return;
    this.#trial.className = `trial ${tone}`;
    setText(this.#trial, text);
  }

  async #ask() {
    const { host, service, instance } = this.#subject;
    const { result, variables } = this.#property;
    const question = { expression: this.#control.value, result: this.#leaf.length > 0 ? undefined : result, variables };
    try {
      const samples = this.#samplesOf();
      const body = JSON.stringify({ ...question, ...samples, ...(samples.input === undefined && { service, instance }) });
      const answer = await host.call('/expressions/try', { method: 'POST', body });
      if (answer.problem) return { tone: 'problem', text: answer.problem };
      if (answer.input === undefined) return { tone: '', text: 'There is no input yet to try it on.' };
      const outcome = answer.reason ? `Undecidable: ${answer.reason}` : `Gives ${cut(JSON.stringify(answer.value), MAX_TRIAL_TEXT)}`;
      return { tone: answer.reason ? 'warn' : 'done', text: `${outcome}\nfor ${cut(JSON.stringify(answer.input), MAX_TRIAL_TEXT)}` };
    } catch (error) {
      return { tone: '', text: error instanceof SyntaxError ? 'What it is to be tried on is not JSON.' : `It could not be tried: ${messageOf(error)}` };
    }
  }
}

/**
 * @param {Property} property
 * @param {Record<string, string>} attributes
 */
function controlOf(property, attributes) {
  const fallback = property.default === undefined || property.default === '' ? '' : `${toText(property.default)} (default)`;
  const choices = property.type === 'bool' ? ['true', 'false'] : property.choices;
  if (choices) return h('select', attributes, h('option', { value: '' }, fallback), ...choices.map((value) => h('option', { value }, value)));
  const typed = { ...attributes, placeholder: fallback, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false' };
  // An input would drop the line ends of a text that has some.
  return property.type === 'int' || property.type === 'double' ? h('input', typed) : h('textarea', { ...typed, rows: '1' });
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
  const trimmed = text.trim().replace(/^(-?)\.(?=\d)/, '$10.');
  if ((type === 'int' || type === 'double') && !JSON_NUMBER.test(trimmed)) return text;
  try {
    return parseExact(trimmed) ?? text;
  } catch {
    return text;
  }
}

/**
 * @param {Property} property
 * @param {boolean} inline
 */
function describe({ name, type, required, min, max, syntax, result }, inline) {
  const kinds = [
    inline && name.endsWith(MILLISECONDS) && 'ms, or such as 90s',
    (type === 'list' || type === 'map') && `${type}, as JSON`,
    result === 'bool' && 'condition',
    syntax,
    type,
  ];
  const limits = [min !== undefined && `from ${toText(min)}`, max !== undefined && `up to ${toText(max)}`].filter(Boolean).join(' ');
  return [kinds.find(Boolean), !name.endsWith(MILLISECONDS) && limits, required && 'required'].filter(Boolean).join(', ');
}
