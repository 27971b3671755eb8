import assert from 'node:assert/strict';
import { test } from 'node:test';
import { until } from '../js/support.js';
import { becomes, button, cardOf, chartTexts, focusOf, listening, pressUntil, save, shows, tilesOf, visit } from './browser.js';
import { Host } from './host.js';

test('a new user builds a keyed alarm by keyboard, sees it fire on a board, and looks back after a restart', async (t) => {
  const host = await Host.start(t, {}, ['--module', 'history']);
  const page = await visit(t, `${host.url}/`);
  const { keyboard } = page;
  async function press(name, key = 'Tab') {
    await pressUntil(page, key, name);
    await keyboard.press('Enter');
  }
  async function add(type, name) {
    await press('Add a capsule', 'Shift+Tab');
    await keyboard.type(`${type}\n`);
    await becomes(() => focusOf(page), 'inspector-title');
    await pressUntil(page, 'Tab', 'instance-name');
    await keyboard.type(`${name}\n`);
    await button(page, `Open ${name}`).waitFor();
  }

  await shows(page.locator('main'), /No services yet/);
  await press('first-service');
  await keyboard.type('cold\n');
  await shows(page.locator('#graph'), /Add a capsule to begin/);
  await add('relay', 'probe');
  await add('alarm', 'warm');
  await shows(page.locator('[data-instance="warm"]'), /1 problem/);
  await pressUntil(page, 'Tab', 'property-raise');
  await keyboard.type('input.temp > -15');
  await pressUntil(page, 'Tab', 'property-key');
  await keyboard.type('input.id');
  await keyboard.press('Escape');
  await press('Wire to warm/in', 'ArrowDown');
  await pressUntil(page, 'ArrowLeft', 'Open probe');
  await press('Wire from probe/out', 'ArrowDown');
  await press('Apply…', 'Shift+Tab');
  await shows(page.getByRole('dialog'), /In a new file.*raise: input\.temp > -15/is);
  await becomes(() => focusOf(page), 'Save and start');
  await keyboard.press('Enter');
  await shows(page.locator('#service-badges'), /^running$/);
  assert.match(host.read('services/cold.yaml'), /warm:\n\s+type: alarm\n/);

  await pressUntil(page, 'Tab', 'Open probe');
  await pressUntil(page, 'ArrowRight', 'Open warm');
  await press('Watch cold/warm', 'ArrowDown');
  const board = await listening(page, 'cold/warm');
  await press('Open probe', 'ArrowLeft');
  await pressUntil(page, 'Tab', 'send-__default_terminal_value');
  for (const [id, temp] of [['f1', -20], ['f2', -19], ['f2', -9]]) {
    await keyboard.press('Control+a');
    await keyboard.type(`{"id":"${id}","temp":${temp}}\n`);
    await shows(page.locator('#inspector'), new RegExp(`Sent .*${temp}`));
  }
  await becomes(() => tilesOf(board), ['f2 Alarm', 'f1 OK']);

  const address = page.url();
  await page.goto('about:blank');
  await host.stop();
  await host.start();
  await page.goto(`${address}&span=300`);
  await becomes(() => tilesOf(board), ['f2 Alarm', 'f1 OK']);
  await board.locator('.tile').first().press('Enter');
  const chart = cardOf(page, 'cold/warm [f2]');
  await shows(chart.locator('.legend'), /state.*value\.temp/s);
  await until(async () => (await chartTexts(page)).includes('not recorded'));
  const [header, ...rows] = (await save(chart, 'CSV')).map((row) => row.replaceAll('"', '').split(','));
  assert.deepEqual(rows.map((row) => row[header.indexOf('value.temp')]).filter(Boolean), ['-19', '-9'], String(header));
});
