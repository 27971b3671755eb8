import { fill, h } from './dom.js';
import { messageOf } from './format.js';
import { parse, SighostError } from './sdk.js';

/** @import { Value } from './js/src/index.js' */
/** @import { Configuration, Manage, Property } from './js/src/manage.js' */

/**
 * Makes the form that edits a configuration. Only what was changed is sent, and only if nobody
 * else has edited the configuration meanwhile.
 * @param {Manage} manage
 * @param {string} service
 * @param {Configuration} configuration
 * @param {Property[]} properties
 */
export function configurationForm(manage, service, { name, config, used_by: users, etag }, properties) {
  const fields = properties.map((property) => new Field(property, config.attr_value?.[property.name]));
  const result = h('p', { role: 'status' });

  /**
   * @param {'done' | 'error'} kind
   * @param {...(Node | string)} content
   */
  function report(kind, ...content) {
    result.className = kind;
    fill(result, content);
  }

  function restart() {
    manage.control(service, 'restart').then(
      ({ error }) => report(error ? 'error' : 'done', error ?? `${service} has restarted.`),
      (error) => report('error', messageOf(error)));
  }

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    for (const field of fields) field.setError('');
    const changes = Object.fromEntries(fields.filter((field) => field.changed).map((field) => [field.name, field.value]));
    try {
      ({ etag } = await manage.patchConfiguration(name, { attr_value: changes }, etag));
      for (const field of fields) field.markSaved();
      report('done', 'Saved. It applies from the next start. ', h('button', { type: 'button', click: restart }, `Restart ${service}`));
    } catch (error) {
      const culprit = fields.find((field) => error instanceof SighostError && error.field === `attr_value.${field.name}`);
      culprit?.setError(messageOf(error).replace(/^.*?attr_value\.[\w-]+: /, ''));
      const stale = error instanceof SighostError && error.code === 'precondition_failed';
      const advice = stale ? ' It was changed elsewhere; open this panel again.' : '';
      report('error', `Nothing was saved.${advice}${culprit ? '' : ` (${messageOf(error)})`}`);
    }
  }

  return h('form', { submit, novalidate: true },
    ...fields.map(({ element }) => element),
    users.length > 1 && h('p', { class: 'hint' }, `These services share it: ${users.join(', ')}.`),
    h('button', { class: 'primary' }, 'Save'),
    result);
}

/** One property's control. Left empty, it means the default. */
class Field {
  #type;
  #control;
  #saved;
  #error;

  /**
   * @param {Property} property
   * @param {Value | undefined} stored
   */
  constructor(property, stored) {
    const { name, type, required, description } = property;
    const id = `property-${name}`;
    const attributes = { id, name, required, 'aria-describedby': `${id}-error ${id}-hint` };
    const fallback = property.default === undefined ? '' : `${property.default} (default)`;
    const choices = type === 'bool' ? ['true', 'false'] : property.choices;
    const text = String(stored ?? '');
    if (choices) {
      this.#control = h('select', attributes, h('option', { value: '' }, fallback), ...choices.map((value) => h('option', { value }, value)));
      this.#control.value = choices.find((choice) => choice.toLowerCase() === text.toLowerCase()) ?? '';
    } else {
      this.#control = h('input', { ...attributes, value: text, placeholder: fallback, autocomplete: 'off', spellcheck: 'false' });
    }
    this.name = name;
    this.#type = type;
    this.#saved = this.#control.value;
    this.#error = h('p', { id: `${id}-error`, class: 'error' });
    this.element = h('div', { class: 'field' },
      h('label', { for: id }, name, h('span', {}, describe(property))),
      this.#control,
      this.#error,
      h('p', { id: `${id}-hint`, class: 'hint' }, description));
  }

  get changed() {
    return this.#control.value !== this.#saved;
  }

  /**
   * Text that is not of the property's type is sent as a string, for the host to explain.
   * @returns {Value}
   */
  get value() {
    const text = this.#control.value;
    if (text === '') return null;
    if (this.#type === 'string') return text;
    if (this.#type === 'bool') return text === 'true';
    if (/^\s*-?[1-9]\d*\s*$/.test(text)) return parse(text);
    return text.trim() !== '' && Number.isFinite(Number(text)) ? Number(text) : text;
  }

  markSaved() {
    this.#saved = this.#control.value;
  }

  /** @param {string} message */
  setError(message) {
    this.#error.textContent = message;
    this.#control.setAttribute('aria-invalid', String(message !== ''));
    if (message) this.#control.focus();
  }
}

/** @param {Property} property */
function describe({ type, required, min, max }) {
  const range = max === undefined ? min !== undefined && `at least ${min}` : min === undefined ? `at most ${max}` : `${min} to ${max}`;
  return [type, range, required && 'required'].filter(Boolean).join(', ');
}
