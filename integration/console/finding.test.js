// Finding a service or an instance among many, and what the page says of services and modules.
import assert from 'node:assert/strict';
import { createServer } from 'node:http';
import { once } from 'node:events';
import { test } from 'node:test';
import { range, until } from '../js/support.js';
import { becomes, button, inView, shows, visit, wholeFile } from './browser.js';
import { Host, relays } from './host.js';

const pumps = ['pump19', 'pump10', 'pump1'];
const files = Object.fromEntries(range(1, 60).map((n) => [`services/line${n}.yaml`, relays('a')]));
const host = await Host.start(wholeFile, {
  ...files,
  'services/line40.yaml': `auto_start: false\n${relays('a')}`,
  'services/old_line1.yaml': relays(...pumps),
}, ['--module', 'long_poll']);

test('a search prefers the exact name, counts, and goes on with Enter', async (t) => {
  const page = await visit(t, `${host.url}/ui/#service=old_line1`);
  await button(page, 'Open pump1').waitFor();
  const found = () => page.locator('.node.found').getAttribute('data-instance');
  await page.getByLabel('Find an instance').fill('pump1');
  await becomes(found, 'pump1');
  await shows(page.locator('.graph-tools'), /1 of 3/);
  await page.keyboard.press('Enter');
  await shows(page.locator('.graph-tools'), /2 of 3/);
  assert.notEqual(await found(), 'pump1');

  await page.getByLabel('Find a service').fill('line4');
  await shows(page.locator('#found-services'), /^11 of 61$/);
  await page.keyboard.press('Enter');
  await shows(page.locator('h1:visible'), /^line4$/);
  await page.keyboard.press('Enter');
  await shows(page.locator('h1:visible'), /^line40$/);
});

test('a stopped service is listed first, and a link scrolls to its service', async (t) => {
  const page = await visit(t, `${host.url}/ui/#service=line59`);
  await shows(page.locator('#services li').first(), /line40\s+stopped/);
  await until(() => inView(page.getByRole('link', { name: /^line59/ })));
});

test('a start that fails again says so, with its time', async (t) => {
  const page = await visit(t, `${host.url}/ui/#service=line40`);
  await page.route('**/line40/start', (route) => route.fulfill({ json: { name: 'line40', state: 'failed', error: 'no such device' } }));
  await button(page, 'Start').click();
  await shows(page.locator('#notices'), /The start of line40 failed at \d\d:\d\d:\d\d/);
});

test("a module's restart has its time, and a date its year", async (t) => {
  const page = await visit(t, `${host.url}/ui/`);
  await page.locator('#modules').getByText('long_poll').click();
  await host.switch('long_poll', 'restart');
  const { since } = await host.module('long_poll');
  await shows(page.locator('#modules details[open]'), new RegExp(`1 restart\\s+running since ${new Date(since).toTimeString().slice(0, 8)}`));
  await page.goto(`${host.url}/ui/#service=line1&to=2020-06-15T12:00:00Z`);
  await shows(page.locator('#held'), /Jun 1\d, 2020/);
});

test("a sink's backlog is in the graph and in its panel", async (t) => {
  const server = createServer((_, answer) => answer.writeHead(503).end()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => server.close().closeAllConnections());
  const own = await Host.start(t, {
    'services/main.yaml': `${relays('a')}  chat: {type: http_out, from: a, url: "http://127.0.0.1:${server.address().port}/"}\n`,
  }, ['--module', 'http_client']);
  await own.send('main/a', 1, 2, 3);
  const page = await visit(t, `${own.url}/ui/#service=main&open=chat`);
  await shows(page.locator('[data-instance="chat"]'), /3 waiting/);
  await shows(page.locator('#inspector'), /Backlog: 3 signals to deliver; the oldest has waited \d+ s/);
});

test('a revoked token ends on the sign-in, also if the page cannot be served just then', async (t) => {
  const [token, other] = ['first-0123456789ab', 'other-0123456789ab'];
  const guarded = await Host.start(t, { 'tokens': `${token} read\n`, 'services/secret.yaml': relays('a') }, ['--token-file', 'PROJECT/tokens']);
  const page = await visit(t, `${guarded.url}/ui/`);
  await page.getByLabel('Token', { exact: true }).fill(token);
  await button(page, 'Connect').click();
  await shows(page.locator('#services'), /secret/);
  await page.route(`${guarded.url}/ui/`, (route) => route.fulfill({ status: 503, json: { error: 'unavailable' } }), { times: 1 });
  guarded.write('tokens', `${other} read\n`);
  guarded.signal('SIGUSR1');
  await shows(page.locator('body'), /^The token or its rights have changed[^\n]*$/);
  await shows(page.locator('#sign-in'), /does not accept/);
  await becomes(() => page.title(), 'Unknown · sighost');
});
