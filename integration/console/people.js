// Two people who edit one service at random, and what must hold once both have saved.
// Each instance has a description of its own, by which the judge knows it under any name.
import assert from 'node:assert/strict';
import { register } from 'node:module';
import { Endpoint } from '../../sdk/js/src/http.js';

register('./served.js', import.meta.url);
const { Draft } = await import('../../plugins/sig-console/static/editor/draft.js');
const { ServiceDocument } = await import('../../plugins/sig-console/static/editor/document.js');
const { setIn } = await import('../../plugins/sig-console/static/common/json.js');

const DEFAULT = '__default_terminal_value';
const START = {
  capsules: {
    probe: { type: 'relay', description: 'probe' },
    door: { type: 'relay', description: 'door' },
    valid: { type: 'filter', from: 'probe', condition: 'input.t < 99', description: 'valid' },
    warm: { type: 'alarm', from: 'valid/true', raise: 'input.t > 1', for: '2m', description: 'warm' },
    open: { type: 'alarm', from: 'door', raise: 'input.open', for_ms: 500, description: 'open' },
    log: { type: 'relay', from: ['warm', 'open'], description: 'log' },
  },
};

export const reset = (host, service) => host.manage.call(`/services/${service}`, { method: 'PUT', body: JSON.stringify(START) });

/** Returns the editor's own draft of a service, outside of any page. */
export async function draftOf(host, service) {
  const endpoint = new Endpoint(host.url, {});
  async function call(path, options) {
    const answer = await endpoint.request(path, options);
    return { ...answer.json(), etag: answer.headers.get('ETag') ?? undefined };
  }
  const draft = new Draft({ call }, `/services/${service}`, () => {});
  draft.types = (await call('/capsules')).capsules;
  await draft.refresh();
  return draft;
}

const documentIn = (draft) => new ServiceDocument(draft.doc, draft.types);

/** The single steps, as they change a draft. */
export const STEPS = {
  set: (draft, name, key, value) => setIn(draft.doc, ['capsules', name, key], value),
  rename: (draft, name, newName) => documentIn(draft).rename(name, newName),
  remove: (draft, name) => documentIn(draft).remove(name),
  add: (draft, type) => documentIn(draft).add(type).doc,
  wire: (draft, wire) => documentIn(draft).connect(wire),
  unwire: (draft, wire) => documentIn(draft).disconnect([wire]),
};

/** Makes a few changes at random, and returns their steps. */
export function editAtRandom(draft, { below, pick }, who) {
  const steps = [];
  const step = (kind, ...args) => {
    steps.push([kind, ...args]);
    draft.change(STEPS[kind](draft, ...args));
  };
  const names = (type) => documentIn(draft).names.filter((name) => !type || draft.doc.capsules[name].type === type);
  const output = (instance) => ({ instance, terminal: draft.doc.capsules[instance].type === 'filter' ? 'true' : DEFAULT });
  const input = (instance) => ({ instance, terminal: DEFAULT });
  const changes = {
    property(name = pick(names('alarm'))) {
      if (name) step('set', name, pick(['raise', 'clear']), `input.t > ${below(3) + 5}`);
    },
    duration(name = pick(names('alarm'))) {
      if (!name) return;
      const [key, value] = 'for_ms' in draft.doc.capsules[name] && below(2) ? ['for_ms', 1000 + below(3)] : ['for', `${below(3) + 3}s`];
      step('set', name, key === 'for' ? 'for_ms' : 'for', undefined);
      step('set', name, key, value);
    },
    rename(newName = pick(['hot', 'cold', who])) {
      if (!names().includes(newName)) step('rename', pick(names()), newName);
    },
    wire: () => step('wire', { from: output(pick(names())), to: input(pick(names())) }),
    unwire: (wire = pick(documentIn(draft).links())) => wire && step('unwire', wire),
    remove: () => step('remove', pick(names())),
    insert(wire = pick(documentIn(draft).links())) {
      if (!wire) return;
      const { name } = documentIn(draft).add('filter');
      step('add', 'filter');
      step('set', name, 'condition', `input.t > ${below(1000)}`);
      step('set', name, 'description', `${who} ${steps.length}`);
      step('unwire', wire);
      step('wire', { from: wire.from, to: input(name) });
      step('wire', { from: output(name), to: wire.to });
    },
  };
  // To remove an instance and put another in its place is, in the document, to rename and change it.
  const kinds = ['property', 'duration', 'rename', 'wire', 'unwire', ...pick([['remove'], ['insert', 'insert']])];
  for (let count = below(3) + 1; count > 0 || !draft.dirty; count--) changes[pick(kinds)]();
  return steps;
}

/** Returns all that a document says, by "ID PROPERTY" and "ID > ID". */
function factsOf({ capsules }) {
  const facts = new Map();
  for (const [name, { description: id, from = [], for: span, for_ms: ms, ...rest }] of Object.entries(capsules)) {
    for (const [key, value] of Object.entries({ ...rest, name, for: span ?? ms })) facts.set(`${id}|${key}`, value);
    for (const source of [from].flat()) facts.set(`${capsules[source.split('/')[0]].description}|>|${id}`, true);
  }
  return facts;
}

/**
 * Fails unless the result has each change of both, and no other, but for what was chosen against.
 * @param {{ subject: string, choice: string }[]} choices
 */
export function judge({ mine, theirs, result, choices, notes }, context) {
  const [before, after] = [START, result].map(factsOf);
  const sides = { mine: factsOf(mine), theirs: factsOf(theirs) };
  const renumbered = notes.flatMap((note) => [/instance (\S+) too, so yours is now (\S+)\./.exec(note) ?? []]);
  const idsNamed = (name) => [START, mine, theirs].flatMap(({ capsules }) => capsules[name]?.description ?? [])
    .concat(renumbered.filter(([, , now]) => now === name).map(([, was]) => mine.capsules[was].description));
  function concerns({ subject }, fact) {
    const [id, key, receiver] = fact.split('|');
    const [, kind, name, property] = /^(The name of |The wires to )?([^.]+)\.?(.*)$/.exec(subject);
    const ids = idsNamed(name);
    if (kind === 'The wires to ') return ids.includes(receiver);
    if (kind || property) return ids.includes(id) && key === (property || 'name');
    return ids.includes(id) || ids.includes(receiver);
  }
  const explain = (what) => `${what}: ${JSON.stringify({ ...context, choices, notes, mine, theirs, result })}`;
  for (const fact of new Set([before, after, sides.mine, sides.theirs].flatMap((facts) => [...facts.keys()]))) {
    const changers = Object.keys(sides).filter((who) => sides[who].get(fact) !== before.get(fact));
    if (changers.length === 0) assert.equal(after.get(fact), before.get(fact), explain(`nobody changed ${fact}`));
    for (const who of changers.filter((each) => sides[each].get(fact) !== after.get(fact))) {
      const chosen = choices.some((conflict) => ![who, 'both'].includes(conflict.choice) && concerns(conflict, fact));
      const told = who === 'mine' && fact.endsWith('|name') && renumbered.some(([, was]) => was === sides.mine.get(fact));
      assert.ok(chosen || told, explain(`${fact} of ${who} is lost`));
    }
  }
}

/** Settles a draft's conflicts at random, and returns the choices. */
export function chooseAtRandom(draft, { pick }) {
  const choices = [];
  const open = () => draft.conflicts.find(({ subject }) => !choices.some((made) => made.subject === subject));
  for (let conflict = open(); conflict; conflict = open()) {
    const choice = pick(conflict.both ? ['mine', 'theirs', 'both'] : ['mine', 'theirs']);
    choices.push({ subject: conflict.subject, choice });
    draft.resolve(conflict, choice);
  }
  return choices;
}
