// Compares and merges documents, field by field. A list counts as one value.

import { fieldsOf, getIn, isMap, same } from '../common/json.js';

/** @typedef {{ path: string[], before: unknown, after: unknown }} Difference Undefined stands for a field that is absent. */
/** @typedef {{ path: string[], mine: unknown, theirs: unknown }} Conflict */

/**
 * @param {unknown} before
 * @param {unknown} after
 * @param {string[]} path
 * @returns {Difference[]}
 */
export function differences(before, after, path = []) {
  if (!isMap(before) || !isMap(after)) return same(before, after) ? [] : [{ path, before, after }];
  return fieldsOf(before, after).flatMap((name) => differences(getIn(before, [name]), getIn(after, [name]), [...path, name]));
}

/**
 * Joins two edits of one document. Where both changed a field, mine stays, and that is noted as a conflict.
 * @param {unknown} base
 * @param {unknown} mine
 * @param {unknown} theirs
 * @param {Conflict[]} conflicts
 * @param {string[]} path
 * @returns {any}
 */
export function merge(base, mine, theirs, conflicts = [], path = []) {
  if (same(mine, base)) return theirs;
  if (same(theirs, base) || same(theirs, mine)) return mine;
  const addedByBoth = base === undefined && path.at(-1) === 'attr_value';
  if (!isMap(mine) || !isMap(theirs) || !(isMap(base) || addedByBoth)) {
    conflicts.push({ path, mine, theirs });
    return mine;
  }
  const fields = fieldsOf(theirs, mine).map((name) => {
    const [inBase, inMine, inTheirs] = [base, mine, theirs].map((side) => getIn(side, [name]));
    return [name, merge(inBase, inMine, inTheirs, conflicts, [...path, name])];
  });
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}
