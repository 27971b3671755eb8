// Services, modules, the graph and tokens.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cuttableLine, range, until } from '../js/support.js';
import { becomes, button, cardOf, controlOf, focusOf, holdBack, listening, pressUntil, shows, visit, wholeFile } from './browser.js';
import { Host, relays } from './host.js';

const main = `${relays('plain')}  warm: {type: alarm, from: plain, key: input.id, raise: input.t > 80}\n  tick: {type: ticker, interval_ms: 100}\n`;
const host = await Host.start(wholeFile, {
  'services/main.yaml': main,
  'services/other.yaml': relays('a', 'b'),
  'services/loop.yaml': `capsules:
  plain: {type: relay, from: gate/false}
  constructor: {type: relay, from: [plain, constructor]}
  gate: {type: filter, condition: input > 1, from: [plain, constructor]}
  tick: {type: ticker, interval_ms: 1000}
`,
}, ['--module', 'long_poll']);
const stateOf = async (service) => (await host.manage.service(service)).state;

test('a double click is one action, and a restart is acknowledged with the focus in place', async (t) => {
  const page = await visit(t, `${host.url}/ui/#service=other`);
  const actions = [];
  page.on('request', (request) => /\/services\/other\/\w+$/.test(request.url()) && actions.push(request.url().split('/').at(-1)));
  await button(page, 'Stop').dblclick({ delay: 100 });
  await shows(page.locator('#notices'), /other has stopped/);
  await button(page, 'Start').dblclick({ delay: 100 });
  await shows(page.locator('#notices'), /other has started/);
  await button(page, 'Restart').press('Enter');
  await shows(page.locator('#notices'), /other has restarted/);
  assert.equal(await focusOf(page), 'Restart');
  assert.deepEqual(actions, ['stop', 'start', 'restart']);
});

test('on a slow link, the controls never act on the service that was shown before', async (t) => {
  const page = await visit(t, `${host.url}/ui/#service=main`);
  await button(page, 'Open plain').waitFor();
  const release = await holdBack(page, '**/services/other');
  await page.getByRole('link', { name: /^other/ }).click();
  await release.arrived;
  assert.equal(await page.locator('h1:visible').innerText(), 'other');
  assert.equal(await page.locator('.node').count(), 0);
  await button(page, 'Stop').click({ force: true });
  release();
  await button(page, 'Open a').waitFor();
  assert.deepEqual([await stateOf('main'), await stateOf('other')], ['running', 'running']);
});

test('the page stays on its service, and panels follow their subject', async (t) => {
  const put = (name, capsules) => host.manage.call(`/services/${name}`, { method: 'PUT', body: JSON.stringify({ capsules }) });
  const page = await visit(t, `${host.url}/ui/#watch=main/plain`);
  await shows(page.locator('h1:visible'), /^loop$/);
  await page.locator('#modules').getByText('long_poll').click();
  const capsules = Object.fromEntries(range(1, 9).map((n) => [`r${n}`, { type: 'relay' }]));
  await put('added', capsules);
  t.after(() => host.manage.call('/services/added', { method: 'DELETE' }));
  await host.manage.call('/modules/long_poll/restart', { method: 'POST' });
  await shows(page.locator('#modules details[open]'), /long_poll\s+1 restart\s+.*process \d+/);
  await page.getByRole('link', { name: /^added/ }).waitFor();
  assert.equal(await page.locator('h1:visible').innerText(), 'loop');

  await page.getByRole('link', { name: /^added/ }).click();
  await button(page, 'Open r9').click();
  await button(page, 'Send').waitFor();
  await put('added', { ...capsules, r9: undefined });
  await shows(page.locator('#inspector'), /added has no instance of this name any more/);
  assert.equal(await button(page, 'Send').count(), 0);
  await page.getByLabel('Time shown').press('Escape');
  await page.locator('#inspector').waitFor({ state: 'hidden' });
});

test('while the host is away all is unknown; a notice can be closed, and goes when it no longer holds', async (t) => {
  const line = await cuttableLine(t, host.url);
  const page = await visit(t, `${line.url}/ui/#service=main`);
  await button(page, 'Open plain').waitFor();
  line.cut();
  await shows(page.locator('#notices'), /has not answered since/);
  assert.deepEqual(new Set(await page.locator('.sidebar small, #service-badges').allInnerTexts()), new Set(['unknown']));
  assert.equal(await page.locator('[data-state="running"]').count(), 0);
  assert.equal(await button(page, 'Stop').isDisabled(), true);
  await button(page, 'Close this notice').click();
  await shows(page.locator('#notices'), /^$/);
  line.mend();
  await shows(page.locator('#service-badges'), /^running$/);

  await page.route('**/stop', (route) => route.fulfill({ status: 503, json: { error: 'unavailable', message: 'the runtime is restarting' } }));
  await button(page, 'Stop').click();
  await button(page, 'Stop it').click();
  await shows(page.locator('#notices'), /Could not stop main: the runtime is restarting/);
  await host.manage.control('main', 'stop');
  t.after(() => host.manage.control('main', 'start'));
  await shows(page.locator('#notices'), /^$/);
});

test('in a graph with cycles no instances overlap, and each wire leads from its output to an arrow at its input', async (t) => {
  const { links } = await host.manage.service('loop');
  const page = await visit(t, `${host.url}/ui/#service=loop`);
  await button(page, 'Open gate').waitFor();
  const boxes = await Promise.all((await page.locator('.node').all()).map((node) => node.boundingBox()));
  const apart = (a, b) => a.x + a.width <= b.x || b.x + b.width <= a.x || a.y + a.height <= b.y || b.y + b.height <= a.y;
  assert.ok(boxes.length === 4 && boxes.every((a, i) => boxes.slice(0, i).every((b) => apart(a, b))));

  const wires = await page.locator('.wires g').evaluateAll((groups) => groups.map((group) => {
    const [wire, arrow] = group.children;
    const ends = [wire.getPointAtLength(0), arrow.getPointAtLength(0)].map((end) => end.matrixTransform(wire.getScreenCTM()));
    return ends.map(({ x, y }) => document.elementFromPoint(x + 2, y).closest('.port').dataset.key).join(' ');
  }));
  const name = ({ instance, terminal }) => `loop/${instance}/${terminal}`.replace('/__default_terminal_value', '');
  assert.deepEqual(wires.sort(), links.map(({ from, to }) => `${name(from)} ${name(to)}:in`).sort());
});

test('by keyboard alone: watch, send, and find out why nothing comes out', async (t) => {
  const page = await visit(t, `${host.url}/ui/#service=main`);
  await button(page, 'Open plain').waitFor();
  await pressUntil(page, 'Tab', 'Open plain');
  await pressUntil(page, 'ArrowDown', 'Watch main/plain');
  await page.keyboard.press('Space');
  const card = await listening(page, 'main/plain');
  await pressUntil(page, 'ArrowUp', 'Open plain');
  await page.keyboard.press('Enter');
  await pressUntil(page, 'Tab', 'send-__default_terminal_value');
  await page.keyboard.type('{"id":"f1","temp":95\n');
  await shows(page.locator('#send-__default_terminal_value-result'), /JSON/);
  await page.keyboard.type('}\n');
  await shows(card, /temp\s+95\s+id f1/);
  await page.keyboard.press('Escape');
  assert.equal(await focusOf(page), 'Open plain');

  await shows(page.locator('[data-instance="warm"]'), /1 failure\s+.*input\.t is missing/s);
  await shows(page.locator('#services'), /^main\s+1 failure/);
  await host.send('main/plain', { id: 'f2', t: 95 });
  await pressUntil(page, 'Tab', '1 failing');
  await page.keyboard.press('Enter');
  assert.equal(await focusOf(page), 'Open warm');
  await page.keyboard.press('Enter');
  await shows(page.locator('#inspector'), /input\.t is missing; the map has: id, temp.*raise\s+input\.t > 80/s);
  await pressUntil(page, 'Tab', 'Key');
  await page.keyboard.type('f2\n');
  await shows(page.locator('.kept'), /"f2": \{.*"state": true/s);
});

test('300 services and 150 instances can be found, read and reached', async (t) => {
  const long = (kind, n) => `north_plant_cold_store_compressor_${kind}_${n}`;
  const files = Object.fromEntries(range(1, 300).map((n) => [`services/${long('line', n)}.yaml`, `auto_start: false\n${relays('a')}`]));
  const row = range(1, 150).map((n) => `  ${long('stage', n)}: {type: relay${n % 5 === 1 ? '' : `, from: ${long('stage', n - 1)}`}}\n`);
  files[`services/${long('line', 7)}.yaml`] = `capsules:\n${row.join('')}`;
  files[`services/${long('line', 288)}.yaml`] = 'capsules:\n  a: {type: filter, condition: input.t > 1}\n';
  const large = await Host.start(t, files);
  await large.send(`${long('line', 288)}/a`, 1);
  const page = await visit(t, `${large.url}/ui/#service=${long('line', 7)}`);
  await becomes(() => page.locator('.node').count(), 150);
  await shows(page.locator('#services li').first(), /line_288\s+1 failure/);
  const cutOff = (selector) => page.locator(selector).evaluateAll((all) => all.filter((each) => each.scrollWidth > each.clientWidth).length);
  assert.equal(await cutOff('#services a, .node .head'), 0);
  assert.ok((await page.locator('#modules li').last().boundingBox()).y < 900);
  assert.ok((await pressUntil(page, 'Tab', 'Show the graph')) <= 7);

  const inView = () => page.locator('.viewport').evaluate((viewport) => {
    const window = viewport.getBoundingClientRect();
    const within = ({ left, right, top, bottom }) => left >= window.left && right <= window.right && top >= window.top && bottom <= window.bottom;
    return [...viewport.querySelectorAll('.node')].filter((node) => within(node.getBoundingClientRect())).map((node) => node.dataset.instance);
  });
  assert.ok((await inView()).length < 150);
  await button(page, 'Fit the graph').click();
  await becomes(async () => (await inView()).length, 150);
  await page.getByLabel('Find an instance').fill('stage_149');
  await page.keyboard.press('Enter');
  assert.equal(await focusOf(page), `Open ${long('stage', 149)}`);
  await until(async () => (await inView()).includes(long('stage', 149)) && (await inView()).length < 30);

  await page.getByLabel('Find a service').fill('cold 299');
  await page.keyboard.press('Enter');
  await shows(page.locator('h1:visible'), /line_299$/);
});

test('a change of token or role clears all that the old one saw', async (t) => {
  const [first, second, reader] = ['first-0123456789ab', 'second-0123456789ab', 'read-0123456789ab'];
  const guarded = await Host.start(t, {
    'tokens': `${first} admin\n${second} admin\n${reader} read main/tick/*\n`,
    'services/main.yaml': main,
  }, ['--token-file', 'PROJECT/tokens'], second);
  const page = await visit(t, `${guarded.url}/ui/#service=main&open=warm&edit=1&watch=main/tick/count,main/plain`);
  async function enter(token) {
    await page.getByLabel('Token', { exact: true }).fill(token);
    await button(page, 'Connect').click();
  }
  async function setTokens(text) {
    guarded.write('tokens', text);
    guarded.signal('SIGUSR1');
  }
  await enter(`${first} admin`);
  await shows(page.locator('#sign-in'), /a whole line of the token file/);
  await enter('wrong-0123456789ab');
  await shows(page.locator('#sign-in'), /does not accept/);
  await enter(` ${first} `);
  await controlOf(page, 'raise').fill('input.t > 4711');
  await listening(page, 'main/plain');
  await guarded.send('main/plain', '"secret"');
  await shows(cardOf(page, 'main/plain'), /secret/);

  await setTokens(`${second} admin\n${reader} read main/tick/*\n`);
  await enter(reader);
  await shows(cardOf(page, 'main/tick/count'), /[1-9]\d* received/);
  await shows(cardOf(page, 'main/plain'), /forbidden|may not/);
  assert.doesNotMatch(await page.content(), /secret|4711|input\.t/);
  assert.equal(await button(page, 'Stop').count(), 0);

  await button(page, 'Forget the token').click();
  await enter(second);
  await becomes(() => controlOf(page, 'raise').inputValue(), 'input.t > 80');
  assert.doesNotMatch(page.url(), /0123456789ab/);
  await setTokens(`${second} read\n`);
  await shows(page.locator('#role'), /^read only$/);
  await shows(page.locator('#inspector'), /needs the role admin/);
  assert.doesNotMatch(await page.content(), /input\.t > 80/);
});

test('a page whose file did not arrive loads again', async (t) => {
  const page = await visit(t, `${host.url}/ui/#service=main`);
  for (const file of ['sidebar', 'graph']) {
    await page.route(`**/${file}.js`, (route) => route.abort(), { times: 1 });
    await page.reload();
    await button(page, 'Open plain').waitFor();
  }
});

test('no control is offered before its code has arrived', async (t) => {
  const page = await visit(t, `${host.url}/ui/icon.svg`);
  const release = await holdBack(page, '**/workshop.js');
  await page.goto(`${host.url}/ui/#service=main`, { waitUntil: 'commit' });
  await shows(page.locator('#services'), /main/);
  assert.equal(await page.locator('#new-service:visible, #signals:visible').count(), 0);
  release();
  await button(page, 'New service').waitFor();
  await button(page, 'Pause').waitFor();
});

test('it says which module is missing, and does without', async (t) => {
  const pollOnly = await Host.start(t, { 'services/main.yaml': main }, ['--modules', 'http_server,console,long_poll']);
  const unmanaged = await visit(t, `${pollOnly.url}/ui/#service=main`);
  await shows(unmanaged.locator('#notices'), /mgmt_http is not running/);
  await unmanaged.getByLabel('Watch a terminal by name').fill('main/tick/count');
  await unmanaged.keyboard.press('Enter');
  await shows(unmanaged.locator('.vitals'), /Live over long poll\s+[1-9]/);

  const noSignals = await Host.start(t, { 'services/main.yaml': main }, ['--disable', 'signal_feed']);
  const silent = await visit(t, `${noSignals.url}/ui/#watch=main/plain`);
  await shows(cardOf(silent, 'main/plain'), /Not live: neither signal_feed nor long_poll/);
  await shows(silent.locator('#link'), /Connected, without live signals/);
  assert.doesNotMatch(await silent.locator('body').innerText(), /Connecting/);
});

test('a module that never started is a problem, and gives its own reason', async (t) => {
  const files = { 'services/main.yaml': main, '.state': 'a file, so that no folder can be made' };
  const folderless = await Host.start(t, files, ['--module', 'history']);
  const page = await visit(t, `${folderless.url}/ui/`);
  await shows(page.locator('main'), /problem.*history/is);
  await page.locator('#modules').getByText('history').click();
  await shows(page.locator('#modules details[open]'), /history\s+restarting\s+restarting since .*\d.*--state-dir/s);
  assert.doesNotMatch(await page.locator('#modules details[open]').innerText(), /mgmt_http/);
});
