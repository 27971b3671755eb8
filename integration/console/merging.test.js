// Two people edit one service, with the editor's drafts and a real host. No change of either is lost without their
// choosing so, and the result always loads. EDIT_SEED repeats a run, and EDIT_ROUNDS makes it longer.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Host } from './host.js';
import { chooseAtRandom, draftOf, editAtRandom, judge, reset, STEPS } from './people.js';
import { randomness } from './random.js';

const SEED = Number(process.env.EDIT_SEED ?? 1);
const ROUNDS = Number(process.env.EDIT_ROUNDS ?? 120);

test('two people edit one service at random', async (t) => {
  const host = await Host.start(t, {});
  const random = randomness(SEED);
  let contested = 0;
  for (let round = 0; round < ROUNDS; round++) {
    await reset(host, 'cold');
    const [first, second] = await Promise.all([draftOf(host, 'cold'), draftOf(host, 'cold')]);
    editAtRandom(first, random, 'first');
    editAtRandom(second, random, 'second');
    const [theirs, mine] = [first.doc, second.doc];
    assert.equal(await first.save(theirs, first.etag), 'saved');
    await second.save(mine, second.etag);
    const { notes } = second;
    const choices = chooseAtRandom(second, random);
    // The host saves only what it can load.
    assert.equal(await second.save(second.doc, second.etag), 'saved');
    const { config: result } = await host.manage.call('/services/cold/config');
    judge({ mine, theirs, result, choices, notes }, { seed: SEED, round });
    if (choices.length > 0) contested++;
  }
  t.diagnostic(`${contested} of ${ROUNDS} rounds needed a choice`);
  assert.ok(contested > 0 && contested < ROUNDS / 2, `${contested} rounds needed a choice`);
});

test('an instance that one has renamed and wired anew, and the other has removed, needs a choice', async (t) => {
  const host = await Host.start(t, {});
  await reset(host, 'cold');
  const [first, second] = await Promise.all([draftOf(host, 'cold'), draftOf(host, 'cold')]);
  first.change(STEPS.remove(first, 'log'));
  second.change(STEPS.rename(second, 'log', 'out'));
  second.change(STEPS.set(second, 'out', 'from', 'probe'));
  await first.save(first.doc, first.etag);
  await second.refresh();
  assert.deepEqual(second.conflicts.map(({ subject }) => subject), ['out']);
});

test('two instances that come back by choice have the wire between them, and each choice can be undone', async (t) => {
  const host = await Host.start(t, {});
  await reset(host, 'cold');
  const [first, second] = await Promise.all([draftOf(host, 'cold'), draftOf(host, 'cold')]);
  first.change(STEPS.set(first, 'log', 'from', ['warm', 'open', 'door']));
  second.change(STEPS.remove(second, 'log'));
  second.change(STEPS.remove(second, 'door'));
  second.change(STEPS.set(second, 'warm', 'for', '5m'));
  await first.save(first.doc, first.etag);
  await second.refresh();
  const merged = second.doc;
  for (const conflict of second.conflicts) second.resolve(conflict, 'theirs');
  assert.deepEqual(second.doc.capsules.log.from, ['warm', 'open', 'door']);
  assert.deepEqual(second.conflicts, []);
  second.undo();
  assert.equal(second.conflicts.length, 1);
  second.undo();
  assert.equal(second.conflicts.length, 2);
  assert.deepEqual(second.doc, merged);
});
