import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cuttableLine, inject, open, range, record, until, url } from '../js/support.js';
import { button, cardOf, chartTexts, extentOf, listening, save, shows, visit } from './browser.js';

const valuesOf = (lines) => lines.map((line) => JSON.parse(line).value);

test('a click on a terminal watches it, and the URL holds the view', async (t) => {
  const page = await visit(t, `${url}/`);
  await button(page, 'Watch main/tick/count').click();
  await button(page, 'Watch main/plain:in').click();
  await page.getByLabel('Time shown').selectOption('10');
  await page.getByLabel('Transport').selectOption('poll');
  assert.equal(page.url(), `${url}/ui/#watch=main/tick/count,main/plain:in&span=10&via=poll`);

  await page.reload();
  await shows(page.locator('.vitals'), /Live over long poll\s+[1-9][\d.]* signals\/s\s+Backlog\s+\d+ of 100\s+Lost 0/);
  await listening(page, 'main/plain:in');
  await until(() => extentOf(cardOf(page, 'main/tick/count'), '--series-0'));
  assert.equal(await button(page, 'Watch main/tick/count').getAttribute('aria-pressed'), 'true');
  await button(cardOf(page, 'main/tick/count'), 'Stop watching').click();
  await cardOf(page, 'main/tick/count').waitFor({ state: 'detached' });
  await page.goBack();
  await cardOf(page, 'main/tick/count').waitFor();
});

test('a chart has axes, and keeps one spike among thousands of signals', async (t) => {
  const page = await visit(t, `${url}/ui/#watch=main/plain&span=300`);
  const card = await listening(page, 'main/plain');
  await inject('plain', range(1, 5000).map((n) => ({ 2000: 100, 3000: -100 })[n] ?? 0));
  await shows(card, /5,000 received/);
  await until(async () => {
    const extent = await extentOf(card, '--series-0');
    return extent?.top < 0.12 && extent.bottom > 0.8;
  });
  const texts = await chartTexts(page);
  assert.ok(['-100', '0', '100'].every((label) => texts.includes(label)) && texts.some((text) => /^\d\d:\d\d:\d\d$/.test(text)), String(texts));
});

test("a map's numbers are charted; other values are listed, and saved exactly", async (t) => {
  const page = await visit(t, `${url}/ui/#watch=main/plain`);
  const card = await listening(page, 'main/plain');
  await inject('plain', ['"hello"', 'true', '[1,9007199254740993]']);
  await shows(card.getByRole('list'), /\[1,9007199254740993\].*true.*"hello"/s);
  await inject('plain', ['{"a":{"b":-9223372036854775808},"c":2.5,"d":"text"}']);
  await shows(card.locator('.legend'), /^a\.b\s+-9223372036854775808\s+c\s+2\.5000$/);
  await until(() => extentOf(card, '--series-1'));
  await card.getByTitle('c', { exact: true }).click();
  await until(async () => !(await extentOf(card, '--series-1')));
  assert.deepEqual((await save(card)).map((line) => line.replace(/^\{"t":\d{13},/, '')), [
    '"type":"string","value":"hello"}',
    '"type":"bool","value":true}',
    '"type":"list","value":[1,9007199254740993]}',
    '"type":"map","value":{"a":{"b":-9223372036854775808},"c":2.5,"d":"text"}}',
  ]);
});

test('pause holds the view and what is saved, and misses nothing', async (t) => {
  const page = await visit(t, `${url}/ui/#watch=main/plain&span=300`);
  const card = await listening(page, 'main/plain');
  await inject('plain', [1, 2]);
  await shows(card, /2 received/);
  await button(page, 'Pause').click();
  await shows(page.locator('#rate'), /^0$/);
  await inject('plain', range(3, 200));
  await shows(page.locator('#rate'), /^[1-9]/);
  assert.match(await card.innerText(), /\b2 received/);
  assert.deepEqual(valuesOf(await save(card)), [1, 2]);
  await button(page, 'Resume').click();
  await shows(card, /200 received/);
  assert.deepEqual(valuesOf(await save(card)), range(1, 200));
});

test('history shows at once; after a cut each signal comes once, and a gap is drawn with its count', async (t) => {
  const witness = await record(open(t), 'main/kept').live();
  await inject('kept', range(1, 20));
  const line = await cuttableLine(t);
  const page = await visit(t, `${line.url}/ui/#watch=main/kept&span=300`);
  const card = cardOf(page, 'main/kept');
  await shows(card, /20 received/);

  line.cut();
  await shows(page.locator('#link'), /Connecting/);
  await shows(page.locator('#notices'), /not answering/);
  await inject('kept', range(21, 150));
  await until(() => witness.values.includes(150));
  line.mend();
  await shows(card, /30 lost.*120 received/s);
  await shows(page.locator('.vitals'), /Live over the feed.*Lost 30/s);
  await shows(page.locator('#notices'), /^$/);
  assert.ok((await chartTexts(page)).includes('30 lost'));
  const lines = await save(card);
  assert.equal(lines.splice(20, 1)[0], '{"gap":"lost","count":30}');
  assert.deepEqual(valuesOf(lines), [...range(1, 20), ...range(51, 150)]);
});

test('slow frames slow the drawing, which recovers', async (t) => {
  const page = await visit(t, `${url}/ui/#watch=main/tick/count`);
  await page.evaluate(() => {
    const { prototype } = CanvasRenderingContext2D;
    const { clearRect } = prototype;
    window.restore = () => (prototype.clearRect = clearRect);
    prototype.clearRect = () => {
      for (const end = performance.now() + 80; performance.now() < end; );
    };
  });
  await shows(page.locator('#pace'), /slowed/);
  await page.evaluate(() => window.restore());
  await shows(page.locator('#pace'), /normal/);
});

test('six polls over HTTP/1.1 bring a warning, and five do not', async (t) => {
  const page = await visit(t, `${url}/ui/#via=poll&watch=main/plain,main/plain:in,main/kept,main/kept:in,main/gate/true`);
  await shows(page.locator('#link'), /long poll/);
  assert.equal(await page.locator('#notices').innerText(), '');
  await button(page, 'Watch main/gate/false').click();
  await shows(page.locator('#notices'), /HTTP\/1\.1.*six connections/);
});

test('markup in a value, a key, a name or an error stays text', async (t) => {
  const markup = '<img src=x onerror=alert(1)>';
  const quoted = new RegExp(markup.replace(/[()]/g, '\\$&'));
  const page = await visit(t, `${url}/ui/#service=${encodeURIComponent(markup)}&watch=main/plain,${encodeURIComponent(markup)}`);
  await shows(page.locator('#notices'), quoted);
  await shows(cardOf(page, markup).locator('.note'), quoted);
  const card = await listening(page, 'main/plain');
  await inject('plain', [JSON.stringify(markup)]);
  await shows(card.getByRole('list'), quoted);
  await inject('plain', [JSON.stringify({ [markup]: 1 })]);
  await shows(card.locator('.legend'), quoted);

  await page.getByRole('link', { name: /^main/ }).click();
  await button(page, 'Open tick').click();
  await page.getByLabel('interval_ms').fill(markup);
  await button(page, 'Save').click();
  await shows(page.locator('#property-interval_ms-error'), /<img src=x/);
  assert.equal(await page.locator('img:not(.brand img)').count(), 0);
});
