// The first screen, as someone on duty uses it.
import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { test } from 'node:test';
import { cuttableLine, range, until } from '../js/support.js';
import { becomes, button, cardOf, chartTexts, holdBack, inView, shows, visit, wholeFile } from './browser.js';
import { freezers, Host, mqttWithoutBroker } from './host.js';

const TOKENS = { admin: 'admin-0123456789ab', night: 'night-0123456789ab', reader: 'read-0123456789ab', stranger: 'none-0123456789ab', slashed: 'read/0123456789ab==' };
const host = await Host.start(wholeFile, {
  'tokens': `${TOKENS.admin} admin\n${TOKENS.night} operator name=Night\n${TOKENS.reader} read\n${TOKENS.stranger} read far/*/*\n${TOKENS.slashed} read\n`,
  'services/cold.yaml': freezers(),
  'services/vaccines.yaml': freezers('warm', 'severity: critical'),
}, ['--module', 'history', '--module', 'long_poll', '--token-file', 'PROJECT/tokens'], TOKENS.admin);
const PHONE = { viewport: { width: 320, height: 568 }, hasTouch: true, isMobile: true };

async function open(t, who, fragment = '', options = undefined, address = host.url) {
  const page = await visit(t, `${address}/ui/icon.svg`, options);
  await page.evaluate((token) => sessionStorage.setItem('sighost.token', token), TOKENS[who]);
  await page.goto(`${address}/${fragment}`);
  return page;
}

/** Raises keys, and returns their entries. When the test ends they are cleared, unshelved and acknowledged. */
async function raise(t, service, ...keys) {
  t.after(async () => {
    await host.send(`${service}/probe`, keys.map((id) => ({ id, temp: -20 })));
    await until(async () => {
      const { shelves, newest } = await host.alarms.list();
      for (const { id } of shelves) await host.alarms.unshelve(id);
      await host.alarms.acknowledge({ filter: { service }, through: newest });
      return !(await host.alarms.list({ service })).alarms.some(({ key }) => keys.includes(key));
    });
  });
  await host.send(`${service}/probe`, keys.map((id) => ({ id, temp: -14, battery: 3000 })));
  return until(async () => {
    const alarms = (await host.alarms.list({ service })).alarms.filter(({ key, state }) => keys.includes(key) && state === 'raised');
    return alarms.length === keys.length && alarms;
  });
}

const entryOf = (page, text) => page.locator('.entry', { hasText: text });
const dialogOf = (page) => page.locator('dialog[open]');
const stateOf = async (id) => (await host.alarms.list({ id })).alarms[0];

test('the bare URL says how much is watched, and then what is wrong, worst first; so do the title and the graph', async (t) => {
  const page = await open(t, 'reader', '', { timezoneId: 'Asia/Kolkata' });
  await shows(page.locator('#verdict'), /Nothing is being watched\s+No reading has reached an alarm yet/);
  await host.send('cold/probe', { id: 'dairy', temp: -20 }, { id: 'fish', temp: -20 });
  await shows(page.locator('#verdict'), /Nothing is wrong\s+Watching 2 keys with 2 rules/);
  assert.equal(await page.title(), 'Nothing wrong · sighost');

  const [{ since }] = await raise(t, 'cold', 'dairy');
  await raise(t, 'vaccines', 'mmr');
  await host.send('cold/probe', '{"id":"dairy","temp":4.0}');
  const local = new Date(since).toLocaleTimeString('en-GB', { timeZone: 'Asia/Kolkata' });
  await shows(page.locator('.entries'), new RegExp(`^Critical\\s+mmr is too warm.*Warning\\s+dairy is too warm\\s+dairy in cold/warm\\s+Since ${local} .*Latest temp 4\\.0\\s+Not acknowledged`, 's'));
  assert.equal(await page.title(), '⚠ 2 alarms · sighost');
  assert.equal(await page.locator('#alarms :is(button, input):visible').allInnerTexts().then(String), 'Wall', 'a reader is offered no action');

  await page.getByRole('link', { name: /^cold\s+1 alarm/ }).click();
  await shows(page.locator('[data-instance="warm"]'), /1 in alarm/);
  await button(page, 'Open warm').click();
  await shows(page.locator('#inspector'), /1 in alarm/i);
  assert.equal(await page.title(), '⚠ 2 alarms · cold · sighost');
});

test("the host's problems and its stopped services are on the first screen", async (t) => {
  const own = await Host.start(t, {
    'services/cold.yaml': freezers(),
    'services/link.yaml': 'capsules:\n  up: {type: mqtt_in, topic: a}\n',
  }, await mqttWithoutBroker(t));
  await own.send('cold/probe', { id: 'dairy', temp: -20 });
  const page = await visit(t, own.url);
  await shows(page.locator('#verdict'), /\d problems?/);
  await page.locator('.problems a', { hasText: 'link/up' }).click();
  await shows(page.locator('#inspector'), /Problem: /);
  await page.goBack();
  await own.manage.control('link', 'stop');
  await shows(page.locator('#verdict'), /Stopped: link/);
  assert.doesNotMatch(await page.locator('#verdict').innerText(), /Nothing is wrong/);
});

test("a notice's link leads to the chart around the rise and the journal, also once it is over", async (t) => {
  await host.send('cold/probe', { id: 7, temp: -30, battery: 3000 }, { id: 8, temp: -50 });
  const [{ id }] = await raise(t, 'cold', 7);
  const page = await open(t, 'night', `#alarm=${id}`);
  const chart = cardOf(page, 'cold/probe [7]');
  await shows(chart.locator('.legend [aria-pressed="true"]'), /^temp\s+-14$/);
  await until(async () => {
    const texts = await chartTexts(page);
    return texts.includes('-30') && !texts.includes('-50') && texts.some((text) => text.startsWith('rose '));
  });
  await button(page, 'Acknowledge').click();
  await page.getByLabel('Note').fill('on my way');
  await page.keyboard.press('Enter');
  await shows(page.getByRole('region', { name: 'Its journal' }), /Acknowledged\s+Night\s+on my way.*Raised\s+Warning · 7 is too warm/s);

  await host.send('cold/probe', { id: 7, temp: -20 });
  await shows(page.locator('#alarm-content'), /It is no longer on the list/);
  await raise(t, 'cold', 7);
  await page.goto(`${host.url}/ui/#alarm=${id}`);
  await page.reload();
  await shows(page.locator('#alarm-content'), /It has risen again since.*Not acknowledged/s);
  await page.goto(`${host.url}/ui/#alarm=999999999`);
  await shows(page.locator('#alarm-content'), /Neither the list nor the journal/);
});

test('an operator acknowledges several, or all but what rises meanwhile; texts stay text', async (t) => {
  const markup = '<img src=x onerror=alert(1)>';
  const [first, second] = await raise(t, 'cold', markup, ...range(2, 60).map((n) => `f${n}`));
  const page = await open(t, 'night');
  await shows(page.locator('#alarm-content'), /The worst 50 of 60/);
  await button(page, 'Show more').click();
  await becomes(() => page.locator('.entry').count(), 60);
  for (const { id } of [first, second]) await page.locator(`[data-id="${id}"] input`).check();
  await button(page, 'Acknowledge 2').click();
  await page.getByLabel('Note').fill(markup);
  await button(dialogOf(page), 'Acknowledge').click();
  await shows(page.locator('#notices'), /2 alarms acknowledged/);
  await becomes(() => entryOf(page, `Acknowledged by Night`).count(), 2);
  assert.equal((await stateOf(first.id)).acknowledged.note, markup);
  assert.equal(await entryOf(page, `${markup} is too warm`).count(), 1);
  assert.equal(await page.locator('img:not(.brand img)').count(), 0);

  await button(page, 'Acknowledge all').click();
  await raise(t, 'cold', 'late');
  await button(dialogOf(page), 'Acknowledge').click();
  await shows(page.locator('#notices'), /58 alarms acknowledged/);
  await page.getByLabel('State').selectOption('raised');
  await becomes(() => page.locator('.entry .message').allInnerTexts(), ['late is too warm']);
});

test('an action that is refused, unanswered or overtaken does not look done', async (t) => {
  const [{ id }] = await raise(t, 'cold', 'meat');
  const page = await open(t, 'night');
  await button(entryOf(page, 'meat'), 'Acknowledge').click();
  await page.route('**/alarms/acknowledge', (route) => route.fulfill({ status: 503, json: { error: 'unavailable', message: 'the disk is full' } }), { times: 1 });
  await button(dialogOf(page), 'Acknowledge').click();
  await shows(dialogOf(page), /It was not done: the disk is full/);
  await page.route('**/alarms/acknowledge', (route) => route.abort(), { times: 1 });
  await button(dialogOf(page), 'Acknowledge').click();
  await shows(dialogOf(page), /has not confirmed it, so it may not have been done/);
  assert.match(await entryOf(page, 'meat').innerText(), /Not acknowledged/);

  const release = await holdBack(page, '**/alarms/acknowledge', 'POST');
  await host.send('cold/probe', { id: 'meat', temp: -20 });
  await until(async () => (await stateOf(id)).state === 'cleared');
  await raise(t, 'cold', 'meat');
  await button(dialogOf(page), 'Acknowledge').click();
  await shows(dialogOf(page), /Waiting for the host/);
  release();
  await shows(page.locator('#notices'), /0 acknowledged.*A new rise is not acknowledged/);
  await shows(entryOf(page, 'meat'), /Not acknowledged/);
});

test('an operator shelves and unshelves, also in advance', async (t) => {
  const [{ id }] = await raise(t, 'cold', 'ice');
  const page = await open(t, 'night');
  await button(entryOf(page, 'ice'), 'Shelve').click();
  await page.getByLabel('For', { exact: true }).selectOption('2h');
  await page.getByLabel('Note').fill('defrosting');
  await button(dialogOf(page), 'Shelve').click();
  await shows(page.locator('#verdict'), /No alarm is raised but those on a shelf/);
  const [shelf] = (await host.alarms.list()).shelves;
  assert.deepEqual([shelf.instance, shelf.key, shelf.until - shelf.from, shelf.by], ['warm', 'ice', 7_200_000, 'Night']);
  await button(entryOf(page, 'ice'), 'Unshelve').click();
  await shows(dialogOf(page), /ice in cold\/warm\s+Until .*by Night: defrosting/);
  await button(dialogOf(page), 'Unshelve').click();
  await shows(page.locator('#verdict'), /1 alarm/);
  assert.equal((await stateOf(id)).shelved, undefined);

  await page.getByRole('link', { name: 'Shelves' }).click();
  await button(page, 'New shelf').click();
  await dialogOf(page).getByLabel('Service').selectOption('vaccines');
  await page.getByLabel('From, if not now').fill(new Date(Date.now() + 7 * 86_400_000).toISOString().slice(0, 16));
  await button(dialogOf(page), 'Shelve').click();
  await shows(page.locator('.shelves'), /Every alarm of vaccines\s+From \w+ \d+, \d{4}/);
  await button(page, 'Unshelve').click();
  await button(dialogOf(page), 'Unshelve').click();
  await shows(page.locator('.shelves'), /Nothing is shelved/);
});

test('the journal and the report can be read, printed and saved', async (t) => {
  const [{ id }] = await raise(t, 'vaccines', 'polio');
  await host.alarms.acknowledge({ ids: [id], note: 'door was open' });
  const page = await open(t, 'reader', '#page=journal', { timezoneId: 'Europe/Berlin', locale: 'de-DE' });
  async function saved() {
    const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Save as CSV').click()]);
    return (await readFile(await download.path(), 'utf8')).trimEnd().split('\r\n');
  }
  await page.getByLabel('Key').fill('polio');
  await page.keyboard.press('Enter');
  await shows(page.locator('tbody'), /^\w+ \d+, \d{4} [\d:]+\s+Acknowledged\s+polio in vaccines\/warm.*door was open\n.*Raised[^\n]*polio is too warm\s*$/);
  const [header, ...events] = await saved();
  assert.match(header, /Europe\/Berlin\);/);
  assert.equal(events.filter((row) => row.includes('polio')).length, 2);

  const current = await page.getByRole('link', { name: 'Report' }).evaluate((link) => {
    link.click();
    return link.ariaCurrent;
  });
  assert.equal(current, 'page', 'a link takes effect before the next action');
  await page.getByLabel('Service', { exact: true }).selectOption('vaccines');
  await shows(page.locator('.record'), /Alarm report for \w+ \d{4}\s+vaccines of .*Europe\/Berlin.*polio in vaccines\/warm\s+1\s/s);
  assert.ok((await saved()).some((row) => row.includes('polio')));
  await page.emulateMedia({ media: 'print', colorScheme: 'dark' });
  assert.equal(await page.locator(':is(button, select, a):visible').count(), 0);
  assert.equal(await page.locator('td').first().evaluate((cell) => getComputedStyle(cell).color), 'rgb(0, 0, 0)');
});

test('in a silence the first screen says that it does not know, and it recovers', async (t) => {
  await raise(t, 'cold', 'peas');
  const line = await cuttableLine(t, host.url);
  const page = await open(t, 'night', '', undefined, line.url);
  await shows(entryOf(page, 'peas'), /Latest temp -14 · battery 3000/);
  line.silence();
  await shows(page.locator('#verdict'), /It is not known whether anything is wrong.*since/s);
  assert.equal(await page.title(), 'Unknown · sighost');
  await shows(entryOf(page, 'peas'), /Last known .*temp -14/);
  assert.equal(await button(entryOf(page, 'peas'), 'Acknowledge').isDisabled(), true);
  line.cut();
  line.mend();
  await shows(page.locator('#verdict'), /1 alarm/);
});

test('an admin has a key forgotten, or an instance reset', async (t) => {
  const [{ id }] = await raise(t, 'cold', 'scrapped');
  const page = await open(t, 'admin', `#alarm=${id}`);
  await button(page, 'Forget this key…').click();
  await page.getByLabel('Where').selectOption('service');
  await button(page, 'Drop the state').click();
  await shows(entryOf(page, 'scrapped'), /No longer watched, and never seen to recover/);

  await raise(t, 'vaccines', 'flu');
  await page.goto(`${host.url}/ui/#service=vaccines&open=warm`);
  await button(page, 'Reset…').click();
  await shows(dialogOf(page), /All that vaccines\/warm remembers is dropped for good/);
  await button(page, 'Drop the state').click();
  await shows(page.locator('#notices'), /warm has been reset/);
  assert.equal((await host.alarms.keys({ service: 'vaccines' })).total, 0);
});

test('a standby says so, and offers no action', async (t) => {
  await raise(t, 'cold', 'cream');
  const page = await open(t, 'night');
  await button(page, 'Acknowledge').waitFor();
  await page.route('**/system', (route) => route.fulfill({ json: { cluster: { role: 'standby', active: 'north' } } }));
  await shows(page.locator('#notices'), /is a standby.*The active host is north/);
  assert.equal(await button(page, 'Acknowledge').count(), 0);
});

test('a token that covers nothing is told so, and one that the feed cannot take is served by long poll', async (t) => {
  const stranger = await open(t, 'stranger');
  await shows(stranger.locator('main'), /Nothing is being watched.*This token covers no service\s+It may see far\/\*\/\*/s);
  const slashed = await open(t, 'slashed', '#watch=cold/warm');
  await shows(slashed.locator('#link'), /Live over long poll/);
});

test('at 320 px nothing overflows, every target suits a thumb, and Back closes the drawer', async (t) => {
  const [{ id }] = await raise(t, 'cold', 'north_plant_cold_store_walk_in_freezer_number_17');
  await raise(t, 'cold', ...range(1, 6).map((n) => `g${n}`));
  const page = await open(t, 'admin', '', PHONE);
  const flaws = () => page.evaluate(() => {
    const targets = [...document.querySelectorAll('button, a[href], select, summary, input, label.choose')];
    const small = targets.filter((target) => target.checkVisibility() && !target.matches('#skip, .node *, .choose input')).filter((target) => {
      const { width, height } = target.getBoundingClientRect();
      return Math.min(width, height) < 43.5;
    });
    const wide = [...document.querySelectorAll('html, body, main, .sidebar, dialog, #inspector, #graph, .card')].filter((part) => part.scrollWidth > part.clientWidth);
    return [...small, ...wide].map((element) => `${element.tagName} ${element.id} ${element.className} ${element.innerText.slice(0, 20)}`);
  });
  const pages = {
    '': '.entry', '#page=journal': 'td', '#page=report': 'td', '#page=shelves': '.shelves li', [`#alarm=${id}`]: '.chart canvas',
    '#service=cold&watch=cold/warm': '.tile', '#service=cold&open=warm': '.properties dd',
  };
  for (const [fragment, content] of Object.entries(pages)) {
    await page.goto(`${host.url}/ui/${fragment || '#'}`);
    await page.locator(content).first().waitFor();
    assert.deepEqual(await flaws(), [], fragment);
  }

  await page.goto(`${host.url}/ui/#`);
  await button(page, 'Services').tap();
  await page.getByRole('link', { name: /^vaccines/ }).waitFor();
  assert.deepEqual(await flaws(), []);
  await page.goBack();
  await button(entryOf(page, 'number_17'), 'Acknowledge').tap();
  const confirm = button(dialogOf(page), 'Acknowledge');
  assert.deepEqual(await flaws(), []);
  assert.ok((await inView(confirm)) && (await confirm.boundingBox()).y > 450, 'the button is at the bottom');
  await confirm.tap();
  await until(async () => (await stateOf(id)).state === 'acknowledged');

  await entryOf(page, 'number_17').getByRole('link').tap();
  const chart = page.locator('.chart');
  await chart.locator('canvas').waitFor();
  await chart.tap({ position: { x: 150, y: 40 } });
  await page.locator('#readout').waitFor();
  const [readout, plot] = [await page.locator('#readout').boundingBox(), await chart.boundingBox()];
  const tapped = { x: plot.x + 150, y: plot.y + 40 };
  assert.ok(tapped.x < readout.x || tapped.x > readout.x + readout.width || tapped.y < readout.y || tapped.y > readout.y + readout.height);
});

test('the first screen tells of state that was lost before the start', async (t) => {
  const own = await Host.start(t, { 'services/cold.yaml': freezers() });
  await own.send('cold/probe', { id: 'dairy', temp: 0 });
  await own.stop();
  own.write('.state/services.log', 'damaged');
  await own.start();
  const page = await visit(t, `${own.url}/`);
  await shows(page.locator('#alarm-content'), /Note: some kept state was lost before the start/);
});
