// Charts and boards with the module history.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cuttableLine, range, until } from '../js/support.js';
import { becomes, button, cardOf, chartTexts, chooseSave, columnsOf, fieldsOf, focusOf, save, shows, tilesOf, valuesOf, visit, wholeFile } from './browser.js';
import { Host, relays } from './host.js';

const host = await Host.start(wholeFile, {
  'services/main.yaml': `${relays('spiky', 'cut', 'keys', 'few', 'old')}  tick: {type: simulator, end: 1000000000, interval_ms: 100, count: 30}\n`,
}, ['--module', 'history']);
const pageOf = (address, fields) => `${address}/ui/#service=main&folded=1&${fields}`;

test('a chart opens filled, and joins the live signals with no hole or repeat', async (t) => {
  await until(async () => (await host.history('main/tick?limit=1'))[0]?.value > 300);
  const page = await visit(t, pageOf(host.url, 'watch=main/tick&span=300'));
  const card = cardOf(page, 'main/tick');
  await shows(card, /\d{3} received/);
  const lines = await until(async () => {
    const saved = await save(card);
    return saved[0] === '{"gap":"trimmed"}' && saved;
  });
  const values = valuesOf(lines.slice(1));
  assert.deepEqual(values, range(values[0], values.at(-1)));
  assert.ok(!(await chartTexts(page)).includes('not loaded'));
});

test('what the page missed in a cut comes from the history', async (t) => {
  await host.send('main/cut', 1, 2);
  const line = await cuttableLine(t, host.url);
  const page = await visit(t, pageOf(line.url, 'watch=main/cut;as=list,main/few'));
  const card = cardOf(page, 'main/cut');
  await host.send('main/few', { key: 'f1', state: false }, { key: 'f2', state: false });
  await becomes(() => tilesOf(cardOf(page, 'main/few')), ['f1 OK', 'f2 OK']);
  await shows(page.locator('#link'), /Live/);
  line.cut();
  await shows(card, /Not live/);
  await host.send('main/cut', '3.0');
  await host.send('main/few', { key: 'f2', state: true });
  line.mend();
  await shows(page.locator('#link'), /Live/);
  await host.send('main/cut', 4);
  await becomes(async () => (await card.locator('.values li').allInnerTexts()).map((row) => row.split('\n').at(-1)), ['4', '3.0', '2', '1']);
  await becomes(() => tilesOf(cardOf(page, 'main/few')), ['f2 Alarm', 'f1 OK']);
  await becomes(() => page.locator('.tile.doubtful').count(), 0);
});

test('a spike stays visible from seconds to weeks; the span is in the URL, and saves as CSV', async (t) => {
  await host.send('main/spiky', range(1, 3000).map((n) => (n === 1000 ? 100 : 0)));
  const [{ t: spikeTime }] = await until(async () => {
    const lines = await host.history('main/spiky?where=input>0');
    return lines.length > 0 && lines;
  });
  const page = await visit(t, pageOf(host.url, 'watch=main/spiky&span=300'));
  const card = cardOf(page, 'main/spiky');
  const chart = card.locator('.chart');
  const showsSpike = () => until(async () => (await chartTexts(page)).includes('100') && (await columnsOf(card, '--series-0')).some(({ top }) => top < 0.12));
  await chart.waitFor();
  await showsSpike();
  assert.deepEqual((await save(card, 'CSV')).slice(1).filter((row) => !row.includes('interrupted')).length, 3000);
  await page.getByLabel('Time shown').selectOption({ label: '28 d' });
  await until(async () => (await chartTexts(page)).some((text) => /^[A-Z][a-z]{2} \d+$/.test(text)));
  await showsSpike();

  await page.goto(pageOf(host.url, `watch=main/spiky&span=4&to=${new Date(spikeTime + 200).toISOString()}`));
  await showsSpike();
  const { x, y, width, height } = await chart.boundingBox();
  await page.mouse.move(x + width * 0.3, y + height / 2);
  await page.mouse.down();
  await page.mouse.move(x + width * 0.8, y + height / 2, { steps: 3 });
  await page.mouse.up();
  await until(() => Date.parse(fieldsOf(page).to) < spikeTime - 1500);
  await becomes(() => card.locator('.reading').textContent(), '');
  assert.equal(await chart.isVisible(), true);
  await chooseSave(card, 'CSV');
  await shows(card, /Nothing to save/);

  await button(page, 'Resume').click();
  await chart.press('-');
  await becomes(() => [fieldsOf(page).span, fieldsOf(page).to], ['8', undefined]);
  await chart.hover();
  await page.keyboard.down('Control');
  await page.mouse.wheel(0, 100);
  await page.keyboard.up('Control');
  await becomes(() => fieldsOf(page).span, '12');
  await chart.press('Shift+ArrowLeft');
  await until(() => fieldsOf(page).to);
});

test('a board of 2,000 keys fills from the history, with trouble first; a tile opens its chart', async (t) => {
  await host.send('main/keys', range(1, 2000).map((n) => ({ key: `f${n}`, state: n === 1500, value: { temp: n / 2 } })));
  const page = await visit(t, pageOf(host.url, 'watch=main/keys&span=300'));
  const card = cardOf(page, 'main/keys');
  await shows(card, /1 in alarm\s+2,000 keys/);
  await becomes(async () => (await tilesOf(card)).slice(0, 3), ['f1500 Alarm', 'f1 OK', 'f2 OK']);
  assert.ok((await tilesOf(card)).length < 100, 'only the tiles in view are in the page');
  await shows(card.locator('.tile').first(), /f1500\s+\d+ (s|min)\s+Alarm\s+temp 750/);

  await host.send('main/keys', { key: 'f1999', state: true, value: { temp: 1 } }, { key: 'f1500', state: false, value: { temp: 2 } });
  await becomes(async () => (await tilesOf(card)).slice(0, 2), ['f1999 Alarm', 'f1 OK']);
  await card.locator('.tile').first().press('End');
  await until(async () => /^f2000\n/.test(await focusOf(page)));

  await card.getByLabel('Find a key').fill('1500');
  await becomes(() => tilesOf(card), ['f1500 OK']);
  await card.locator('.tile').press('Enter');
  const series = cardOf(page, 'main/keys [f1500]');
  await shows(series.locator('.legend'), /state\s+false\s+value\.temp\s+2/);
  await becomes(async () => valuesOf(await save(series)).map(({ value }) => value.temp), [750, 2]);
});

test('a board that is held shows how things stood then', async (t) => {
  await host.send('main/old', { key: 7, state: true });
  const { t: raised } = await until(async () => (await host.history('main/old?last=1'))[0]);
  await until(() => Date.now() > raised + 2);
  await host.send('main/old', { key: '7', state: false }, { key: 8, state: false });
  const page = await visit(t, pageOf(host.url, `watch=main/old&to=${new Date(raised + 1).toISOString()}`));
  await becomes(() => tilesOf(page), ['7 Alarm']);
  await shows(cardOf(page, 'main/old'), /As it was at/);
  await button(page, 'Resume').click();
  await becomes(() => tilesOf(page), ['7 OK', '8 OK']);
});
