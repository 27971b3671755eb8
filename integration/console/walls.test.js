// Boards and walls take their state from the host.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { range, until } from '../js/support.js';
import { becomes, button, cardOf, holdBack, inView, shows, tilesOf, visit, wholeFile } from './browser.js';
import { freezers, Host, relays } from './host.js';

const spares = range(1, 9).map((n) => `r${n}`);
const host = await Host.start(wholeFile, {
  'services/before.yaml': freezers('warm', 'for: 100ms'),
  'services/changed.yaml': freezers(),
  'services/slow.yaml': freezers(),
  'services/many.yaml': freezers(),
  'services/kinds.yaml': `capsules:
  probe: {type: relay}
  silent: {type: watchdog, from: probe, key: input.id, after: 100ms, expect: [never]}
  single: {type: alarm, from: probe, raise: input.temp > 0}
  logic: {type: alarm, from: probe, key: input.id, raise: input.temp > 0, severity: none}
`,
  'services/spare.yaml': relays(...spares),
});
const WALL = { viewport: { width: 1280, height: 720 } };
const isRed = (page) => page.locator('.vitals').evaluate((line) => getComputedStyle(line).color === 'rgb(255, 255, 255)');

test('without the history, a board has what rose before it was opened, since when, and the present reading', async (t) => {
  await host.send('before/probe', { id: 'dairy', temp: -14 }, { id: 'fish', temp: -20 });
  const { since } = await until(async () => (await host.alarms.list({ service: 'before' })).alarms[0]);
  const page = await visit(t, `${host.url}/ui/#service=before&folded=1&watch=before/warm`, { timezoneId: 'Asia/Kolkata' });
  const card = cardOf(page, 'before/warm');
  await becomes(() => tilesOf(card), ['dairy Alarm', 'fish OK']);
  await host.send('before/probe', '{"id":"dairy","temp":4.0}', { id: 'fish', temp: -21 });
  const local = new Date(since).toLocaleTimeString('en-GB', { timeZone: 'Asia/Kolkata', timeStyle: 'short' });
  await shows(card, new RegExp(`dairy\\s+since ${local}\\s+Alarm\\s+temp 4\\.0\\s+fish.*OK\\s+temp -21`, 's'));

  await host.send('before/probe', { id: 'fish', temp: null });
  await becomes(() => tilesOf(card), ['dairy Alarm', 'fish Unknown']);
  await host.manage.call('/services/before/state?key=fish', { method: 'DELETE' });
  await becomes(() => tilesOf(card), ['dairy Alarm']);
});

test('a board says that it is connecting until the host has told it of the keys', async (t) => {
  await host.send('slow/probe', { id: 'dairy', temp: -20 });
  const page = await visit(t, `${host.url}/ui/icon.svg`);
  const releaseWorker = await holdBack(page, '**/worker.js');
  const releaseKeys = await holdBack(page, '**/alarms/keys?*');
  await page.goto(`${host.url}/ui/#watch=slow/warm&wall=1`);
  const card = cardOf(page, 'slow/warm');
  await shows(card, /Connecting/);
  releaseWorker();
  await shows(card, /Not live: the host has not confirmed|Waiting for a signal/);
  assert.doesNotMatch(await card.innerText(), /Waiting for a signal/);
  releaseKeys();
  await becomes(() => tilesOf(card), ['dairy OK']);
});

test('a watchdog and an alarm without keys have such a board too; an alarm that is not listed has what the page hears', async (t) => {
  await host.send('kinds/probe', { id: 'f1', temp: 1 });
  const page = await visit(t, `${host.url}/ui/#service=kinds&folded=1&watch=kinds/silent,kinds/single,kinds/logic`);
  t.after(async () => {
    await host.manage.call('/services/kinds', { method: 'DELETE' });
    await host.alarms.acknowledge({ filter: { service: 'kinds' }, through: (await host.alarms.list()).newest });
  });
  await becomes(() => tilesOf(cardOf(page, 'kinds/silent')), ['f1 Alarm', 'never Alarm']);
  await shows(cardOf(page, 'kinds/single').locator('.tile'), /Alarm\s+temp 1 · id f1/);
  await shows(page.locator('#link'), /^Live/);
  await host.send('kinds/probe', { id: 'f2', temp: -1 });
  await shows(cardOf(page, 'kinds/single').locator('.tile'), /OK/);
  await shows(cardOf(page, 'kinds/logic'), /f2.*OK.*Only keys that have been heard since/s);
});

test('a wall whose alarm is renamed, or whose service is stopped or deleted, shows no OK', async (t) => {
  await host.send('changed/probe', { id: 'f1', temp: -20 });
  const page = await visit(t, `${host.url}/ui/#watch=changed/warm&wall=1`, WALL);
  const card = cardOf(page, 'changed/warm');
  async function shown(line, tile) {
    await shows(page.locator('#link'), line);
    await becomes(() => tilesOf(card), [tile]);
    assert.equal(await isRed(page), tile === 'f1 Unknown');
  }
  await shown(/^Live/, 'f1 OK');
  await host.manage.control('changed', 'stop');
  await shown(/Not live: the service changed is stopped/, 'f1 Unknown');
  await host.manage.control('changed', 'start');
  await shown(/^Live/, 'f1 OK');

  await host.apply('changed', freezers('hot'));
  await host.send('changed/probe', { id: 'f1', temp: 0 });
  await shown(/Not live: the service changed has no instance warm/, 'f1 Unknown');
  await shows(page.locator('#worst'), /f1 in changed\/hot/);
  await host.apply('changed', freezers());
  await shown(/^Live/, 'f1 Alarm');
  await host.manage.call('/services/changed', { method: 'DELETE' });
  await shown(/Not live: there is no service changed/, 'f1 Unknown');
});

test("a wall's line is red for a terminal that does not exist and for a past time, and keys do not pause it", async (t) => {
  const page = await visit(t, `${host.url}/ui/#watch=spare/r1,spare/nothing&wall=1`, WALL);
  await shows(page.locator('#link'), /1 of 2 cards not live: the service spare has no instance nothing/);
  assert.equal(await isRed(page), true);
  await page.goto(`${host.url}/ui/#watch=spare/r1&wall=1`);
  await shows(page.locator('#link'), /^Live/);
  await host.send('spare/r1', 1);
  await page.locator('.chart').press('Shift+ArrowLeft');
  await host.send('spare/r1', 2);
  await shows(page.locator('.reading'), /^2$/);
  assert.equal(await isRed(page), false);
  await page.goto(`${host.url}/ui/#watch=spare/r1&wall=1&to=${new Date().toISOString()}`);
  await shows(page.locator('#link'), /Paused/);
  assert.equal(await isRed(page), true);
  await page.goto(`${host.url}/ui/#watch=spare/r1&wall=0`);
  await button(page, 'Wall').waitFor();
});

test('on a wall a red tile is in view, after a search and a scroll and as the last of ten cards', async (t) => {
  await host.send('many/probe', range(1, 500).map((n) => ({ id: `f${n}`, temp: n === 250 ? 0 : -20 })));
  const page = await visit(t, `${host.url}/ui/#service=many&folded=1&watch=${spares.map((name) => `spare/${name}`)},many/warm`, WALL);
  const card = cardOf(page, 'many/warm');
  await card.scrollIntoViewIfNeeded();
  await card.getByLabel('Find a key').fill('f1');
  await shows(card, /of 500 keys/);
  await card.locator('.board').evaluate((board) => board.scrollTo(0, 400));
  await button(page, 'Wall').click();
  await becomes(async () => (await tilesOf(card))[0], 'f250 Alarm');
  await until(() => inView(card.locator('.tile.trouble')));
  assert.equal(await inView(page.locator('#worst li', { hasText: 'f250 is too warm' })), true);
});
