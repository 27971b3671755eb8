// A document does not say which instances were renamed, so they are known by what they have in common.

import { same, setIn } from '../common/json.js';
import { ServiceDocument } from './document.js';
import { entriesOf } from './places.js';

/** @import { Capsule } from '../shell/host.js' */
/** @import { Doc } from './draft.js' */

/**
 * Pairs each instance that is gone with a new one of its type that has the same properties, or shares at least half of its properties and wires.
 * @param {Doc} before
 * @param {Doc} after
 * @param {Capsule[]} types
 * @returns {Map<string, string>} The new names, by the old.
 */
export function findRenames(before, after, types) {
  const [old, current] = [before, after].map((doc) => new ServiceDocument(doc, types));
  const gone = old.names.filter((name) => !current.has(name));
  const added = current.names.filter((name) => !old.has(name));
  const renames = new Map();
  for (;;) {
    // A neighbour that may have been renamed too is known only by its type, until it is paired.
    const paired = new Set(renames.values());
    const [olds, news] = [gone.filter((name) => !renames.has(name)), added.filter((name) => !paired.has(name))];
    const oldFacts = olds.map((name) => factsOf(old, name, (other) => (olds.includes(other) ? undefined : (renames.get(other) ?? other))));
    const newFacts = news.map((name) => factsOf(current, name, (other) => (news.includes(other) ? undefined : other)));
    const pairs = olds.flatMap((from, i) => news.map((to, j) => ({ from, to, likeness: likeness(oldFacts[i], newFacts[j]) })));
    const ofOneType = pairs.filter(({ from, to }) => old.body(from).type === current.body(to).type);
    const fitting = ofOneType.filter(({ from, to, likeness }) => likeness >= 0.5 || haveSameProperties(old.body(from), current.body(to)));
    const [best] = fitting.sort((a, b) => b.likeness - a.likeness);
    if (!best) return renames;
    renames.set(best.from, best.to);
  }
}

/**
 * A type alone does not count, since it tells no two instances apart.
 * @param {Doc} a
 * @param {Doc} b
 */
function haveSameProperties(a, b) {
  const [ofA, ofB] = [a, b].map((body) => setIn(body, ['from'], undefined));
  return Object.keys(ofA).length > 1 && same(ofA, ofB);
}

/**
 * @param {ServiceDocument} document
 * @param {string} name
 * @param {(neighbour: string) => string | undefined} settledName
 */
function factsOf(document, name, settledName) {
  const properties = [...entriesOf(document.body(name))].filter(([key]) => key !== 'type').map(([key, { value }]) => [key, value]);
  const known = (/** @type {string} */ other) => settledName(other) ?? [document.body(other).type];
  const wires = document.wires().flatMap(({ from, to }) => [
    ...(to.instance === name ? [['from', known(from.instance), from.terminal]] : []),
    ...(from.instance === name ? [['to', known(to.instance), to.terminal]] : []),
  ]);
  return new Set([...properties, ...wires].map((fact) => JSON.stringify(fact)));
}

/**
 * Returns the share of two sets that they have in common. A set within the other counts as at least half.
 * @param {Set<string>} a
 * @param {Set<string>} b
 */
function likeness(a, b) {
  const shared = [...a].filter((fact) => b.has(fact)).length;
  if (a.size + b.size === 0) return 1;
  const share = (2 * shared) / (a.size + b.size);
  return shared > 0 && shared === a.size ? Math.max(share, 0.5) : share;
}

/**
 * @param {Doc} doc
 * @param {Iterable<[string, string]>} renames No new name may be in the document.
 * @param {Capsule[]} types
 */
export function renameAll(doc, renames, types) {
  let renamed = doc;
  for (const [name, newName] of renames) renamed = new ServiceDocument(renamed, types).rename(name, newName);
  return renamed;
}
