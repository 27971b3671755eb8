// Steps in the editor.
import { button, shows, visit } from './browser.js';

export async function edit(t, host, service, instance = '') {
  const page = await visit(t, `${host.url}/ui/#service=${service}&edit=1&open=${instance}`, { viewport: { width: 1280, height: 800 } });
  await page.locator('.editing .port[aria-label^="Wire"]').first().waitFor();
  return page;
}

/** Opens the review, and returns it once the host has checked the draft. */
export async function reviewOf(page) {
  await button(page, 'Apply…').click();
  await page.locator('.review .differences').waitFor({ state: 'attached' });
  return page.getByRole('dialog');
}

export async function apply(page) {
  await reviewOf(page);
  await button(page, 'Apply').click();
  await shows(page.locator('#notices'), /saved and applied/);
}

export const nameField = (page) => page.getByLabel('name', { exact: true });

export const documentOf = async (host, service) => (await host.manage.call(`/services/${service}/config`)).config.capsules;
