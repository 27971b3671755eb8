import { shortenNumber } from '../common/format.js';
import { isMap, toText } from '../common/json.js';

/** @typedef {[name: string, text: string]} Field */

/**
 * Lists what a value holds, with the fields of inner maps as `a.b`. A `key` is left out, since a card or a tile names it.
 * @param {unknown} value
 * @param {string} name
 * @returns {Field[]}
 */
export function fieldsIn(value, name = '') {
  if (!isMap(value)) return [[name, Array.isArray(value) ? `[${value.length} items]` : shortenNumber(toText(value))]];
  const fields = Object.entries(value).filter(([inner]) => inner !== 'key');
  return fields.flatMap(([inner, field]) => fieldsIn(field, name ? `${name}.${inner}` : inner));
}

/** @param {Field[]} fields */
export const listFields = (fields) => fields.map((field) => field.join(' ').trim()).join(' · ');
