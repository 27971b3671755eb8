// Where an instance's properties are written in its map.

import { fieldsOf, getIn, isMap, same, setIn } from '../common/json.js';

/** @import { Doc } from './draft.js' */

export const MILLISECONDS = '_ms';
export const MONTHS = '_months';
const HOLDER = 'attr_value';
/** These names mean something else in an instance, so properties of theirs go under `attr_value`. */
const RESERVED = ['type', 'from', 'description', 'at', HOLDER];

/** @param {string} name */
export const withoutUnit = (name) => name.replace(/_(ms|months)$/, '');

/** @param {string} key */
export const usualPlace = (key) => (RESERVED.includes(key) ? [HOLDER, key] : [key]);

/**
 * Returns the places where a property may be written. The first is the usual one, which for a duration has a unit.
 * @param {string} name
 */
export function placesOf(name) {
  const keys = name.endsWith(MILLISECONDS) ? [withoutUnit(name), name] : [name];
  return [...keys.map(usualPlace), ...keys.map((key) => [HOLDER, key])];
}

/**
 * @typedef {{ place: string[], value: unknown }} Entry
 * Returns all of an instance but its wires, under names that are the same for each way to write one property.
 * @param {Doc} instance
 * @returns {Map<string, Entry>}
 */
export function entriesOf(instance) {
  const held = isMap(instance[HOLDER]) ? Object.keys(instance[HOLDER]).map((key) => [HOLDER, key]) : [];
  const direct = fieldsOf(instance).filter((key) => key !== 'from' && key !== HOLDER).map((key) => [key]);
  /** @type {Map<string, Entry>} */
  const entries = new Map();
  for (const place of [...direct, ...held]) {
    const key = /** @type {string} */ (place.at(-1));
    const name = (place.length > 1 ? usualPlace(withoutUnit(key)) : [withoutUnit(key)]).join('.');
    // A type may have both `x` and `x_ms`.
    entries.set(entries.has(name) ? JSON.stringify(place) : name, { place, value: getIn(instance, place) });
  }
  return entries;
}

/**
 * Removes an `attr_value` that holds nothing.
 * @param {Doc} doc
 * @param {string[]} instance Its path.
 * @returns {Doc}
 */
export function withoutEmptyHolder(doc, instance) {
  const path = [...instance, HOLDER];
  return same(getIn(doc, path), {}) ? setIn(doc, path, undefined) : doc;
}
