import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open, until, url } from '../js/support.js';
import { button, cardOf, extentOf, listening, shows, visit } from './browser.js';

test('services start, stop and restart; modules show their health', async (t) => {
  const { manage } = open(t);
  const page = await visit(t, `${url}/ui/`);
  const link = page.getByRole('link', { name: /^loop/ });
  await shows(link, /stopped/);
  await link.click();
  await shows(page.locator('h1'), /loop/);
  await button(page, 'Start').click();
  await shows(link, /running/);
  const [answer] = await Promise.all([page.waitForResponse('**/services/loop/restart'), button(page, 'Restart').click()]);
  assert.equal(answer.status(), 200);
  await button(page, 'Stop').click();
  await shows(link, /stopped/);
  assert.equal((await manage.service('loop')).state, 'stopped');

  await manage.call('/modules/long_poll/restart', { method: 'POST' });
  await shows(page.locator('#modules'), /long_poll\s+1 restart\s+mgmt_http\s+running/);
});

test('in a graph with cycles no instances overlap, and each wire joins its two terminals', async (t) => {
  const { links } = await open(t).manage.service('loop');
  const page = await visit(t, `${url}/ui/#service=loop`);
  await button(page, 'Open gate').waitFor();
  const boxes = await Promise.all((await page.locator('.node').all()).map((node) => node.boundingBox()));
  const apart = (a, b) => a.x + a.width <= b.x || b.x + b.width <= a.x || a.y + a.height <= b.y || b.y + b.height <= a.y;
  assert.ok(boxes.length === 4 && boxes.every((a, i) => boxes.slice(0, i).every((b) => apart(a, b))));

  const wires = await page.locator('#graph path').evaluateAll((paths) => paths.map((path) => {
    const { x, y } = path.ownerSVGElement.getBoundingClientRect();
    const ends = [0, path.getTotalLength()].map((length) => path.getPointAtLength(length));
    return ends.map((end) => document.elementFromPoint(x + end.x, y + end.y).dataset.key).join(' ');
  }));
  const key = ({ instance, terminal }) => `loop/${instance}/${terminal}`.replace('/__default_terminal_value', '');
  assert.deepEqual(wires.sort(), links.map(({ from, to }) => `${key(from)} ${key(to)}:in`).sort());
});

test("a configuration is edited in its form, with the host's errors beside the fields", async (t) => {
  const { manage } = open(t);
  const stored = async () => (await manage.configuration('wave')).config.attr_value;
  const page = await visit(t, `${url}/ui/#service=main`);
  await button(page, 'Open wave').click();
  assert.equal(await page.getByLabel('shape').inputValue(), 'square');
  await page.getByLabel('interval_ms').fill('-5');
  await button(page, 'Save').click();
  await shows(page.locator('.field', { has: page.getByLabel('interval_ms') }).locator('.error'), /^must be at least/);
  assert.equal(await page.getByLabel('interval_ms').getAttribute('aria-invalid'), 'true');
  assert.deepEqual(await stored(), { shape: 'Square', amplitude: 3 });

  await page.getByLabel('interval_ms').fill('40');
  await page.getByLabel('frequency_hz').fill('.5');
  await page.getByLabel('amplitude').fill('');
  await button(page, 'Save').click();
  await shows(page.locator('#service-badges'), /edited/);
  assert.deepEqual(await stored(), { shape: 'Square', frequency_hz: 0.5, interval_ms: 40 });
  await button(page, 'Restart main').click();
  await shows(page.locator('#service-badges'), /^running$/);

  await manage.patchConfiguration('wave', { attr_value: { shape: 'noise' } });
  await page.getByLabel('shape').selectOption('sine');
  await button(page, 'Save').click();
  await shows(page.locator('#inspector p.error[role=status]'), /changed/);
  assert.equal((await stored()).shape, 'noise');
});

test('watching and sending work by keyboard alone', async (t) => {
  const page = await visit(t, `${url}/ui/#service=main`);
  const focused = () => page.evaluate(() => document.activeElement.getAttribute('aria-label') ?? document.activeElement.id);
  async function tabTo(name, key = 'Tab') {
    for (let i = 0; i < 50 && (await focused()) !== name; i++) await page.keyboard.press(key);
    assert.equal(await focused(), name);
  }
  await button(page, 'Open plain').waitFor();
  await tabTo('Watch main/plain');
  await page.keyboard.press('Space');
  const card = await listening(page, 'main/plain');
  assert.equal(await focused(), 'Watch main/plain');
  await tabTo('Open plain', 'Shift+Tab');
  await page.keyboard.press('Enter');
  await tabTo('send-__default_terminal_value');
  await page.keyboard.type('[9007199254740993\n');
  await shows(page.locator('#inspector .error'), /JSON/);
  await page.keyboard.type(']\n');
  await shows(card, /\[9007199254740993\]/);
  await page.keyboard.press('Escape');
  assert.equal(await page.locator('#inspector').isVisible(), false);
  assert.equal(await focused(), 'Open plain');
});

test('it follows the colour scheme, and fits a narrow screen', async (t) => {
  const page = await visit(t, `${url}/ui/#watch=main/wave`, { viewport: { width: 360, height: 640 } });
  const card = cardOf(page, 'main/wave');
  await button(page, 'Open wave').waitFor();
  await card.scrollIntoViewIfNeeded();
  for (const [colorScheme, light] of [['light', true], ['dark', false]]) {
    await page.emulateMedia({ colorScheme });
    assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] > 128), light);
    await until(() => extentOf(card, '--series-0'));
  }
  await page.evaluate(() => scrollTo(0, 0));
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  const vitals = await page.locator('.vitals').boundingBox();
  assert.equal(Math.round(vitals.y + vitals.height), 640);
});

test('it asks for a token, and a read token gets no controls', async (t) => {
  const address = process.env.GUARDED_URL;
  const page = await visit(t, `${address}/ui/#watch=main/tick/count,main/plain`);
  async function enter(token) {
    await page.getByLabel('Token', { exact: true }).fill(token);
    await button(page, 'Connect').click();
  }
  await enter('wrong-0123456789ab');
  await shows(page.locator('#sign-in'), /does not accept/);
  await enter(' read-0123456789ab ');
  await shows(cardOf(page, 'main/tick/count'), /[1-9]\d* received/);
  await shows(cardOf(page, 'main/plain'), /forbidden|may not/);
  await button(page, 'Open tick').click();
  await shows(page.locator('#inspector'), /needs the role admin/);
  assert.equal(await button(page, 'Stop').count(), 0);

  await button(page, 'Forget the token').click();
  await enter('admin-0123456789ab');
  await button(page, 'Stop').waitFor();
  await page.reload();
  await listening(page, 'main/plain');
  assert.doesNotMatch(page.url(), /0123456789ab/);
});

test('it says which module is missing, and does without', async (t) => {
  const unmanaged = await visit(t, `${process.env.POLL_ONLY_URL}/ui/`);
  await shows(unmanaged.locator('#notices'), /mgmt_http is not running/);
  await unmanaged.getByLabel('Watch a terminal by name').fill('main/tick/count');
  await unmanaged.keyboard.press('Enter');
  await shows(unmanaged.locator('.vitals'), /Live over long poll\s+[1-9]/);

  const silent = await visit(t, `${process.env.NO_SIGNALS_URL}/ui/`);
  await shows(silent.locator('#notices'), /Neither signal_feed nor long_poll/);
  await button(silent, 'Stop').waitFor();
});
