// Reads and changes a service document in the `capsules` form. Each change returns a copy, and touches as little as it can.

import { getIn, isMap, same, setIn } from '../common/json.js';
import { DEFAULT_TERMINAL } from '../sdk.js';

/** @import { Link } from '../js/src/manage.js' */
/** @import { Capsule, Instance } from '../shell/host.js' */
/** @import { Doc } from './draft.js' */

/** @typedef {{ input: string, source: string }} Feed One item of a `from`: the input as it is written, and INSTANCE[/OUTPUT]. */

/** The input that stands for one more, on an instance whose links name its inputs. */
export const NEW_INPUT = '+';
/** What `from` calls the default input. */
const DEFAULT_INPUT = 'in';

/**
 * Says what is wrong with a name for a service or an instance, or nothing.
 * @param {string} name
 * @param {string[]} taken
 */
export function flawOfName(name, taken) {
  if (!/^[\w-]{1,63}$/.test(name)) return 'A name has 1 to 63 letters, digits, _ or -.';
  return taken.includes(name) ? 'That name is taken.' : '';
}

/**
 * @param {string} wanted
 * @param {string[]} taken
 */
export function freeName(wanted, taken) {
  let name = wanted;
  for (let number = 2; taken.includes(name); number++) name = `${wanted.slice(0, 56)}_${number}`;
  return name;
}

/** @param {Doc} doc */
export const namesIn = (doc) => Object.keys(doc.capsules ?? {});

/** @param {Link['from']} end */
export const outputName = ({ instance, terminal }) => (terminal === DEFAULT_TERMINAL ? instance : `${instance}/${terminal}`);

/** @param {Link} wire */
export const wireKey = ({ from, to }) => `${outputName(from)} ${outputName(to)}`;

/**
 * Returns the terminal that is meant where none is named: the default one, or the only one.
 * @param {string[]} terminals
 */
const implied = (terminals) => (terminals.length === 1 ? terminals[0] : DEFAULT_TERMINAL);

/** A document together with the capsule types, which say what its names mean. */
export class ServiceDocument {
  #doc;
  #types;
  /** @type {Link[] | undefined} */
  #wires;

  /**
   * @param {Doc} doc
   * @param {Capsule[]} types
   */
  constructor(doc, types) {
    this.#doc = doc;
    this.#types = types;
  }

  get names() {
    return namesIn(this.#doc);
  }

  /** @returns {Record<string, Doc>} */
  get bodies() {
    return this.#doc.capsules ?? {};
  }

  /** @param {string} name */
  has(name) {
    return Object.hasOwn(this.bodies, name);
  }

  /**
   * @param {string} name
   * @returns {Doc} Empty if there is no such instance.
   */
  body(name) {
    return getIn(this.bodies, [name]) ?? {};
  }

  /** @param {string} name */
  typeOf(name) {
    const type = getIn(this.#doc, ['capsules', name, 'type']);
    return this.#types.find((each) => each.name === type);
  }

  /** @returns {Instance[]} */
  instances() {
    return namesIn(this.#doc).map((name) => {
      const { type = '', at } = getIn(this.#doc, ['capsules', name]) ?? {};
      const declared = this.typeOf(name);
      const linked = [...new Set(this.#feedsOf(name).map(({ input }) => this.#inputOf(name, input))), NEW_INPUT];
      const place = Array.isArray(at) ? at.map((number) => Number(JSON.stringify(number))) : undefined;
      return { name, type: String(type), inputs: declared?.linked_inputs ? linked : (declared?.inputs ?? []), outputs: declared?.outputs ?? [], at: place };
    });
  }

  /** Returns all that is written in a `from`, also where an end does not exist. */
  wires() {
    this.#wires ??= this.names.flatMap((name) => this.#feedsOf(name).map((feed) => this.#linkOf(name, feed)));
    return this.#wires;
  }

  /** Returns the wires whose two ends exist. The host's check names the others. */
  links() {
    return this.wires().filter(({ from, to }) => {
      const receiver = this.typeOf(to.instance);
      return this.typeOf(from.instance)?.outputs.includes(from.terminal) && (receiver?.linked_inputs || receiver?.inputs.includes(to.terminal));
    });
  }

  /**
   * @param {string} type
   * @returns {{ doc: Doc, name: string }}
   */
  add(type) {
    const name = freeName(type.replace(/[^\w-]/g, '_').slice(0, 63), namesIn(this.#doc));
    return { doc: setIn(this.#doc, ['capsules', name], { type }), name };
  }

  /**
   * Removes an instance, and the wires that come from it.
   * @param {string} name
   */
  remove(name) {
    const unwired = this.#mapFeeds((feed) => (feed.source.split('/')[0] === name ? [] : [feed]));
    return setIn(unwired, ['capsules', name], undefined);
  }

  /**
   * @param {string} name
   * @param {string} newName
   */
  rename(name, newName) {
    const rewired = this.#mapFeeds(({ input, source }) => {
      const [instance, ...output] = source.split('/');
      return [{ input, source: instance === name ? [newName, ...output].join('/') : source }];
    });
    const capsules = Object.entries(rewired.capsules).map(([each, body]) => [each === name ? newName : each, body]);
    return { ...rewired, capsules: Object.fromEntries(capsules) };
  }

  /** @param {Link} link */
  connect({ from, to }) {
    const inputs = this.#feedsOf(to.instance).map(({ input }) => input);
    const terminal = to.terminal === NEW_INPUT ? freeName(from.instance, inputs) : to.terminal;
    return this.withWires([...this.wires(), { from, to: { instance: to.instance, terminal } }]);
  }

  /** @param {Link[]} links */
  disconnect(links) {
    const keys = new Set(links.map(wireKey));
    return this.withWires(this.wires().filter((wire) => !keys.has(wireKey(wire))));
  }

  /**
   * Makes these the wires. Those that are there already stay as they are written.
   * @param {Link[]} wires
   */
  withWires(wires) {
    let doc = this.#doc;
    for (const name of this.names) {
      const wanted = new Map(wires.filter(({ to }) => to.instance === name).map((wire) => [wireKey(wire), wire]));
      const kept = this.#feedsOf(name).filter((feed) => wanted.has(wireKey(this.#linkOf(name, feed))));
      for (const feed of kept) wanted.delete(wireKey(this.#linkOf(name, feed)));
      doc = this.#withFeeds(doc, name, [...kept, ...Array.from(wanted.values(), (wire) => this.#feedOf(wire))]);
    }
    return doc;
  }

  /**
   * Renames an input of an instance whose links name its inputs.
   * @param {string} name
   * @param {string} input
   * @param {string} newInput
   */
  renameInput(name, input, newInput) {
    return this.#withFeeds(this.#doc, name, this.#feedsOf(name).map((feed) => (this.#inputOf(name, feed.input) === input ? { ...feed, input: newInput } : feed)));
  }

  /**
   * @param {Link} wire
   * @returns {Feed}
   */
  #feedOf({ from, to }) {
    const receiver = this.typeOf(to.instance);
    const plain = to.terminal === DEFAULT_TERMINAL || (!receiver?.linked_inputs && receiver?.inputs.length === 1);
    const isImplied = from.terminal === implied(this.typeOf(from.instance)?.outputs ?? []);
    return { input: plain ? DEFAULT_INPUT : to.terminal, source: isImplied ? from.instance : `${from.instance}/${from.terminal}` };
  }

  /**
   * @param {string} name
   * @returns {Feed[]}
   */
  #feedsOf(name) {
    const from = getIn(this.#doc, ['capsules', name, 'from']) ?? [];
    /** @param {unknown} sources */
    const listed = (sources) => [sources].flat().map(String);
    if (isMap(from)) return Object.entries(from).flatMap(([input, sources]) => listed(sources).map((source) => ({ input, source })));
    // Where links name the inputs, a plain list names them after the instances.
    const linked = this.typeOf(name)?.linked_inputs;
    return listed(from).map((source) => ({ input: linked ? source.split('/')[0] : DEFAULT_INPUT, source }));
  }

  /**
   * Writes a `from` in its shortest form, unless it says the same already.
   * @param {Doc} doc
   * @param {string} name
   * @param {Feed[]} feeds
   * @returns {Doc}
   */
  #withFeeds(doc, name, feeds) {
    if (same(feeds, this.#feedsOf(name))) return doc;
    const inputs = [...new Set(feeds.map(({ input }) => input))];
    const byInput = Object.fromEntries(inputs.map((input) => {
      const sources = feeds.filter((feed) => feed.input === input).map(({ source }) => source);
      return [input, sources.length === 1 ? sources[0] : sources];
    }));
    const plain = feeds.length === 0 || (same(inputs, [DEFAULT_INPUT]) && !this.typeOf(name)?.linked_inputs);
    return setIn(doc, ['capsules', name, 'from'], plain ? byInput[DEFAULT_INPUT] : byInput);
  }

  /** @param {(feed: Feed, receiver: string) => Feed[]} replace */
  #mapFeeds(replace) {
    let doc = this.#doc;
    for (const name of namesIn(doc)) doc = this.#withFeeds(doc, name, this.#feedsOf(name).flatMap((feed) => replace(feed, name)));
    return doc;
  }

  /**
   * @param {string} name
   * @param {string} written
   */
  #inputOf(name, written) {
    const { inputs = [], linked_inputs: linked } = this.typeOf(name) ?? {};
    return written === DEFAULT_INPUT && !inputs.includes(written) ? implied(linked ? [] : inputs) : written;
  }

  /**
   * @param {string} name
   * @param {Feed} feed
   * @returns {Link}
   */
  #linkOf(name, { input, source }) {
    const [instance, terminal = implied(this.typeOf(instance)?.outputs ?? [])] = source.split('/');
    return { from: { instance, terminal }, to: { instance: name, terminal: this.#inputOf(name, input) } };
  }
}
