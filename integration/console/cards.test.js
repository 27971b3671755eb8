// A card shows a value as current only while the host confirms it, and with the digits that were sent.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cuttableLine, range, until } from '../js/support.js';
import { becomes, button, cardOf, chartTexts, columnsOf, fieldsOf, later, listening, save, shows, tilesOf, valuesOf, visit, wholeFile } from './browser.js';
import { freezers, Host, relays } from './host.js';

const host = await Host.start(wholeFile, {
  'services/main.yaml': relays('digits', 'ranged', 'wave', 'odd', 'bytes', 'probe', 'zoomed', 'paused', 'cut', 'moved', 'silent'),
  'services/lab.yaml': 'capsules:\n  tick: {type: ticker, interval_ms: 1000}\n  level: {type: relay}\n',
}, ['--module', 'history', '--module', 'long_poll', '--health-timeout', '10m']); // So a frozen module is not replaced.

async function watch(t, terminal, fields = '', address = host.url, options = undefined) {
  const page = await visit(t, `${address}/ui/#service=main&folded=1&span=300&watch=${terminal}${fields}`, options);
  return { page, card: await listening(page, terminal) };
}

async function readLast(card) {
  await card.locator('.plot:visible').press('ArrowLeft');
  return card.page().locator('#readout');
}

test('legends and readouts have the digits that were sent', async (t) => {
  const { card } = await watch(t, 'main/digits');
  await host.send('main/digits', '{"a":"89014103211118510720","b":"0012345","c":"1.10","d":2.0,"e":9007199254740993}');
  const digits = /a\s+89014103211118510720\s.*b\s+0012345\s.*c\s+1\.10\s.*d\s+2\.0\s.*e\s+9007199254740993/s;
  await shows(card.locator('.legend'), digits);
  await shows(await readLast(card), digits);
  await card.page().reload();
  await shows(card.locator('.legend'), digits);
});

test("a column's range has the digits that were sent", async (t) => {
  const { card } = await watch(t, 'main/ranged');
  await host.send('main/ranged', '9007199254740995', '9007199254740993', '9007199254740997');
  await shows(card, /3 received/);
  await shows(await readLast(card), /9007199254740993 to 9007199254740997\s+mean 9\.00719…e\+15 of 3/);
});

test('a waveform draws a value between two holes, and reads out its digits', async (t) => {
  const { card } = await watch(t, 'main/wave');
  await host.send('main/wave', '[1,null,50,null,2.0]');
  await card.locator('.wave canvas').waitFor();
  await until(async () => {
    const columns = await columnsOf(card, '--series-0');
    return columns.some(({ x, top }) => x > 0.4 && x < 0.6 && top < 0.2) && columns.some(({ x }) => x < 0.1) && columns.some(({ x }) => x > 0.9);
  });
  await shows(await readLast(card), /Item 4\s+2\.0$/);
  await host.send('main/wave', '[1,2,3,4,9007199254740993]');
  await shows(card.page().locator('#readout'), /Item 4\s+9007199254740993$/);
});

test('a nested field named key is shown, and bytes are never charted', async (t) => {
  const { card } = await watch(t, 'main/odd');
  await host.send('main/odd', { key: 'door', lock: { key: 'brass' } });
  await shows(card.locator('.tile'), /door.*brass\s+lock\.key/s);

  await host.apply('raw', "capsules:\n  text: {type: relay}\n  bytes: {type: transform, from: text, expression: 'from_base64(input)'}\n");
  await host.send('raw/text', '"1234"');
  const page = await visit(t, `${host.url}/ui/#service=raw&folded=1&watch=raw/bytes`);
  await shows(cardOf(page, 'raw/bytes').getByRole('list'), /"1234"/);
  assert.equal(await button(page, 'Show as a chart').count(), 0);
});

test('a field that the newest signal lacks is not shown as current', async (t) => {
  const { card } = await watch(t, 'main/probe');
  await host.send('main/probe', { temp: -18, partial: true, rssi: 1 });
  await shows(card.locator('.legend'), /^partial\s+true\s+rssi\s+1\s+temp\s+-18$/);
  await host.send('main/probe', { temp: null, rssi: 2 });
  await shows(card.locator('.legend'), /^partial\s+was true at [\d:]+\s+rssi\s+2\s+temp\s+was -18 at [\d:]+$/);
});

test('a live chart zooms at the pointer, or between two fingers', async (t) => {
  const { page, card } = await watch(t, 'main/zoomed', '', host.url, { hasTouch: true });
  await host.send('main/zoomed', 1);
  await card.locator('.chart canvas').waitFor();
  const { x, y, width, height } = await card.locator('.u-over').boundingBox();
  const place = (share) => ({ x: x + share * width, y: y + height / 2 });
  async function keepsAQuarterInPlace(gesture) {
    const before = Date.now();
    await gesture();
    const { to, span } = await until(() => fieldsOf(page).to && fieldsOf(page));
    const anchor = Date.parse(to) - 750 * span;
    assert.ok(span < 300 && anchor > before - 228_000 && anchor < Date.now() - 222_000, `${span} s up to ${to}`);
  }
  await keepsAQuarterInPlace(async () => {
    await page.mouse.move(place(0.25).x, place(0.25).y);
    await page.keyboard.down('Control');
    await page.mouse.wheel(0, -100);
    await page.keyboard.up('Control');
  });
  await button(page, 'Resume').click();
  await page.getByLabel('Time shown').selectOption('300');
  // Fingers hold the time that is drawn under them. The first frame may have been begun before the change.
  await chartTexts(page);
  await chartTexts(page);
  const screen = await page.context().newCDPSession(page);
  await keepsAQuarterInPlace(async () => {
    await screen.send('Input.dispatchTouchEvent', { type: 'touchStart', touchPoints: [place(0.2), place(0.3)] });
    await screen.send('Input.dispatchTouchEvent', { type: 'touchMove', touchPoints: [place(0.1), place(0.4)] });
    await screen.send('Input.dispatchTouchEvent', { type: 'touchEnd', touchPoints: [] });
  });
});

test('a gap that the history has filled is no longer a loss', async (t) => {
  const line = await cuttableLine(t, host.url);
  const { page, card } = await watch(t, 'main/cut', '', line.url);
  await later(1100); // A loss that the history has just before a gap counts as part of it.
  await host.send('main/cut', 1);
  await shows(card, /1 received/);
  line.cut();
  await shows(card, /Not live/);
  await host.send('main/cut', 2);
  line.mend();
  await shows(page.locator('#link'), /^Live/);
  await shows(card.locator('.reading'), /^2$/);
  await becomes(() => card.locator('.lost').textContent(), '');
  await shows(page.locator('#lost'), /^0$/);
});

test('failures are red only while they go on', async (t) => {
  await host.apply('mended', 'capsules:\n  gate: {type: filter, condition: input.t > 1}\n');
  await host.send('mended/gate', 1);
  const page = await visit(t, `${host.url}/ui/#service=mended`);
  await shows(page.locator('#services'), /mended\s+1 failure/);
  await button(page, '1 failing').waitFor();
  await page.route('**/ui/session*', async (route) => {
    const session = await (await route.fetch()).json();
    await route.fulfill({ json: { ...session, time: session.time + 600_000 } });
  });
  await shows(page.locator('#services'), /mended\s+running/);
  await shows(page.locator('.node'), /1 failed earlier/);
  assert.equal(await button(page, '1 failing').isVisible(), false);
  await page.unrouteAll({ behavior: 'ignoreErrors' });
});

test('a stopped transport gives way to the other, and two are a notice', async (t) => {
  const { page, card } = await watch(t, 'main/moved');
  t.after(() => Promise.all(['signal_feed', 'long_poll'].map((module) => host.switch(module, 'start'))));
  await host.switch('signal_feed', 'stop');
  await shows(page.locator('#link'), /Live over long poll/);
  await shows(page.locator('#notices'), /signal_feed is stopped, so signals come over long poll/);
  await host.send('main/moved', 1);
  await shows(card.locator('.reading'), /^1$/);
  await host.switch('long_poll', 'stop');
  await shows(page.locator('#notices'), /No signal can be watched live/);
  await shows(card, /Not live/);
  await page.getByLabel('Transport').selectOption('poll');
  await host.switch('signal_feed', 'start');
  await shows(page.locator('#link'), /Live over the feed/);
  await shows(page.locator('#notices'), /long_poll is stopped, so signals come over the feed/);
});

for (const [via, module] of [['feed', 'signal_feed'], ['poll', 'long_poll']]) {
  test(`a card is not live while ${module} is frozen, though the host answers`, async (t) => {
    const { page, card } = await watch(t, via === 'feed' ? 'main/silent' : 'lab/level', `&via=${via}`);
    const { pid } = await host.module(module);
    process.kill(pid, 'SIGSTOP');
    await shows(card, /Not live/).finally(() => process.kill(pid, 'SIGCONT'));
    await shows(page.locator('#link'), /^Live/);
  });
}

test('the box finds keys and instances, and gives each terminal of a pattern its own card', async (t) => {
  await host.apply('cold', freezers());
  await host.send('cold/probe', { id: 'dairy', temp: -20 }, { id: 'dairy-2', temp: -20 });
  const page = await visit(t, `${host.url}/ui/#service=main&folded=1`);
  const box = page.getByLabel('Watch a terminal by name');
  const cards = () => page.locator('.card').evaluateAll((all) => all.map((card) => card.ariaLabel));
  const found = { 'dairy': ['cold/warm [dairy]'], 'warm': ['cold/warm'], 'lab/tick': ['lab/tick/count'], 'lab/*': ['lab/level', 'lab/tick/count'] };
  for (const [text, expected] of Object.entries(found)) {
    await box.fill(text);
    await box.press('Enter');
    await becomes(cards, expected);
    await page.goto(`${host.url}/ui/#service=main&folded=1`);
    await becomes(cards, []);
  }
  await box.fill('dair');
  await shows(page.locator('.findings'), /2 results\s+dairy\s+key of cold\/warm\s+dairy-2/);
  await page.locator('.findings button').last().click();
  await becomes(cards, ['cold/warm [dairy-2]']);
  await box.fill('nothing like it');
  await shows(page.locator('.findings'), /No instance, terminal or key/);

  await page.goto(`${host.url}/ui/#service=main&folded=1&watch=lab/tick,lab/*`);
  await shows(cardOf(page, 'lab/tick'), /name an output of tick: count/);
  await shows(cardOf(page, 'lab/*'), /not one SERVICE\/INSTANCE/);
  assert.doesNotMatch(await page.locator('body').innerText(), /__default|received/);
});

test('a board that is neither an alarm nor recorded says since when it has listened', async (t) => {
  const page = await visit(t, `${host.url}/ui/#service=main&folded=1&watch=main/odd:in`);
  const card = await listening(page, 'main/odd:in');
  await host.send('main/odd', { key: 'f1', state: false });
  await becomes(() => tilesOf(card), ['f1 OK']);
  await shows(card, /Only keys that have been heard since/);
});

test("a chart goes by the signals' own times, and a revised summary replaces the one before it", async (t) => {
  await host.apply('timed', `capsules:
  up: {type: relay}
  timed: {type: timestamp, from: up, time: input.ts}
  kw: {type: transform, from: timed, expression: input.kw}
  demand: {type: window, from: kw, interval: 1m, align: true}
`);
  const minute = Math.floor(Date.now() / 60_000) * 60_000;
  const reading = (minutesAgo, kw) => ({ ts: minute - minutesAgo * 60_000, kw });
  const page = await visit(t, `${host.url}/ui/#service=timed&folded=1&span=3600&watch=timed/kw,timed/demand`);
  const [readings, demand] = [await listening(page, 'timed/kw'), await listening(page, 'timed/demand')];
  await host.send('timed/up', reading(45, 10), reading(15, 20));
  await shows(demand.locator('.legend'), /mean\s+10/);
  await host.send('timed/up', reading(45, 90));
  for (const opening of ['live', 'from the history']) {
    await until(async () => (await columnsOf(readings, '--series-0')).some(({ x, top }) => x > 0.2 && x < 0.35 && top < 0.15), `the late peak, ${opening}`);
    await shows(readings.locator('.summary'), /^20\s+1\d min ago/);
    await until(async () => {
      await demand.locator('.chart').press('ArrowLeft');
      return /max\s+90(\.0)?\s.*mean\s+50(\.0)?\s+[\d:.]+\n/s.test(await page.locator('#readout').innerText());
    }, `the revised summary alone, ${opening}`);
    assert.deepEqual(valuesOf(await save(readings)), [10, 20, 90]);
    await page.reload();
  }
});

test('a pause keeps all that the page has received, also what the history lacks', async (t) => {
  const { page, card } = await watch(t, 'main/paused');
  await page.route('**/history/main/paused*', async (route) => {
    const response = await route.fetch();
    const recorded = (await response.text()).split('\n').filter((line) => !/"(value|max)":5000\b/.test(line));
    await route.fulfill({ response, body: recorded.join('\n') });
  });
  await host.send('main/paused', range(1, 600).with(300, 5000));
  await shows(card, /600 received/);
  await later(50);
  const answered = page.waitForResponse(/history\/main\/paused.*step=/);
  await button(page, 'Pause').click();
  await answered;
  await later(500);
  assert.deepEqual(valuesOf((await save(card)).filter((line) => !line.includes('trimmed'))), range(1, 600).with(300, 5000));
  const texts = await chartTexts(page);
  assert.ok(texts.includes('4000'), String(texts));
  await page.unrouteAll({ behavior: 'ignoreErrors' });
});
