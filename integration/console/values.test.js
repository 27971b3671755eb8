// What a card shows and saves is what was sent.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { range, until } from '../js/support.js';
import { becomes, button, cardOf, chartTexts, chooseSave, columnsOf, later, listening, save, shows, tilesOf, valuesOf, visit, wholeFile } from './browser.js';
import { Host, relays } from './host.js';

const host = await Host.start(wholeFile, {
  'services/main.yaml': `${relays('a', 'b', 'c')}  tick: {type: ticker, interval_ms: 100}\n  gate: {type: filter, from: c, condition: input > 0}\n`,
}, ['--module', 'long_poll']);

async function watch(t, fragment = '', options = undefined) {
  const page = await visit(t, `${host.url}/ui/#service=main&folded=1&watch=main/a${fragment}`, options);
  return { page, card: await listening(page, 'main/a') };
}

for (const via of ['feed', 'poll']) {
  test(`lists, readouts and files keep every value as the host writes it, over ${via}`, async (t) => {
    const { card } = await watch(t, `;as=list&via=${via}`);
    const values = ['"hello"', '2.0', '-0.0', '{"a":2.0}', '"a    b"', '{"l":[9007199254740993],"toJSON":"x"}', '{"__proto__":{"x":1}}', 'true'];
    await host.send('main/a', values);
    for (const number of ['9007199254740993', '123456.7']) {
      await host.send('main/a', number);
      await becomes(() => card.locator('.reading').innerText(), number);
      values.push(number);
    }
    await becomes(() => card.locator('.values code').allInnerTexts(), values.toReversed());
    const lines = await save(card);
    assert.deepEqual(lines.map((line) => /^\{"t":\d{13},"type":"\w+","value":(.*)\}$/.exec(line)?.[1]), values);
  });
}

test('a chart steps from value to value, and its card shows the newest of any type', async (t) => {
  const { page, card } = await watch(t, '&span=10');
  await host.send('main/a', 0);
  await later(500);
  await host.send('main/a', 100);
  await shows(card.locator('.reading'), /^100$/);
  await later(200);
  await host.send('main/a', '"SENSOR FAULT"');
  await shows(card.locator('.reading'), /^"SENSOR FAULT"$/);
  await later(600);
  await button(page, 'Pause').click();
  await shows(page.locator('#link'), /Paused at/);
  const columns = await columnsOf(card, '--series-0');
  const between = columns.filter(({ top, bottom }) => top < 0.7 && bottom > 0.2);
  assert.ok(between.length > 0 && between.length <= 6, `the line is between its two values in ${between.length} columns`);
  assert.ok(columns.at(-1).x < 0.97, 'the line goes on through the fault');
});

test('a chart has axes, and keeps one spike among thousands of signals', async (t) => {
  const { page, card } = await watch(t, '&span=300');
  await host.send('main/a', range(1, 5000).map((n) => ({ 2000: 100, 3000: -100 })[n] ?? 0));
  await shows(card, /5,000 received/);
  await until(async () => {
    const columns = await columnsOf(card, '--series-0');
    return columns.some(({ top }) => top < 0.12) && columns.some(({ bottom }) => bottom > 0.75);
  });
  const texts = await chartTexts(page);
  assert.ok(['-100', '0', '100'].every((label) => texts.includes(label)) && texts.some((text) => /^\d\d:\d\d/.test(text)), String(texts));
});

test('the readout gives each field its own time, to a pointer and to the keyboard', async (t) => {
  const { page, card } = await watch(t, '&span=60');
  await host.send('main/a', { a: 1 });
  await later(1000);
  await host.send('main/a', { b: 50 });
  await shows(card.locator('.legend'), /^a\s+was 1 at [\d:]+\s+b\s+50$/);
  const times = (await save(card)).map((line) => String(JSON.parse(line).t % 1000).padStart(3, '0'));
  await button(page, 'Pause').click();
  await shows(page.locator('#link'), /Paused at/);
  const both = new RegExp(`a\\s+1\\s+[\\d:]+\\.${times[0]}\\s+b\\s+50\\s+[\\d:]+\\.${times[1]}$`);
  const chart = card.locator('.chart');
  const { width, height } = await chart.boundingBox();
  await chart.hover({ position: { x: width - 16, y: height / 2 } });
  await shows(page.locator('#readout'), both);

  await page.mouse.move(0, 0);
  await page.locator('#readout').waitFor({ state: 'hidden' });
  await chart.press('ArrowLeft');
  await shows(page.locator('#readout'), both);
  await chart.press('ArrowLeft');
  await shows(page.locator('#readout'), new RegExp(`a\\s+1\\s+[\\d:]+\\.${times[0]}$`));
});

test('on a phone, a tap gives a readout, and eight long names can be read whole', async (t) => {
  const { page, card } = await watch(t, '&span=300', { viewport: { width: 360, height: 700 }, hasTouch: true, isMobile: true });
  const names = range(1, 8).map((n) => `compressor_discharge_line_temperature_sensor_${n}`);
  await host.send('main/a', Object.fromEntries(names.map((name, i) => [name, i])));
  await shows(card.locator('.legend'), new RegExp(names.join('[^]*')));
  await card.locator('.chart').scrollIntoViewIfNeeded();
  const { width } = await card.locator('.chart').boundingBox();
  await card.locator('.chart').tap({ position: { x: width - 12, y: 40 } });
  await shows(page.locator('#readout'), new RegExp(names.join('[^]*')));
  const clipped = await page.locator('.legend span, #readout p').evaluateAll((parts) => parts.filter((part) => {
    const { left, right, top, bottom } = part.getBoundingClientRect();
    return part.scrollWidth > part.clientWidth + 1 || left < 0 || right > innerWidth || top < 0 || bottom > innerHeight;
  }).length);
  assert.equal(clipped, 0);

  for (const [colorScheme, light] of [['light', true], ['dark', false]]) {
    await page.emulateMedia({ colorScheme });
    assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] > 128), light);
    await until(async () => (await columnsOf(card, '--series-0')).length > 0);
  }
  assert.deepEqual(await page.evaluate(() => [document.documentElement.scrollWidth, document.querySelector('main').scrollWidth]), [360, 360]);
  await page.getByRole('button', { name: 'Services' }).tap();
  await page.getByRole('link', { name: /^main/ }).tap();
  await card.waitFor();
});

test('a list of numbers is a waveform, alone or in a map', async (t) => {
  const { page, card } = await watch(t);
  await host.send('main/a', JSON.stringify(range(0, 100).map((n) => (n === 25 ? 9 : 0))));
  const peak = await until(async () => (await card.locator('.wave canvas').count()) && (await columnsOf(card, '--series-0')).find(({ top }) => top < 0.15));
  assert.ok(peak.x > 0.2 && peak.x < 0.35, `the peak is at ${peak.x}`);
  await host.send('main/a', { left: [1, 2, 3], right: [4, 5, 6] });
  await shows(card.locator('.legend'), /left\s+right/);
  await card.locator('.wave').press('ArrowLeft');
  await shows(page.locator('#readout'), /Item 2\s+left\s+3\s+right\s+6/);
});

test('the URL holds the whole view, and a repeated name adds no step', async (t) => {
  const page = await visit(t, `${host.url}/ui/#service=main`);
  for (const terminal of ['main/a', 'main/b:in', 'main/tick/count']) await button(page, `Watch ${terminal}`).click();
  await listening(page, 'main/b:in');
  await host.send('main/b', { 'x,y;z=%': 1, w: 2 });
  await cardOf(page, 'main/b:in').getByRole('button', { name: /^x,y/ }).click();
  await button(cardOf(page, 'main/tick/count'), 'Show as a list').click();
  await page.getByLabel('Time shown').selectOption('10');
  const look = () => page.locator('.card').evaluateAll((cards) => cards.map((card) => `${card.ariaLabel} ${card.dataset.color}`));
  const all = ['main/a 0', 'main/b:in 1', 'main/tick/count 2'];
  await button(cardOf(page, 'main/a'), 'Stop watching').click();
  await becomes(look, all.slice(1));

  await page.reload();
  await becomes(look, all.slice(1));
  await listening(page, 'main/b:in');
  await host.send('main/b', { 'x,y;z=%': 1, w: 2 });
  await cardOf(page, 'main/b:in').getByRole('button', { name: /^x,y/, pressed: false }).waitFor();
  await cardOf(page, 'main/tick/count').getByRole('list').waitFor();
  assert.equal(await page.getByLabel('Time shown').inputValue(), '10');
  await page.getByLabel('Watch a terminal by name').fill('main/tick/count');
  await page.keyboard.press('Enter');
  await becomes(() => page.getByLabel('Watch a terminal by name').inputValue(), '');
  await page.goBack();
  await becomes(look, all);
});

test('pause holds the view and what is saved, and misses nothing', async (t) => {
  const { page, card } = await watch(t, '&span=300');
  await host.send('main/a', 1, 2);
  await shows(card, /2 received/);
  await later(50);
  await button(page, 'Pause').click();
  await shows(page.locator('#rate'), /^0$/);
  await host.send('main/a', range(3, 200));
  await shows(page.locator('#rate'), /^[1-9]/);
  assert.equal(await card.locator('.reading').innerText(), '2');
  assert.deepEqual(valuesOf(await save(card)), [1, 2]);

  await page.getByLabel('Watch a terminal by name').fill('main/tick/count');
  await page.keyboard.press('Enter');
  await shows(cardOf(page, 'main/tick/count'), /Paused, with no signal known before/);
  await button(page, 'Resume').click();
  await shows(card, /200 received/);
  assert.deepEqual(valuesOf(await save(card)), range(1, 200));
});

test('an idle chart says that there is nothing to save, and the page says how to get history', async (t) => {
  const { page, card } = await watch(t, '&span=1');
  await host.send('main/a', 1);
  await shows(card, /1 received/);
  await later(1200);
  await chooseSave(card, 'JSON Lines');
  await shows(card, /Nothing to save: there is no signal in these 1 s/);
  await chooseSave(card, 'CSV');
  await shows(card, /--module history/);
  await shows(page.locator('#history-advice'), /--module history/);
});

test('a value over the limit of the feed is lost with its cause', async (t) => {
  const { card } = await watch(t);
  await host.send('main/a', JSON.stringify('x'.repeat(70_000)));
  await shows(card, /1 lost: larger than signal_feed\.max_value_bytes/);
});

test('markup in a value, a key, a field, a name or a reason stays text', async (t) => {
  const markup = '<img src=x onerror=alert(1)>';
  const quoted = new RegExp(markup.replace(/[()]/g, '\\$&'));
  const page = await visit(t, `${host.url}/ui/#service=${encodeURIComponent(markup)}&watch=main/a,main/b,${encodeURIComponent(markup)}`);
  await shows(page.locator('#service-error'), quoted);
  await shows(cardOf(page, markup).locator('.warning'), quoted);
  const card = await listening(page, 'main/a');
  await listening(page, 'main/b');
  await host.send('main/a', JSON.stringify(markup));
  await shows(card.getByRole('list'), quoted);
  await host.send('main/a', { [markup]: 1 });
  await shows(card.locator('.legend'), quoted);
  await host.send('main/b', { key: markup, note: markup });
  await becomes(() => tilesOf(cardOf(page, 'main/b')), [`${markup} ${markup}`]);
  await page.locator('.tile').click();
  await shows(cardOf(page, `main/b [${markup}]`).getByRole('list'), quoted);

  await host.send('main/c', JSON.stringify(markup));
  await page.getByRole('link', { name: /^main/ }).click();
  await button(page, 'Open gate').click();
  await shows(page.locator('.failures'), /<img src=x/);
  assert.equal(await page.locator('img:not(.brand img)').count(), 0);
});

test('slow frames slow the drawing, and the bar says so', async (t) => {
  const page = await visit(t, `${host.url}/ui/#service=main&folded=1&watch=main/tick/count`);
  await page.evaluate(() => {
    CanvasRenderingContext2D.prototype.clearRect = () => {
      for (const end = performance.now() + 80; performance.now() < end; );
    };
  });
  await shows(page.locator('#pace'), /slowed/);
});
