// The wiring editor.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open, range, record, until } from '../js/support.js';
import { becomes, button, controlOf, fieldOf, focusOf, inView, shows, visit, wholeFile } from './browser.js';
import { apply, documentOf, edit, nameField, reviewOf } from './editing.js';
import { freezers, Host, mqttWithoutBroker, relays } from './host.js';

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
const names = ['wired', 'typed', 'shared', 'by_hand', 'with_params', 'named', 'warned', 'doomed', 'unanswered'];
const host = await Host.start(wholeFile, {
  'params.yaml': 'limit: -15\n',
  ...Object.fromEntries(names.map((name) => [`services/${name}.yaml`, cold])),
  'services/joined.yaml': `${relays('a', 'b', 'c')}  both: {type: join, from: [a, b]}\n`,
  'services/replayed.yaml': freezers(),
  'services/forgetful.yaml': `keep_state: false\n${freezers()}`,
  'blueprints/farm.yaml': "params: {dry: 20}\ncapsules:\n  soil: {type: relay}\n  dry: {type: alarm, from: soil, raise: input < params.dry}\n",
  'services/north.yaml': 'blueprint: farm # All farms are alike.\n',
  'configurations/wave.cfg': '{"type":"waveform","attr_value":{"shape":"Square","frequency_hz":2.0}}',
  'configurations/out.cfg': '{"type":"relay"}',
  'services/listed.cfg': '{"auto_start":true,"execution":[{"name":"wave","receivers":{"__default_terminal_value":[{"name":"out"}]}},{"name":"out"}]}',
}, ['--module', 'history', ...await mqttWithoutBroker(wholeFile)]);

const wireCount = (page) => page.locator('.wires g').count();

test('capsules are added, wired, moved, renamed and deleted; the apply loses no signal and no comment', async (t) => {
  const seen = await record(open(t, {}, host.url), 'wired/count').live();
  const page = await edit(t, host, 'wired');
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
  await nameField(page).fill('too warm');
  await shows(page.locator('#instance-name-error'), /letters, digits/);
  await nameField(page).fill('too_warm');
  await page.keyboard.press('Enter');
  await button(page, 'Open too_warm').waitFor();

  await button(page, 'Apply…').click();
  await shows(page.getByRole('dialog'), /too_warm\s*renamed from warm.*from: too_warm.*added instance logger.*renamed instance warm/s);
  assert.equal(host.read('services/wired.yaml'), cold);
  await button(page, 'Apply').click();
  await button(page, 'Watch wired/too_warm').waitFor();
  const { at } = (await documentOf(host, 'wired')).logger;
  assert.ok(at[1] > 150, `it is at ${at}`);
  const text = host.read('services/wired.yaml');
  assert.equal(text.slice(0, text.indexOf('  logger:')), cold.replace('  warm:', '  too_warm:'));

  const applied = seen.values.length;
  await until(() => seen.values.length > applied + 5);
  assert.deepEqual([seen.gaps, seen.values], [[], range(seen.values[0], seen.values.at(-1))]);
});

test('expressions are checked as they are typed, and tried on the latest input', async (t) => {
  const page = await edit(t, host, 'typed', 'warm');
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
  const page = await edit(t, host, 'shared', 'warm');
  await controlOf(page, 'raise').fill('input.temp > 1');
  await controlOf(page, 'key').fill('input.mine');
  await button(page, 'Apply…').click();
  await button(page, 'Apply').waitFor();
  await patch({ raise: 'input.temp > 2', for: '5m' });
  await button(page, 'Apply').click();
  await shows(page.getByRole('dialog'), /Mine: input\.temp > 1\s+Theirs: input\.temp > 2.*Nothing was saved: someone else/s);
  assert.equal((await documentOf(host, 'shared')).warm.key, 'input.key');
  await button(page, 'Take theirs for warm.raise').click();
  await button(page, 'Apply').click();
  await shows(page.locator('#notices'), /saved and applied/);
  assert.deepEqual((await documentOf(host, 'shared')).warm, { type: 'alarm', from: 'reading', key: 'input.mine', raise: 'input.temp > 2', for: '5m' });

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
  await button(page, 'Settings…').click();
  await button(page, 'Delete service…').click();
  await button(page, 'Delete').click();
  await shows(page.locator('#notices'), /twice has been deleted/);
});

test('what was changed on disk is shown before it is applied, also if that was after the review', async (t) => {
  const page = await edit(t, host, 'by_hand', 'warm');
  await controlOf(page, 'for_ms').fill('3m');
  const byHand = cold.replace('input.t\n', 'input.celsius # Renamed.\n');
  host.write('services/by_hand.yaml', byHand);
  await shows(await reviewOf(page), /Someone else has saved this service meanwhile.*changed instance reading/s);

  host.write('params.yaml', 'limit: -18\n');
  t.after(() => host.write('params.yaml', 'limit: -15\n'));
  await button(page, 'Apply').click();
  await shows(page.getByRole('dialog'), /changed parameter limit: -15 to -18.*Nothing was saved/s);
  assert.equal(host.read('services/by_hand.yaml'), byHand);
  await button(page, 'Apply').click();
  await shows(page.locator('#notices'), /saved and applied/);
  assert.equal(host.read('services/by_hand.yaml'), byHand.replace('2m', '3m'));

  await page.goto(`${host.url}/ui/#service=with_params`);
  await shows(page.locator('#service-badges'), /edited, not applied/);
  await shows(await reviewOf(page), /changed parameter limit: -15 to -18.*changed instance warm: raise/s);
  await button(page, 'Apply').click();
  await shows(page.locator('#service-badges'), /^running$/);
});

test('a join gets an input for each wire, whose name outlasts a rename of its source', async (t) => {
  const page = await edit(t, host, 'joined', 'both');
  await page.getByLabel('wires to a new input').selectOption('c');
  await button(page, 'Add the wire to a new input').click();
  // A name of digits comes first in an object.
  await page.getByLabel('Name of the input c').fill('2');
  await page.keyboard.type('nd');
  await page.getByLabel('Name of the input 2nd').fill('flow');
  await page.keyboard.press('Enter');
  await button(page, 'Wire to both/flow').waitFor();
  await button(page, 'Remove the wire from b to b').click();
  await page.getByLabel('Name of the input flow').fill('a');
  await shows(page.locator('#inspector'), /That name is taken/);
  await shows(page.locator('[data-instance="both"]'), /1 problem/);
  await page.getByLabel('Name of the input flow').fill('flow');
  await button(page, 'Open a').click();
  await nameField(page).fill('level');
  await page.keyboard.press('Tab');
  await button(page, 'Open level').waitFor();
  await apply(page);
  assert.deepEqual((await documentOf(host, 'joined')).both.from, { a: 'level', flow: 'c' });
});

test('a name takes effect as it is typed, so no click or key after it is lost', async (t) => {
  const page = await edit(t, host, 'named', 'warm');
  await nameField(page).press('End');
  await page.keyboard.type('er');
  await page.keyboard.press('Tab');
  assert.equal(await focusOf(page), 'Remove the wire from reading to in');
  await nameField(page).fill('hot');
  await button(page, 'Open count').click({ delay: 100 });
  await shows(page.locator('#inspector-title'), /^count$/);
  await nameField(page).fill('counted');
  await page.keyboard.press('Escape');
  assert.equal(await focusOf(page), 'Open counted');

  await button(page, 'Open tick').click();
  await nameField(page).press('End');
  await page.keyboard.type('s a');
  await button(page, 'Open probe').click();
  await shows(page.locator('[data-instance="tick"]'), /1 problem/);
  await shows(await reviewOf(page), /To mend first\s+tick: "ticks a": .* still called tick\./i);
  assert.equal(await button(page, 'Apply').count(), 0);
  await page.keyboard.press('Escape');
  await button(page, 'Open tick').click();
  await nameField(page).fill('ticks');
  await apply(page);
  assert.equal(host.read('services/named.yaml'), cold.replace(' warm:', ' hot:').replace('count:', 'counted:').replaceAll(/tick\b/g, 'ticks'));
});

test('whatever stops an alarm, drops state or closes a loop is named first, and is in view', async (t) => {
  await host.send('warned/probe', { id: 'f1', t: 0 });
  const page = await edit(t, host, 'warned', 'count');
  await page.getByLabel('wires to in').selectOption('count');
  await button(page, 'Add the wire to in').click();
  await shows(page.locator('#graph-hint'), /from count to count closes a loop/);
  for (let i = 0; i < 6; i++) {
    await button(page, 'Add a capsule').click();
    await page.keyboard.type('relay\n');
  }
  await button(page, 'Open warm').click();
  await controlOf(page, 'key').fill('input.temp');
  await button(page, 'Remove the wire from reading to in').click();
  const warnings = (await reviewOf(page)).locator('.warnings');
  await shows(warnings, /^The alarm warm begins afresh.*sets aside the state of 1 key for 7 days.*no longer gets the signals of probe.*closes a loop/s);
  assert.ok(await inView(warnings));
  assert.equal(await focusOf(page), 'Cancel');
  await page.keyboard.press('Enter');
  await button(page, 'Discard').click();
  await button(page, 'Delete warm').click();
  await shows(await reviewOf(page), /The alarm warm is removed/);
});

test('a stop or a restart says first which alarms stop and that state is dropped', async (t) => {
  const page = await visit(t, `${host.url}/ui/#service=forgetful`);
  await button(page, 'Restart').click();
  await shows(page.getByRole('dialog'), /all that it remembers is dropped/);
  await button(page, 'Cancel').click();
  await button(page, 'Stop').click();
  await shows(page.getByRole('dialog'), /This alarm stops watching: warm/);
  assert.equal((await host.manage.service('forgetful')).state, 'running');
  await button(page, 'Stop it').click();
  await shows(page.locator('#service-badges'), /^stopped$/);
});

test('neither an unsaved service nor a file that has changed on disk is a dead end', async (t) => {
  const page = await edit(t, host, 'doomed');
  host.write('services/doomed.yaml', `${cold}  late: {type: relay}\n`);
  await button(page, 'Settings…').click();
  await button(page, 'Delete service…').click();
  await button(page, 'Delete').click();
  await shows(page.getByRole('dialog'), /stops watching: warm.*It was not deleted/s);
  await page.locator('[data-instance="late"]').waitFor();
  await button(page, 'Delete').click();
  await shows(page.locator('#notices'), /doomed has been deleted/);

  await page.goto(`${host.url}/ui/#service=fresh&edit=1`);
  await shows(page.locator('#graph'), /Add a capsule to begin/);
  await button(page, 'Add a capsule').click();
  await page.keyboard.type('relay\n');
  await button(page, 'Open relay').waitFor();
  await page.goto(`${host.url}/ui/#service=fresh`);
  await shows(page.locator('#service-error'), /fresh is not saved/);
  await button(page, 'Edit').click();
  await button(page, 'Open relay').waitFor();
  await button(page, 'Close editor').click();
  await button(page.getByRole('dialog'), 'Discard').click();
  await until(() => !page.url().includes('fresh'));
});

test('a save that gets no answer ends in the truth', async (t) => {
  const page = await edit(t, host, 'unanswered', 'warm');
  await controlOf(page, 'for_ms').fill('4m');
  await reviewOf(page);
  let delivered = false;
  await page.route('**/services/unanswered', async (route) => {
    if (route.request().method() !== 'PUT') return route.continue();
    if (delivered) await route.fetch();
    await route.abort();
  });
  await button(page, 'Apply').click();
  await shows(page.getByRole('dialog'), /It has not been saved/);
  delivered = true;
  await button(page, 'Apply').dblclick();
  await shows(page.locator('#notices'), /saved and applied/);
  assert.equal(host.read('services/unanswered.yaml'), cold.replace('2m', '4m'));
});

test('a service made from a blueprint keeps it, and has settings of its own', async (t) => {
  const page = await visit(t, `${host.url}/ui/#service=north&edit=1`);
  await shows(page.locator('#service-note'), /made from the blueprint farm/);
  await button(page, 'Open dry').press('Delete');
  assert.equal(await button(page, 'Add a capsule').count(), 0);
  await button(page, 'Settings…').click();
  await page.getByLabel('Name of a new field of params').fill('dry');
  await page.keyboard.press('Enter');
  await page.keyboard.type('wet');
  await shows(fieldOf(page, 'params.dry').locator('.error'), /must be of type int/);
  await controlOf(page, 'params.dry').fill('25');
  await button(page, 'Done').click();
  await shows(await reviewOf(page), /changed parameter dry: 20 to 25/);
  await button(page, 'Apply').click();
  await shows(page.locator('#notices'), /saved and applied/);
  assert.equal(host.read('services/north.yaml'), 'blueprint: farm # All farms are alike.\nparams:\n  dry: 25\n');
});

test('a service of the execution form can be read, and is converted while it runs on', async (t) => {
  const page = await visit(t, `${host.url}/ui/#service=listed&open=wave`);
  await shows(page.locator('.properties'), /frequency_hz\s+2\.0/);
  await button(page, 'Edit properties').click();
  await button(page, 'Convert…').click();
  await shows(page.getByRole('dialog'), /In the running service\s+Nothing changes/i);
  await button(page, 'Apply').click();
  await shows(page.locator('#notices'), /saved and applied/);
  assert.deepEqual(await documentOf(host, 'listed'), { wave: { type: 'waveform', shape: 'Square', frequency_hz: 2 }, out: { type: 'relay', from: 'wave' } });
  await button(page, 'Edit').click();
  await button(page, 'Wire to out/in').waitFor();
});

test('a draft is replayed before it is applied', async (t) => {
  await host.send('replayed/probe', [-20, -12, -20, -5, -20].map((temp) => ({ id: '<b>fish', temp })));
  await until(async () => (await host.history('replayed/warm?from=-1h')).filter(({ value }) => value?.state).length === 2);
  const page = await edit(t, host, 'replayed', 'warm');
  await controlOf(page, 'raise').fill('input.temp > -10');
  const dialog = await reviewOf(page);
  await button(page, 'Replay').click();
  await shows(dialog.locator('table'), /warm\s+2\s+1\s+<b>fish \(2 to 1\)/);
  assert.equal(host.read('services/replayed.yaml'), freezers());
});
