// What the page says when signals, modules, the network or the host go missing.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cuttableLine, open, range, record, until } from '../js/support.js';
import { becomes, button, cardOf, chartTexts, columnsOf, holdBack, listening, save, shows, tilesOf, valuesOf, visit, wholeFile } from './browser.js';
import { Host, relays } from './host.js';

const quiet = range(1, 6).map((n) => `q${n}`);
const files = { 'services/main.yaml': `${relays('a', 'kept', 'also_kept', ...quiet)}  items: {type: split}\n` };
const retention = ['--set', 'signal_feed.retain=main/kept/*,main/also_kept/*', '--set', 'signal_feed.retain_signals=100'];
const host = await Host.start(wholeFile, files, ['--module', 'long_poll', ...retention]);
const gapsIn = (lines) => lines.map((line) => JSON.parse(line).gap).filter(Boolean);
const pageOf = (address, fields) => `${address}/ui/#service=main&folded=1&span=300&${fields}`;

test('retained signals show at once; after a cut each comes once, and a gap has its count', async (t) => {
  const witness = await record(open(t, {}, host.url), 'main/kept').live();
  await host.send('main/kept', range(1, 20));
  await until(() => witness.values.includes(20));
  const line = await cuttableLine(t, host.url);
  const page = await visit(t, pageOf(line.url, 'watch=main/kept'));
  const card = cardOf(page, 'main/kept');
  await shows(card, /20 received/);

  line.cut();
  await shows(card, /Not live/);
  await host.send('main/kept', range(21, 150));
  await until(() => witness.values.includes(150));
  line.mend();
  await shows(card, /30 lost\s*120 received/);
  await shows(page.locator('.vitals'), /Live over the feed.*Lost 30\n/s);
  await shows(page.locator('#notices'), /^$/);
  assert.ok((await chartTexts(page)).includes('30 lost'));
  const lines = await save(card);
  assert.equal(lines.splice(20, 1)[0], '{"gap":"lost","count":30}');
  assert.deepEqual(valuesOf(lines), [...range(1, 20), ...range(51, 150)]);
});

test('a killed feed leaves one mark, as long as the outage, and a later cut adds none', async (t) => {
  const line = await cuttableLine(t, host.url);
  const page = await visit(t, pageOf(line.url, 'watch=main/also_kept'));
  const card = await listening(page, 'main/also_kept');
  await host.send('main/also_kept', 1);
  await shows(card, /1 received/);
  await host.kill('signal_feed');
  await shows(card, /before a gap.*1 gap of unknown size/s);
  await shows(page.locator('#link'), /Live/);
  await page.getByLabel('Time shown').selectOption('60');
  // The mark stays behind as the chart moves on, though no signal comes.
  await until(async () => {
    const red = (await columnsOf(card, '--bad', 20)).filter(({ bottom }) => bottom > 0.5);
    return red.length > 0 && red.at(-1).x < 0.975;
  });

  line.cut();
  await shows(card, /Not live/);
  line.mend();
  await shows(page.locator('#link'), /Live/);
  await host.send('main/also_kept', 2);
  await shows(card, /2 received/);
  await page.getByLabel('Time shown').selectOption('300');
  assert.equal(gapsIn(await save(card)).length, 1);
});

test('over long poll, a restart is marked on reconnecting', async (t) => {
  const page = await visit(t, pageOf(host.url, 'watch=main/a&via=poll'));
  const card = await listening(page, 'main/a');
  await host.kill('long_poll');
  await shows(card.getByRole('list'), /^restarted$/);
  await shows(page.locator('#lost'), /^0 \+ 1 gap of unknown size$/);
});

test('a counted loss next to an interruption says that more are unknown', async (t) => {
  const page = await visit(t, pageOf(host.url, 'watch=main/a'));
  const card = await listening(page, 'main/a');
  await host.send('main/a', 1, JSON.stringify('x'.repeat(70_000)));
  await shows(card.locator('.lost'), /^1 lost$/);
  await host.kill('signal_feed');
  await shows(card.locator('.lost'), /^1 lost, more unknown$/);
  await page.getByLabel('Time shown').selectOption('3600');
  await until(async () => (await chartTexts(page)).includes('1 lost, more unknown'));
});

test('an inexact gap is never shown as a count', async (t) => {
  const source = await Host.start(t, {
    'services/main.yaml': 'capsules:\n  run: {type: exec, command: cat}\n  after: {type: relay, from: run}\n',
  }, ['--module', 'exec', '--set', 'exec.commands=cat=cat']);
  const page = await visit(t, pageOf(source.url, 'watch=main/after'));
  const card = await listening(page, 'main/after');
  await source.kill('exec');
  await shows(card.getByRole('list'), /^(some may be lost\s*)+$/);
  await shows(card.locator('.lost'), /^\d gaps? of unknown size$/);
  await shows(page.locator('#lost'), /^0 \+/);
  assert.equal(JSON.parse((await save(card))[0]).exact, false);
});

test('a switch of transport is no loss, and the page is not live until it is done', async (t) => {
  const page = await visit(t, pageOf(host.url, 'watch=main/a'));
  const card = await listening(page, 'main/a');
  await host.send('main/a', 1);
  await shows(card, /1 received/);
  const release = await holdBack(page, '**/signals/main/a?*');
  const said = await page.locator('#link').evaluateHandle((link) => {
    const texts = [];
    new MutationObserver(() => texts.push(link.textContent)).observe(link, { childList: true, characterData: true, subtree: true });
    return texts;
  });
  await page.getByLabel('Transport').selectOption('poll');
  await shows(card, /Not live/);
  assert.doesNotMatch(String(await said.jsonValue()), /Live over long poll/);
  release();
  await until(async () => (await chartTexts(page)).includes('not watched'));
  await shows(page.locator('#link'), /Live over long poll/);
  await host.send('main/a', 2);
  await shows(page.locator('.vitals'), /Backlog\s+0 of 100\s+Lost 0\n/);
  assert.deepEqual(await columnsOf(card, '--bad', 20), []);
});

test("tabs that want more long polls than the browser can hold name its limit, and work over the feed", async (t) => {
  const watches = (names) => `via=poll&watch=${names.map((name) => `main/${name}`)}`;
  const first = await visit(t, pageOf(host.url, watches(quiet.slice(0, 3))), { colorScheme: 'dark' });
  await shows(first.locator('#link'), /long poll/);
  const second = await first.context().newPage();
  await second.goto(pageOf(host.url, watches(quiet.slice(3))));
  for (const [page, name] of [[first, 'q1'], [second, 'q6']]) {
    await shows(page.locator('#notices'), /only six connections for all its tabs, and they want 6 long polls/);
    await shows(page.locator('#link'), /Live over the feed/);
    await host.send(`main/${name}`, 7);
    await shows(cardOf(page, `main/${name}`).locator('.reading'), /^7$/);
  }
  await button(cardOf(second, 'main/q4'), 'Stop watching').click();
  await shows(first.locator('#link'), /long poll/);
  await shows(first.locator('#notices'), /^$/);
});

test('a page that is blocked loses nothing, where a client on its main thread does', async (t) => {
  const rounds = 5;
  const perRound = 25; // The host keeps 100 for a long poll.
  const page = await visit(t, pageOf(host.url, 'via=poll&watch=main/q1'));
  const card = await listening(page, 'main/q1');
  await page.evaluate(async () => {
    const { Client } = await import('./sdk.js');
    const onGap = ({ count }) => (window.lost = count);
    await new Promise((onStatus) => new Client(location.origin, { transport: 'poll' }).subscribe('main/q2', { onSignal() {}, onGap, onStatus }));
  });
  async function counted(metric) {
    const text = await (await fetch(`${host.url}/metrics`)).text();
    return Number(new RegExp(`^sighost_long_poll_${metric}_total (\\d+)`, 'm').exec(text)[1]);
  }
  const [messages, redirects] = [await counted('messages'), await counted('redirects')];
  // It waits for a signal of q3, without letting its thread do anything else.
  const blocked = page.evaluate(() => {
    const request = new XMLHttpRequest();
    for (let url = '/signals/main/q3?LongPollingIdx=Next'; request.status !== 200; url = request.responseURL) {
      request.open('GET', url, false);
      request.send();
    }
  });
  await until(async () => (await counted('redirects')) > redirects);
  for (let round = 0; round < rounds; round++) {
    for (const name of ['q1', 'q2']) await host.send(`main/${name}`, range(round * perRound + 1, (round + 1) * perRound));
    await until(async () => (await counted('messages')) - messages >= (round + 1) * perRound);
  }
  await host.send('main/q3', 1);
  await blocked;
  await shows(card, /125 received/);
  assert.deepEqual(valuesOf(await save(card)), range(1, rounds * perRound));
  await until(() => page.evaluate(() => window.lost > 0));
});

test('of a flood, each signal is in its place or counted there, and the file says what was trimmed', async (t) => {
  const page = await visit(t, pageOf(host.url, 'watch=main/items'));
  const card = await listening(page, 'main/items');
  const sent = 70_000;
  await host.send('main/items', JSON.stringify(range(1, sent)));
  const counted = async (selector) => Number((await card.locator(selector).textContent()).replace(/\D/g, ''));
  await becomes(async () => (await counted('.received')) + (await counted('.lost')), sent);
  const lines = (await save(card)).map((line) => JSON.parse(line));
  const trimmed = lines[0].gap === 'trimmed';
  assert.equal(trimmed, (await counted('.received')) >= lines.length);
  let expected = sent;
  for (const { gap, count, value } of lines.slice(Number(trimmed)).reverse()) {
    if (!gap) assert.equal(value, expected);
    expected -= gap ? count : 1;
  }
});

test('a wall never shows a stale value as live, and recovers from every outage by itself', async (t) => {
  const own = await Host.start(t, files);
  const page = await visit(t, pageOf(own.url, 'watch=main/a'), { viewport: { width: 1920, height: 1080 } });
  const card = await listening(page, 'main/a');
  await own.send('main/a', { key: 'f1', state: true }, { key: 'f2', state: false });
  await button(page, 'Wall').click();
  await becomes(() => tilesOf(card), ['f1 Alarm', 'f2 OK']);
  assert.deepEqual(await page.locator(':is(button, input, select, a):not(.tile):visible').allInnerTexts(), ['Leave the wall']);
  await until(async () => (await card.boundingBox()).height > 900);
  const live = async () => (await card.locator('.board').evaluate((board) => getComputedStyle(board).opacity)) === '1';

  await own.manage.control('main', 'stop');
  await shows(card, /Not live: the service main is stopped/);
  assert.equal(await live(), false);
  await own.manage.control('main', 'start');
  await until(live);

  // A frozen host closes no connection.
  own.signal('SIGSTOP');
  await shows(page.locator('#link'), /No answer since/).finally(() => own.signal('SIGCONT'));
  await shows(page.locator('#link'), /Live/);

  await own.stop();
  await shows(page.locator('#link'), /No answer since/);
  await shows(card, /Not live/);
  assert.equal(await live(), false);
  await becomes(() => tilesOf(card), ['f1 Unknown', 'f2 Unknown']);
  await own.start();
  await shows(page.locator('#link'), /Live/);
  await shows(card, /2 not heard since a gap/);
  await own.send('main/a', { key: 'f1', state: false });
  await becomes(() => card.locator('.tile.doubtful .name').allInnerTexts(), ['f2']);
  await becomes(() => tilesOf(card), ['f1 OK', 'f2 OK']);

  await page.keyboard.press('Escape');
  await button(page, 'Wall').waitFor();
});
