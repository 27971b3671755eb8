// The console behind nginx, under /sig/.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cardOf, save, shows, visit } from './browser.js';

test('it works under a prefix', async (t) => {
  const page = await visit(t, `${process.env.GOOD_PROXY}/sig/#watch=main/tick/count`);
  await shows(page.locator('#link'), /Live over the feed/);
  await shows(cardOf(page, 'main/tick/count'), /[1-9]\d* received/);
  assert.ok((await save(cardOf(page, 'main/tick/count'), 'CSV')).length > 1);
  assert.equal(await page.locator('#origin').innerText(), '');
});

test("with nginx's default Host, the page loads and names the setting that is missing", async (t) => {
  const page = await visit(t, `${process.env.DEFAULT_HOST_PROXY}/sig/#watch=main/tick/count`);
  await shows(page.locator('#origin'), /-o .*Host/s);
  await shows(page.locator('#services'), /main/);
});
