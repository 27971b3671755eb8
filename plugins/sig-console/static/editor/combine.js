// Joins two people's edits of a service by what they mean: instances that may be renamed, their properties, and wires.

import { fieldsOf, getIn, same, setIn } from '../common/json.js';
import { freeName, namesIn, outputName, ServiceDocument, wireKey } from './document.js';
import { merge } from './merge.js';
import { entriesOf } from './places.js';
import { findRenames, renameAll } from './renames.js';

/** @import { Link } from '../js/src/manage.js' */
/** @import { Capsule } from '../shell/host.js' */
/** @import { Doc } from './draft.js' */

/** @typedef {'mine' | 'theirs' | 'both'} Choice */
/**
 * @typedef {object} Conflict Two changes of which only one can stay.
 * @property {string} subject Such as warm.raise. It tells the conflicts of one merge apart.
 * @property {unknown} mine Undefined for what is removed.
 * @property {unknown} theirs
 * @property {boolean} [both] Whether both can stay after all.
 */
/** @typedef {{ doc: Doc, conflicts: Conflict[], notes: string[] }} Combined The notes tell of names that are not as I left them. */

/**
 * @param {Doc} base
 * @param {Doc} mine
 * @param {Doc} theirs
 * @param {Capsule[]} types
 * @param {(subject: string) => Choice} choiceFor Settles each conflict.
 * @returns {Combined}
 */
export function combine(base, mine, theirs, types, choiceFor = () => 'mine') {
  const combiner = new Combiner(types, choiceFor);
  const doc = combiner.service(base, mine, theirs);
  return { doc, conflicts: combiner.conflicts, notes: combiner.notes };
}

/** @typedef {Record<'base' | 'mine' | 'theirs', ServiceDocument>} Sides */

class Combiner {
  /** @type {Conflict[]} */
  conflicts = [];
  /** @type {string[]} */
  notes = [];
  #types;
  #choiceFor;
  /** @type {Set<string>} The instances that either side has renamed, by their new names. */
  #renamed = new Set();

  /**
   * @param {Capsule[]} types
   * @param {(subject: string) => Choice} choiceFor
   */
  constructor(types, choiceFor) {
    this.#types = types;
    this.#choiceFor = choiceFor;
  }

  /**
   * @param {Doc} base
   * @param {Doc} mine
   * @param {Doc} theirs
   * @returns {Doc}
   */
  service(base, mine, theirs) {
    if (same(mine, base)) return theirs;
    if (same(theirs, base) || same(theirs, mine)) return mine;
    const forms = new Set([base, mine, theirs].map((doc) => ['capsules', 'blueprint'].find((key) => key in doc)));
    if (forms.size > 1) return this.#choose({ subject: 'The whole service', mine, theirs }) === 'mine' ? mine : theirs;
    const [restOfBase, restOfMine, restOfTheirs] = [base, mine, theirs].map((doc) => setIn(doc, ['capsules'], undefined));
    const rest = merge(restOfBase, restOfMine, restOfTheirs, (path, a, b) => this.#pick(`The service's ${path.join('.')}`, a, b));
    return forms.has('capsules') ? { ...rest, capsules: this.#capsules(this.#underOneName(base, mine, theirs)) } : rest;
  }

  /** @param {Conflict} conflict */
  #choose(conflict) {
    this.conflicts.push(conflict);
    return this.#choiceFor(conflict.subject);
  }

  /** @type {<Value>(subject: string, mine: Value, theirs: Value) => Value} */
  #pick(subject, mine, theirs) {
    return this.#choose({ subject, mine, theirs }) === 'mine' ? mine : theirs;
  }

  /**
   * Renames instances until a name means the same one in all three documents.
   * @param {Doc} base
   * @param {Doc} mine
   * @param {Doc} theirs
   * @returns {Sides}
   */
  #underOneName(base, mine, theirs) {
    const types = this.#types;
    const [myRenames, theirRenames] = [mine, theirs].map((doc) => findRenames(base, doc, types));
    /** @type {(renames: Map<string, string>, name: string) => string | undefined} */
    const originOf = (renames, name) => [...renames].find(([, newName]) => newName === name)?.[0];
    const taken = [base, mine, theirs].flatMap(namesIn);
    let ownNames = mine;
    for (const name of namesIn(mine).filter((each) => !namesIn(base).includes(each) && namesIn(theirs).includes(each))) {
      const origin = originOf(myRenames, name);
      const oneInstance = origin === originOf(theirRenames, name) && (origin !== undefined || same(mine.capsules[name], theirs.capsules[name]));
      if (oneInstance) continue;
      const free = freeName(name, taken);
      taken.push(free);
      ownNames = renameAll(ownNames, [[name, free]], types);
      if (origin !== undefined) myRenames.set(origin, free);
      this.notes.push(`They have an instance ${name} too, so yours is now ${free}.`);
    }

    let docs = [base, ownNames, theirs];
    for (const name of new Set([...myRenames.keys(), ...theirRenames.keys()])) {
      const names = [name, myRenames.get(name) ?? name, theirRenames.get(name) ?? name];
      const agreed = merge(names[0], names[1], names[2], (_, a, b) => this.#pick(`The name of ${name}`, a, b));
      if (!myRenames.has(name)) this.notes.push(`They have renamed ${name} to ${agreed}.`);
      this.#renamed.add(agreed);
      docs = docs.map((doc, side) => renameAll(doc, [[names[side], agreed]], types));
    }
    const [inBase, inMine, inTheirs] = docs.map((doc) => new ServiceDocument(doc, types));
    return { base: inBase, mine: inMine, theirs: inTheirs };
  }

  /** @param {Sides} sides */
  #capsules(sides) {
    const { base, mine, theirs } = sides;
    /** @type {Doc} */
    let doc = { capsules: {} };
    /** The instances that stay as one side has them, though the other has removed or replaced them. */
    const upheld = new Map();
    for (const name of fieldsOf(theirs.bodies, mine.bodies)) {
      const side = this.#soleVersion(sides, name);
      if (side && !side.has(name)) continue;
      if (side && base.has(name)) upheld.set(name, side);
      doc = setIn(doc, ['capsules', name], side ? side.body(name) : this.#instance(sides, name));
    }
    const wires = this.#wires(sides, upheld).filter(({ from }) => namesIn(doc).includes(from.instance));
    return new ServiceDocument(doc, this.#types).withWires(wires).capsules;
  }

  /**
   * Returns the side that decides alone about an instance that is added, removed or given another type.
   * @param {Sides} sides
   * @param {string} name
   */
  #soleVersion({ base, mine, theirs }, name) {
    if (!base.has(name)) return mine.has(name) ? mine : theirs;
    const replacer = [mine, theirs].find((side) => side.body(name).type !== base.body(name).type);
    if (!replacer) return undefined;
    const other = replacer === mine ? theirs : mine;
    const version = (/** @type {ServiceDocument} */ side) => setIn(side.body(name), ['from'], undefined);
    const known = new Set([base, replacer].flatMap((side) => side.wires()).map(wireKey));
    const wired = other.wires().filter((wire) => touches(wire, name) && !known.has(wireKey(wire)));
    const untouched = same(version(other), version(base)) && (replacer.has(name) || !this.#renamed.has(name));
    if (wired.length === 0 && (untouched || same(version(other), version(replacer)))) return replacer;
    const receivers = wired.filter(({ to }) => to.instance !== name).map(({ to }) => to.instance);
    /** @param {ServiceDocument} side */
    const shown = (side) => (side.has(name) ? { ...side.body(name), ...(side === other && receivers.length > 0 && { 'wired to': receivers.join(', ') }) } : undefined);
    return this.#choose({ subject: name, mine: shown(mine), theirs: shown(theirs) }) === 'mine' ? mine : theirs;
  }

  /**
   * Merges an instance's properties, however each is written. Its `from` is theirs, until the wires are merged.
   * @param {Sides} sides
   * @param {string} name
   */
  #instance({ base, mine, theirs }, name) {
    const entries = [base, mine, theirs].map((side) => entriesOf(side.body(name)));
    let body = theirs.body(name);
    for (const key of new Set(entries.flatMap((each) => [...each.keys()]))) {
      const [inBase, inMine, inTheirs] = entries.map((each) => each.get(key));
      const place = (inMine ?? inTheirs ?? inBase)?.place ?? [];
      const onePlace = [inBase, inTheirs].every((entry) => !entry || same(entry.place, place));
      // Where the place differs too, as with `for` and `for_ms`, it goes with the value.
      const [a, b, c] = [inBase, inMine, inTheirs].map((entry) => entry && (onePlace ? entry.value : [entry]));
      const merged = merge(a, b, c, (path, x, y) => {
        const [shownMine, shownTheirs] = onePlace ? [x, y] : [inMine, inTheirs].map((entry) => entry && setIn({}, entry.place, entry.value));
        return this.#choose({ subject: [name, key, ...path].join('.'), mine: shownMine, theirs: shownTheirs }) === 'mine' ? x : y;
      });
      const result = onePlace ? { place, value: merged } : merged?.[0];
      if (inTheirs && !same(inTheirs.place, result?.place)) body = setIn(body, inTheirs.place, undefined);
      if (result && !same(getIn(body, result.place), result.value)) body = setIn(body, result.place, result.value);
    }
    return body;
  }

  /**
   * A wire stays unless one side has removed it, and those that either has added join it.
   * @param {Sides} sides
   * @param {Map<string, ServiceDocument>} upheld
   */
  #wires({ base, mine, theirs }, upheld) {
    const [inBase, inMine, inTheirs] = [base, mine, theirs].map((side) => new Set(side.wires().map(wireKey)));
    const all = [...new Map([theirs, mine].flatMap((side) => side.wires()).map((wire) => [wireKey(wire), wire])).values()];
    /** @param {Link} wire */
    const stays = (wire) => {
      const key = wireKey(wire);
      const owners = [wire.from, wire.to].flatMap(({ instance }) => upheld.get(instance) ?? []);
      if (owners.length > 0) return owners.every((side) => (side === mine ? inMine : inTheirs).has(key));
      return !inBase.has(key) || (inMine.has(key) && inTheirs.has(key));
    };
    let wires = all.filter(stays);

    // Where both have replaced one wire, as by putting something into it, both ways would deliver each signal twice.
    const replaced = base.wires().filter((wire) => !inMine.has(wireKey(wire)) && !inTheirs.has(wireKey(wire)));
    for (const input of new Map(replaced.map(({ to }) => [outputName(to), to])).values()) {
      const into = wires.filter(({ to }) => same(to, input));
      const [onlyMine, onlyTheirs] = [inTheirs, inMine].map((other) => into.filter((wire) => !other.has(wireKey(wire)) && !inBase.has(wireKey(wire))));
      if (onlyMine.length === 0 || onlyTheirs.length === 0) continue;
      const [shownMine, shownTheirs] = [onlyMine, onlyTheirs].map((own) => `from ${own.map(({ from }) => outputName(from)).join(', ')}`);
      const choice = this.#choose({ subject: `The wires to ${outputName(input)}`, mine: shownMine, theirs: shownTheirs, both: true });
      const dropped = { mine: onlyTheirs, theirs: onlyMine, both: /** @type {Link[]} */ ([]) }[choice];
      wires = wires.filter((wire) => !dropped.includes(wire));
    }
    return wires;
  }
}

/**
 * @param {Link} wire
 * @param {string} name
 */
const touches = ({ from, to }, name) => from.instance === name || to.instance === name;
