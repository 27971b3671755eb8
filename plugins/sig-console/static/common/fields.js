import { shortenNumber } from './format.js';
import { isMap, toText } from './json.js';

/** @typedef {[name: string, text: string]} Field */

/**
 * Lists what a value holds, with the fields of inner maps as `a.b`.
 * @param {unknown} value
 * @param {string} name
 * @returns {Field[]}
 */
export function fieldsIn(value, name = '') {
  if (!isMap(value)) return [[name, Array.isArray(value) ? `[${value.length} items]` : shortenNumber(toText(value))]];
  return Object.entries(value).flatMap(([inner, field]) => fieldsIn(field, name ? `${name}.${inner}` : inner || '""'));
}

/**
 * Lists a reading's fields but for the one that holds its key, which is named beside it.
 * @param {unknown} value
 * @param {string | undefined} key
 * @param {string[]} [judged] These come first, since there is often room for only a few.
 */
export function readingsIn(value, key, judged = []) {
  const fields = fieldsIn(value);
  const holders = fields.filter(([name, text]) => text === key && !name.includes('.'));
  // A key such as 7 may equal a measurement by chance, so among numbers only the name tells.
  const holder = holders.find(([name]) => name === 'key') ?? holders.find(([name, text]) => name === 'id' || Number.isNaN(Number(text)));
  return fields.filter((field) => field !== holder).sort(([a], [b]) => Number(judged.includes(b)) - Number(judged.includes(a)));
}

/** @param {Field[]} fields */
export const listFields = (fields) => fields.map((field) => field.join(' ').trim()).join(' · ');
