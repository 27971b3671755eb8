// Editing the properties of a service in the `execution` form.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { becomes, button, controlOf, fieldOf, focusOf, holdBack, shows, visit, wholeFile } from './browser.js';
import { Host } from './host.js';

const host = await Host.start(wholeFile, {
  'configurations/wave.cfg': '{"type":"waveform","attr_value":{"shape":"Square","amplitude":3,"frequency_hz":2.0}}',
  'services/main.cfg': '{"auto_start":true,"execution":[{"name":"wave"}]}',
});
const stored = async () => (await host.manage.configuration('wave')).config.attr_value;
const outcome = (page) => page.locator('#inspector section > p[role=status]');
const openWave = (t) => visit(t, `${host.url}/ui/#service=main&open=wave`);

test('each wrong field gets its own error; a save is applied live or by a restart', async (t) => {
  const page = await openWave(t);
  assert.equal(await controlOf(page, 'shape').inputValue(), 'square');
  await controlOf(page, 'interval_ms').fill('-5');
  await controlOf(page, 'amplitude').fill('<b>big</b>');
  await button(page, 'Save').click();
  await shows(fieldOf(page, 'interval_ms').locator('.error'), /^must be at least[^\n]*$/);
  await shows(fieldOf(page, 'amplitude').locator('.error'), /^[^\n]*<b>big<\/b>[^\n]*$/);
  await shows(outcome(page), /^Nothing was saved/);

  await controlOf(page, 'interval_ms').fill('40');
  await controlOf(page, 'amplitude').fill('.5');
  await controlOf(page, 'shape').selectOption('');
  await controlOf(page, 'amplitude').focus();
  await page.keyboard.press('Enter');
  await shows(page.locator('#service-badges'), /edited, not applied/);
  assert.deepEqual(await stored(), { amplitude: 0.5, frequency_hz: 2, interval_ms: 40 });
  assert.match(host.read('configurations/wave.cfg'), /"frequency_hz": ?2\.0/);
  await button(page, 'Apply…').click();
  await shows(page.getByRole('dialog'), /changed instance wave/);
  await button(page, 'Apply').click();
  await shows(page.locator('#service-badges'), /^running$/);

  await button(page, 'Restart main').press('Enter');
  await shows(outcome(page), /main has restarted/);
  assert.equal(await focusOf(page), 'Restart main');
});

test('a double click, a lost answer and typing during a save all end in the truth', async (t) => {
  const page = await openWave(t);
  await controlOf(page, 'amplitude').fill('4');
  await button(page, 'Save').dblclick();
  await shows(outcome(page), /^Saved/);

  await page.route('**/configurations/wave', async (route) => {
    await route.fetch();
    await route.abort();
  }, { times: 1 });
  await controlOf(page, 'amplitude').fill('5');
  await shows(outcome(page), /not saved/);
  await button(page, 'Save').click();
  await shows(outcome(page), /^Saved/);
  assert.equal((await stored()).amplitude, 5);

  await page.route('**/configurations/wave', (route) => route.abort());
  await controlOf(page, 'amplitude').fill('6');
  await button(page, 'Save').click();
  await shows(outcome(page), /not known whether it was saved/);
  await page.unroute('**/configurations/wave');

  const release = await holdBack(page, '**/configurations/wave', 'PUT');
  await button(page, 'Save').click();
  await release.arrived;
  await controlOf(page, 'amplitude').fill('7');
  await button(page, 'Save').click();
  release();
  await shows(outcome(page), /^Saved/);
  assert.equal((await stored()).amplitude, 7);
});

test('unsaved text survives Escape and a conflict, and their change stands beside it', async (t) => {
  const page = await openWave(t);
  await controlOf(page, 'amplitude').fill('11');
  await page.keyboard.press('Escape');
  await button(page, 'Open wave').click();
  assert.equal(await controlOf(page, 'amplitude').inputValue(), '11');

  await host.manage.patchConfiguration('wave', { attr_value: { amplitude: 22, shape: 'noise' } });
  await button(page, 'Save').click();
  await shows(outcome(page), /^Not saved: someone else has just changed/);
  await shows(fieldOf(page, 'amplitude'), /Someone else has meanwhile saved 22/);
  assert.deepEqual([await controlOf(page, 'amplitude').inputValue(), await controlOf(page, 'shape').inputValue()], ['11', 'noise']);
  assert.equal((await stored()).amplitude, 22);
  await button(page, 'Save').click();
  await becomes(async () => [(await stored()).amplitude, (await stored()).shape], [11, 'noise']);

  await button(page, 'Edit').click();
  await shows(page.locator('#service-error'), /sigctl convert/);
});
