// Two people edit one service in the browser. merging.test.js has many more rounds, without one.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { button, controlOf, shows, wholeFile } from './browser.js';
import { apply, documentOf, edit, nameField, reviewOf } from './editing.js';
import { Host } from './host.js';
import { chooseAtRandom, draftOf, editAtRandom, judge, reset } from './people.js';
import { randomness } from './random.js';

const SEED = Number(process.env.EDIT_SEED ?? 1);
const ROUNDS = 2;
const CHOICES = { mine: 'Keep mine', theirs: 'Take theirs', both: 'Keep both' };

const host = await Host.start(wholeFile, {});
const end = (text) => ({ instance: text.split('/')[0], terminal: text.split('/')[1] ?? '__default_terminal_value' });
const wire = (from, to) => ({ from: end(from), to: end(to) });
const sourceOf = ({ from }) => (from.terminal === 'true' ? `${from.instance}/true` : from.instance);
const patch = (service, capsules) => host.manage.call(`/services/${service}`, { method: 'PATCH', body: JSON.stringify({ capsules }) });

/** Takes the steps of people.js in a page. */
async function perform(page, steps) {
  const open = (name) => button(page, `Open ${name}`).press('Enter');
  const actions = {
    async set(name, key, value) {
      if (value === undefined) return; // A duration's field chooses its key itself.
      await open(name);
      await (key === 'description' ? page.locator('#instance-note') : controlOf(page, key === 'for' ? 'for_ms' : key)).fill(String(value));
    },
    rename: (name, newName) => open(name).then(() => nameField(page).fill(newName)),
    remove: (name) => button(page, `Open ${name}`).press('Delete'),
    add: (type) => button(page, 'Add a capsule').click().then(() => page.keyboard.type(`${type}\n`)),
    async wire({ from, to }) {
      await button(page, `Wire from ${from.instance}/${from.terminal === 'true' ? 'true' : 'out'}`).press('Enter');
      await button(page, `Wire to ${to.instance}/in`).press('Enter');
    },
    unwire: (link) => open(link.to.instance).then(() => button(page, `Remove the wire from ${sourceOf(link)} to in`).click()),
  };
  for (const [kind, ...args] of steps) await actions[kind](...args);
}

const insertion = (from, to, condition) => [
  ['add', 'filter'], ['set', 'filter', 'condition', condition], ['unwire', wire(from, to)], ['wire', wire(from, 'filter')], ['wire', wire('filter/true', to)],
];

async function begin(t, service) {
  await reset(host, service);
  await host.manage.control(service, 'start');
  return edit(t, host, service);
}

async function finish(page) {
  await page.getByRole('dialog').locator('.primary').click();
  await shows(page.locator('#notices'), /saved/);
}

test('two people edit one service at random', async (t) => {
  const random = randomness(SEED);
  for (let round = 0; round < ROUNDS; round++) {
    await t.test(`round ${round}`, async (t) => {
      const service = `round${round}`;
      const pages = [await begin(t, service), await edit(t, host, service)];
      const [first, second] = [await draftOf(host, service), await draftOf(host, service)];
      await perform(pages[0], editAtRandom(first, random, 'first'));
      await perform(pages[1], editAtRandom(second, random, 'second'));
      const [theirs, mine] = [first.doc, second.doc];
      await apply(pages[0]);
      await reviewOf(pages[1]);
      await second.refresh();
      const choices = chooseAtRandom(second, random);
      for (const { subject, choice } of choices) {
        const option = button(pages[1], `${CHOICES[choice]} for ${subject}`);
        await option.click();
        await option.waitFor({ state: 'detached' });
      }
      await finish(pages[1]);
      judge({ mine, theirs, result: { capsules: await documentOf(host, service) }, choices, notes: second.notes }, { seed: SEED, round });
      const { state, dirty } = await host.manage.service(service);
      assert.deepEqual([state, dirty], ['running', false]);
    });
  }
});

test('filters that both insert under one name stay apart, and in one wire they are a choice', async (t) => {
  const page = await begin(t, 'filters');
  await perform(page, insertion('door', 'open', 'input.mine'));
  await patch('filters', { filter: { type: 'filter', from: 'valid/true', condition: 'input.theirs' }, warm: { from: 'filter/true' } });
  await shows(await reviewOf(page), /Their changes are kept\.\s+They have an instance filter too, so yours is now filter_2/);
  await patch('filters', { gate: { type: 'relay', from: 'door' }, open: { from: 'gate' } });
  await button(page, 'Apply').click();
  await shows(page.getByRole('dialog'), /The wires to open\s+Mine: from filter_2\/true\s+Theirs: from gate/);
  await button(page, 'Keep both for The wires to open').click();
  await button(page, 'Apply').click();
  await shows(page.locator('#notices'), /saved and applied/);
  const { filter, filter_2: mine, warm, open } = await documentOf(host, 'filters');
  assert.deepEqual([filter.condition, filter.from, warm.from], ['input.theirs', 'valid/true', 'filter/true']);
  assert.deepEqual([mine.condition, mine.from, [open.from].flat().sort()], ['input.mine', 'door', ['filter_2/true', 'gate']]);
});

test('a rename, wires into one input and a duration in two spellings are all merged', async (t) => {
  const page = await begin(t, 'renamed');
  await perform(page, [['set', 'warm', 'clear', 'input.t < 0'], ['wire', wire('warm', 'door')], ['wire', wire('probe', 'log')], ['set', 'open', 'for', '3s']]);
  const { warm } = await documentOf(host, 'renamed');
  await patch('renamed', { warm: null, hot: warm, log: { from: ['hot', 'open', 'door'] }, open: { for_ms: 700 } });
  await shows(await reviewOf(page), /They have renamed warm to hot.*open\.for\s+Mine: for: 3s\s+Theirs: for_ms: 700/s);
  assert.equal(await page.locator('.theirs').count(), 1);
  await button(page, 'Take theirs for open.for').click();
  await button(page, 'Apply').click();
  await shows(page.locator('#notices'), /saved and applied/);
  const { hot, door, log, open } = await documentOf(host, 'renamed');
  assert.deepEqual([hot.clear, door.from, log.from.toSorted(), open.for, open.for_ms], ['input.t < 0', 'hot', ['door', 'hot', 'open', 'probe'], undefined, 700]);
});

test('a wire from what they removed is a choice, and a service that they deleted comes back whole', async (t) => {
  const page = await begin(t, 'removed');
  await perform(page, [['wire', wire('open', 'probe')], ['set', 'warm', 'raise', 'input.t > 7']]);
  await patch('removed', { open: null, log: { from: 'warm' } });
  await shows(await reviewOf(page), /wired to: probe\s+Theirs: removed/);
  await button(page, 'Take theirs for open').click();
  await button(page, 'Apply').waitFor();
  await host.manage.call('/services/removed', { method: 'DELETE' });
  await button(page, 'Apply').click();
  await shows(page.getByRole('dialog'), /Someone else has deleted this service/);
  await finish(page);
  const capsules = await documentOf(host, 'removed');
  assert.deepEqual([Object.keys(capsules), capsules.probe.from, capsules.warm.raise], [['probe', 'door', 'valid', 'warm', 'log'], undefined, 'input.t > 7']);
});

test('a wire whose source does not exist is listed, and can be removed', async (t) => {
  const page = await begin(t, 'loose');
  // As after the upgrade of a module whose capsule has lost an output.
  const capsules = { a: { type: 'relay' }, b: { type: 'relay', from: ['a', 'a/gone'] } };
  await page.route('**/services/loose/load', (route) => route.fulfill({ json: { config: { capsules } }, headers: { ETag: '"loose"' } }));
  await page.reload();
  await button(page, 'Open b').click();
  await shows(page.locator('[data-instance="b"]'), /1 problem/);
  await button(page, 'Remove the wire from a/gone to in').click();
  await page.locator('.node.troubled').waitFor({ state: 'detached' });
  assert.deepEqual(await page.locator('#inspector .source').allInnerTexts(), ['a']);
});
