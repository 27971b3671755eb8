// The wiring editor.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open, range, record, until } from '../js/support.js';
import { becomes, button, controlOf, fieldOf, shows, visit, wholeFile } from './browser.js';
import { Host, mqttWithoutBroker, relays } from './host.js';

const cold = `# Freezer alarms
capsules:
  probe: {type: relay} # Readings come in here.
  reading:
    type: transform
    from: probe
    expression:
      key: input.id # The freezer.
      temp: input.t
  # Too warm.
  warm:
    type: alarm
    from: reading
    key: input.key
    raise: input.temp > params.limit
    for: 2m
  tick: {type: ticker, interval_ms: 20}
  count: {type: relay, from: tick}
`;
const names = ['wired', 'typed', 'shared', 'by_hand'];
const host = await Host.start(wholeFile, {
  'params.yaml': 'limit: -15\n',
  ...Object.fromEntries(names.map((name) => [`services/${name}.yaml`, cold])),
  'services/joined.yaml': `${relays('a', 'b', 'c')}  both: {type: join, from: [a, b]}\n`,
}, await mqttWithoutBroker(wholeFile));

async function edit(t, service, instance = '') {
  const page = await visit(t, `${host.url}/ui/#service=${service}&edit=1&open=${instance}`, { viewport: { width: 1500, height: 900 } });
  await page.locator('.editing .port[aria-label^="Wire"]').first().waitFor();
  return page;
}

async function apply(page) {
  await button(page, 'Apply…').click();
  await button(page, 'Apply').click();
  await shows(page.locator('#notices'), /saved and applied/);
}

const wireCount = (page) => page.locator('.wires g').count();
const documentOf = async (service) => (await host.manage.call(`/services/${service}/config`)).config.capsules;

test('capsules are added, wired, moved, renamed and deleted; the apply loses no signal and no comment', async (t) => {
  const seen = await record(open(t, {}, host.url), 'wired/count').live();
  const page = await edit(t, 'wired');
  await button(page, 'Add a capsule').click();
  await page.getByLabel('Search the capsules').fill('mqtt');
  await shows(page.locator('.palette li').first(), /^mqtt_(in|out)/);
  await page.getByLabel('Search the capsules').fill('logger');
  await page.keyboard.press('Enter');
  await button(page, 'Wire from warm/out').dragTo(button(page, 'Wire to logger/in'));
  await becomes(() => wireCount(page), 4);
  await button(page, 'Wire from probe/out').click();
  await button(page, 'Wire to logger/in').click();
  await becomes(() => wireCount(page), 5);

  const middle = await page.locator('.wire').last().evaluate((wire) => {
    const { x, y } = wire.getPointAtLength(wire.getTotalLength() / 2).matrixTransform(wire.getScreenCTM());
    return { x, y };
  });
  await page.mouse.click(middle.x, middle.y);
  await button(page, 'Remove this wire').click();
  await becomes(() => wireCount(page), 4);

  await button(page, 'Open reading').press('Delete');
  await becomes(() => wireCount(page), 2);
  await page.keyboard.press('Control+z');
  await becomes(() => wireCount(page), 4);
  await button(page, 'Redo').click();
  await button(page, 'Undo').click();

  const { x, y } = await button(page, 'Open logger').boundingBox();
  await page.mouse.move(x + 30, y + 10);
  await page.mouse.down();
  await page.mouse.move(x - 40, y + 200, { steps: 3 });
  await page.mouse.up();
  await button(page, 'Open warm').click();
  await page.getByLabel('name', { exact: true }).fill('too warm');
  await shows(page.locator('#instance-name-error'), /letters, digits/);
  await page.getByLabel('name', { exact: true }).fill('too_warm');
  await page.keyboard.press('Enter');
  await button(page, 'Open too_warm').waitFor();

  await button(page, 'Apply…').click();
  await shows(page.getByRole('dialog'), /too_warm\s*added.*from: too_warm.*added instance logger/s);
  assert.equal(host.read('services/wired.yaml'), cold);
  await button(page, 'Apply').click();
  await button(page, 'Watch wired/too_warm').waitFor();
  const { at } = (await documentOf('wired')).logger;
  assert.ok(at[1] > 150, `it is at ${at}`);
  const text = host.read('services/wired.yaml');
  assert.equal(text.slice(0, text.indexOf('  logger:')), cold.replace('  warm:', '  too_warm:'));

  const applied = seen.values.length;
  await until(() => seen.values.length > applied + 5);
  assert.deepEqual([seen.gaps, seen.values], [[], range(seen.values[0], seen.values.at(-1))]);
});

test('expressions are checked as they are typed, and tried on the latest input', async (t) => {
  const page = await edit(t, 'typed', 'warm');
  await host.send('typed/probe', { id: 'f1', t: -10 });
  assert.equal(await controlOf(page, 'for_ms').inputValue(), '2m');
  await controlOf(page, 'raise').fill('input.temp - 15');
  await controlOf(page, 'clear').fill('input.temp <');
  await shows(fieldOf(page, 'raise').locator('.error'), /bool|true or false/);
  await shows(fieldOf(page, 'clear').locator('.error'), /./);
  await shows(page.locator('[data-instance="warm"]'), /2 problems/);
  await button(page, 'Apply…').click();
  await shows(page.getByRole('dialog'), /To mend first.*warm\.raise/is);
  assert.equal(await button(page, 'Apply').count(), 0);
  await page.keyboard.press('Escape');

  await controlOf(page, 'raise').fill('input.temp > params.limit + 1');
  await controlOf(page, 'clear').fill('input.tmp < -20');
  await shows(fieldOf(page, 'raise'), /Gives true\nfor \{"key":"f1","temp":-10\}/);
  await shows(fieldOf(page, 'clear'), /Undecidable: input\.tmp is missing/);
  await page.getByLabel('Try expressions on').fill('{"temp": -30}');
  await shows(fieldOf(page, 'raise'), /Gives false/);
  await controlOf(page, 'clear').fill('');
  await controlOf(page, 'for_ms').fill('90s');

  await button(page, 'Open reading').click();
  await controlOf(page, 'expression.temp').fill('input.t / 10');
  await shows(fieldOf(page, 'expression.temp'), /Gives -1\.0/);
  await apply(page);
  assert.equal(host.read('services/typed.yaml'), cold.replace('params.limit', 'params.limit + 1').replace('2m', '90s').replace('input.t\n', 'input.t / 10\n'));
});

test("someone else's change is never overwritten", async (t) => {
  const patch = (warm) => host.manage.call('/services/shared', { method: 'PATCH', body: JSON.stringify({ capsules: { warm } }) });
  const page = await edit(t, 'shared', 'warm');
  await controlOf(page, 'raise').fill('input.temp > 1');
  await controlOf(page, 'key').fill('input.mine');
  await button(page, 'Apply…').click();
  await button(page, 'Apply').waitFor();
  await patch({ raise: 'input.temp > 2', for: '5m' });
  await button(page, 'Apply').click();
  await shows(page.getByRole('dialog'), /Mine: input\.temp > 1\s+Theirs: input\.temp > 2.*Nothing was saved: someone else/s);
  assert.equal((await documentOf('shared')).warm.key, 'input.key');
  await button(page, 'Take theirs for warm.raise').click();
  await button(page, 'Apply').click();
  await shows(page.locator('#notices'), /saved and applied/);
  assert.deepEqual((await documentOf('shared')).warm, { type: 'alarm', from: 'reading', key: 'input.mine', raise: 'input.temp > 2', for: '5m' });

  await button(page, 'New service').click();
  await page.getByRole('dialog').getByLabel('Name').fill('twice');
  await page.keyboard.press('Enter');
  await button(page, 'Apply…').click();
  await button(page, 'Save').waitFor();
  await host.manage.call('/services/twice', { method: 'PUT', body: '{"capsules":{"theirs":{"type":"relay"}}}' });
  await button(page, 'Save').click();
  await shows(page.getByRole('dialog'), /Nothing was saved: someone else/);
  await page.keyboard.press('Escape');
  await button(page, 'Open theirs').waitFor();
  await button(page, 'Delete service…').click();
  await button(page, 'Delete').click();
  await shows(page.locator('#notices'), /twice has been deleted/);
});

test('a change that was made in the file meanwhile is kept too', async (t) => {
  const page = await edit(t, 'by_hand', 'warm');
  await controlOf(page, 'for_ms').fill('3m');
  const byHand = cold.replace('input.t\n', 'input.celsius # Renamed.\n');
  host.write('services/by_hand.yaml', byHand);
  await button(page, 'Apply…').click();
  await button(page, 'Apply').click();
  await shows(page.getByRole('dialog'), /Nothing was saved: the file has been changed on disk/);
  assert.equal(host.read('services/by_hand.yaml'), byHand);
  await button(page, 'Apply the file first…').click();
  await shows(page.getByRole('dialog').last(), /changed instance reading/);
  await button(page.getByRole('dialog').last(), 'Apply').click();
  await shows(page.getByRole('dialog').first(), /Someone else has saved this service meanwhile/);
  await button(page, 'Apply').click();
  await shows(page.locator('#notices'), /saved and applied/);
  assert.equal(host.read('services/by_hand.yaml'), byHand.replace('2m', '3m'));
});

test('a join gets an input for each wire, whose name outlasts a rename of its source', async (t) => {
  const page = await edit(t, 'joined', 'both');
  await page.getByLabel('wires to a new input').selectOption('c');
  await button(page, 'Add the wire to a new input').click();
  await page.getByLabel('Name of the input c').fill('flow');
  await page.keyboard.press('Enter');
  await button(page, 'Wire to both/flow').waitFor();
  await button(page, 'Remove the wire from b to b').click();
  await button(page, 'Open a').click();
  await page.getByLabel('name', { exact: true }).fill('level');
  await page.keyboard.press('Tab');
  await button(page, 'Open level').waitFor();
  await apply(page);
  assert.deepEqual((await documentOf('joined')).both.from, { a: 'level', flow: 'c' });
});
