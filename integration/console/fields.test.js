// The editor's fields, for each kind of property.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { button, controlOf, fieldOf, shows, wholeFile } from './browser.js';
import { apply, documentOf, edit, reviewOf } from './editing.js';
import { Host, mqttWithoutBroker, relays } from './host.js';

const cold = `capsules:
  probe: {type: relay}
  reading:
    type: transform
    from: probe
    expression:
      # Of the freezer.
      key: input.id  # as printed on it
      temp: input.tmp  # in degrees
      door: input.door
  warm:
    type: alarm
    from: reading
    key: input.key
    raise: input.temp > params.limit
    for: 1s  # a door may be open
  silent:
    type: watchdog
    from: reading
    key: input.key
    after_ms: 60000  # they report twice a minute
    expect:
      - dairy  # by the door
      - fish
  mean: {type: window, from: probe, interval: 1h, align: true}
`;
const host = await Host.start(wholeFile, {
  'params.yaml': 'limit: -15\n',
  ...Object.fromEntries(['lines', 'commented', 'settled'].map((name) => [`services/${name}.yaml`, cold])),
  'services/all.yaml': `auto_start: false\n${relays('a')}`,
  'services/plc.yaml': 'auto_start: false\ncapsules:\n  plc:\n    type: modbus_in\n    device: plc\n    points:\n      level: {holding: 0}  # the tank\n',
}, ['--module', 'modbus', '--set', 'modbus.devices=plc=rtu://PROJECT/no-port', ...await mqttWithoutBroker(wholeFile)]);

async function retype(page, name, text) {
  await controlOf(page, name).fill('');
  await controlOf(page, name).pressSequentially(text);
}

test('Enter and pasting leave no hidden line end', async (t) => {
  const page = await edit(t, host, 'lines', 'warm');
  await controlOf(page, 'key').press('End');
  await page.keyboard.press('Enter');
  assert.equal(await controlOf(page, 'key').inputValue(), 'input.key');
  await controlOf(page, 'key').fill('input.key\n');
  await controlOf(page, 'message').fill('Too warm');
  await page.keyboard.press('Shift+Enter');
  await page.keyboard.type('Look\nnow');
  await apply(page);
  const { key, message } = (await documentOf(host, 'lines')).warm;
  assert.deepEqual([key, message], ['input.key', 'Too warm\nLook\nnow']);
});

test('durations are edited as written, and maps and lists entry by entry, so comments stay', async (t) => {
  const page = await edit(t, host, 'commented', 'warm');
  await retype(page, 'for_ms', '90');
  await shows(fieldOf(page, 'for_ms'), /^for\b.*is no duration/s);
  await page.keyboard.type('s');

  await button(page, 'Open reading').click();
  await retype(page, 'expression.temp', 'input.temp');
  await button(page, 'Remove expression.door').click();
  await page.getByLabel('Name of a new field of expression').fill('site');
  await page.keyboard.press('Enter');
  await page.keyboard.type('input.site');

  await button(page, 'Open silent').click();
  await retype(page, 'after_ms', '5m');
  await button(page, 'Remove expect.1').click();
  await button(page, 'Add to expect').click();
  await page.keyboard.type('007');
  await button(page, 'Open mean').click();
  await retype(page, 'interval_ms', '1mo');
  await apply(page);
  const changes = [['1s', '90s'], ['input.tmp', 'input.temp'], ['door: input.door', 'site: input.site'], ['after_ms: 60000', 'after: 5m'], ['- fish', '- "007"'], ['1h', '1mo']];
  assert.equal(host.read('services/commented.yaml'), changes.reduce((text, [from, to]) => text.replace(from, to), cold));
});

test("a service's settings are edited, and an expression is tried with its parameters", async (t) => {
  const page = await edit(t, host, 'settled', 'warm');
  await button(page, 'Settings…').click();
  await page.keyboard.type('Freezers #1');
  await controlOf(page, 'auto_start').selectOption('false');
  await controlOf(page, 'keep_state').selectOption('false');
  await page.getByLabel('Name of a new field of params').fill('margin');
  await page.keyboard.press('Enter');
  await page.keyboard.type('2');
  await button(page, 'Done').click();
  await page.getByLabel('Try expressions on').fill('{"temp": -18}');
  await controlOf(page, 'clear').fill('input.temp < ${params.limit} - params.margin');
  await shows(fieldOf(page, 'clear'), /Gives true/);
  await shows(await reviewOf(page), /no longer starts with the host.*no longer outlasts a stop/s);
  assert.equal(await page.locator('#inspector [aria-invalid="true"]').count(), 0);
  await button(page, 'Apply').click();
  await shows(page.locator('#notices'), /saved and applied/);
  const { config } = await host.manage.call('/services/settled/config');
  assert.deepEqual({ ...config, capsules: {} }, { capsules: {}, description: 'Freezers #1', auto_start: false, keep_state: false, params: { margin: 2 } });
});

test("a module's map of maps is edited point by point", async (t) => {
  const page = await edit(t, host, 'plc', 'plc');
  await controlOf(page, 'points.level').fill('{"holding": 4}');
  await page.getByLabel('Name of a new field of points').fill('running');
  await page.keyboard.press('Enter');
  await page.keyboard.type('{"coil": 3}');
  await reviewOf(page);
  await button(page, 'Save').click();
  await shows(page.locator('#notices'), /plc is saved/);
  assert.match(host.read('services/plc.yaml'), /level: \{holding: 4\} {2}# the tank\n\s+running:\s+\{?coil: 3/);
});

test('each capsule type is offered, with a field for each property', async (t) => {
  const { capsules } = await host.manage.call('/capsules');
  const all = Object.fromEntries(capsules.map(({ name }) => [name, { type: name }]));
  const page = await edit(t, host, 'all');
  await button(page, 'Add a capsule').click();
  assert.deepEqual((await page.locator('.palette strong').allInnerTexts()).sort(), Object.keys(all).sort());
  // Most lack a required property, so they cannot come from a file.
  await page.keyboard.press('Escape');
  await page.route('**/services/all/load', (route) => route.fulfill({ json: { config: { capsules: all } }, headers: { ETag: '"all"' } }));
  await page.reload();
  await button(page, 'Open window').waitFor();
  for (const { name, properties } of capsules) {
    await button(page, `Open ${name}`).dispatchEvent('click');
    const ids = await page.locator('#inspector :is(input, select, textarea)[id^="property-"]').evaluateAll((controls) => controls.map(({ id }) => id));
    assert.deepEqual(ids, properties.filter((property) => !property.name.endsWith('_months')).map((property) => `property-${property.name}`), name);
  }
});
