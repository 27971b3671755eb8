// Compares and merges values, field by field. A list counts as one value.

import { fieldsOf, getIn, isMap, same } from '../common/json.js';

/** @typedef {{ path: string[], before: unknown, after: unknown }} Difference Undefined stands for a field that is absent. */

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
 * Joins two edits of one value.
 * @param {unknown} base
 * @param {unknown} mine
 * @param {unknown} theirs
 * @param {(path: string[], mine: unknown, theirs: unknown) => unknown} decide Returns what a field that both have changed becomes.
 * @param {string[]} path
 * @returns {any}
 */
export function merge(base, mine, theirs, decide, path = []) {
  if (same(mine, base)) return theirs;
  if (same(theirs, base) || same(theirs, mine)) return mine;
  if (!isMap(mine) || !isMap(theirs) || !isMap(base ?? {})) return decide(path, mine, theirs);
  const fields = fieldsOf(theirs, mine).map((name) => {
    const [inBase, inMine, inTheirs] = [base, mine, theirs].map((side) => getIn(side, [name]));
    return [name, merge(inBase, inMine, inTheirs, decide, [...path, name])];
  });
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}
