import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { after } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import { chromium } from 'playwright-core';
import { until } from '../js/support.js';

// Each file has a browser of its own. In a shared one, Playwright would follow the other files' pages too.
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
});

const cleanUps = [() => browser.close()];
after(async () => {
  const failures = [];
  for (const cleanUp of cleanUps.toReversed()) await Promise.resolve(cleanUp()).catch((error) => failures.push(error));
  assert.deepEqual(failures, []);
});

/** What lasts as long as the file's tests. */
export const wholeFile = { after: (cleanUp) => cleanUps.push(cleanUp) };

/** A busy machine takes long over a page's first load. */
const PATIENCE_MS = 90_000;
const WINDOW = { width: 1200, height: 800 };
// Tests share a context, and so its cache, unless they need settings of their own.
const shared = await browser.newContext();
/** Its tabs that are free. In a tab that has loaded the console before, a load costs a third less. */
const freeTabs = [];
const takeTab = () => freeTabs.pop() ?? shared.newPage();

/**
 * Opens the console. The test fails if the page throws, breaks its policy or asks another host for anything.
 * @returns {Promise<import('playwright-core').Page>}
 */
export async function visit(t, address, { viewport = WINDOW, ...settings } = {}) {
  const ownContext = Object.keys(settings).length > 0 ? await browser.newContext(settings) : undefined;
  const page = ownContext ? await ownContext.newPage() : await takeTab();
  page.setDefaultTimeout(PATIENCE_MS);
  const faults = [];
  page.on('pageerror', (error) => {
    console.error(error); // It may be why the test fails before it gets to the end.
    faults.push(error.stack);
  });
  page.on('console', (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()));
  page.on('request', (request) => new URL(request.url()).origin !== new URL(address).origin && faults.push(request.url()));
  t.after(async () => {
    if (ownContext) await ownContext.close();
    else await free(page).catch(() => page.close()); // It may have been loading itself afresh.
    assert.deepEqual(faults, []);
  });
  await page.setViewportSize(viewport);
  await page.goto(address);
  return page;
}

/** Takes from a tab all that a test has left in it. */
async function free(page) {
  await page.evaluate(() => sessionStorage.clear());
  await page.goto('about:blank');
  await page.unrouteAll({ behavior: 'ignoreErrors' });
  await page.emulateMedia({ media: 'screen', colorScheme: 'light' });
  await page.mouse.move(0, 0);
  page.removeAllListeners();
  freeTabs.push(page);
}

export const cardOf = (page, id) => page.getByRole('article', { name: id, exact: true });

export const button = (within, name) => within.getByRole('button', { name, exact: true });

export const fieldOf = (page, name) => page.locator('.field', { has: page.locator(`[id="property-${name}"]`) });

export const controlOf = (page, name) => page.locator(`[id="property-${name}"]`);

/** Waits until an element's text matches. */
export async function shows(locator, pattern) {
  let text;
  async function matches() {
    text = await locator.innerText();
    return pattern.test(text);
  }
  await until(matches).catch((error) => (text === undefined ? Promise.reject(error) : assert.match(text, pattern)));
}

/** Waits until a function returns a value. */
export async function becomes(read, expected) {
  let last;
  async function equals() {
    last = await read();
    return isDeepStrictEqual(last, expected);
  }
  await until(equals).catch((error) => (last === undefined ? Promise.reject(error) : assert.deepEqual(last, expected)));
}

/** Waits until the clock has moved on by so many milliseconds. */
export async function later(ms) {
  const end = Date.now() + ms;
  await until(() => Date.now() > end);
}

/** Returns the fields of a page's view. */
export const fieldsOf = (page) => Object.fromEntries(new URLSearchParams(new URL(page.url()).hash.slice(1)));

/** Reports whether an element lies wholly in the window, with nothing over its middle. */
export const inView = (locator) => locator.evaluate((element) => {
  const { left, right, top, bottom } = element.getBoundingClientRect();
  const uppermost = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
  return left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight && element.contains(uppermost);
});

/** Waits until a card is subscribed, and returns it. */
export async function listening(page, id) {
  await shows(cardOf(page, id), /Waiting for a signal/);
  return cardOf(page, id);
}

export async function chooseSave(card, format) {
  await button(card, 'Save').click();
  await button(card, `Save as ${format}`).click();
}

/** Saves what a card shows, and returns the lines of the file. */
export async function save(card, format = 'JSON Lines') {
  const [download] = await Promise.all([card.page().waitForEvent('download'), chooseSave(card, format)]);
  return (await readFile(await download.path(), 'utf8')).trimEnd().split(/\r?\n/);
}

export const valuesOf = (lines) => lines.map((line) => JSON.parse(line).value);

/** Returns the name of what has the focus. */
export const focusOf = (page) => page.evaluate(() => {
  const element = document.activeElement;
  return element.getAttribute('aria-label') ?? (element.id || element.innerText);
});

/** Presses a key until something has the focus, and returns how often. */
export async function pressUntil(page, key, name) {
  let presses = 0;
  for (; presses < 60 && (await focusOf(page)) !== name; presses++) await page.keyboard.press(key);
  assert.equal(await focusOf(page), name);
  return presses;
}

/** Holds back the requests that match, until the function that it returns is called. `arrived` resolves at the first. */
export async function holdBack(page, pattern, method = 'GET') {
  let release;
  let arrive;
  const released = new Promise((resolve) => (release = resolve));
  release.arrived = new Promise((resolve) => (arrive = resolve));
  await page.route(pattern, async (route) => {
    if (route.request().method() === method) {
      arrive();
      await released;
    }
    await route.continue().catch(() => {}); // The page may have given it up.
  });
  return release;
}

/** Returns, for each column of a card's canvas that has one of the theme's colours, where it begins and ends, as shares of the canvas. */
export function columnsOf(card, variable, minAlpha = 60) {
  return card.locator('canvas:visible').evaluate((canvas, [variable, minAlpha]) => {
    const { width, height } = canvas;
    const hex = getComputedStyle(canvas).getPropertyValue(variable);
    const color = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
    const { data } = canvas.getContext('2d').getImageData(0, 0, width, height);
    const columns = [];
    for (let x = 0; x < width; x++) {
      const rows = [];
      for (let y = 0; y < height; y++) {
        const i = 4 * (y * width + x);
        if (data[i + 3] >= minAlpha && color.every((part, j) => Math.abs(part - data[i + j]) <= 14)) rows.push(y / height);
      }
      if (rows.length > 0) columns.push({ x: x / width, top: rows[0], bottom: rows.at(-1) });
    }
    return columns;
  }, [variable, minAlpha]);
}

/** Returns the texts that the charts draw in the next frame. */
export function chartTexts(page) {
  return page.evaluate(() => new Promise((resolve) => {
    const { prototype } = CanvasRenderingContext2D;
    const { fillText } = prototype;
    const texts = [];
    prototype.fillText = function (text, ...place) {
      if (texts.length === 0) {
        setTimeout(() => {
          prototype.fillText = fillText;
          resolve(texts);
        });
      }
      texts.push(text);
      fillText.call(this, text, ...place);
    };
  }));
}

/** Returns the key and the headline of each tile that is in the page. */
export function tilesOf(card) {
  return card.locator('.tile').evaluateAll((tiles) => tiles.map((tile) => `${tile.querySelector('.name').textContent} ${tile.querySelector('b').textContent}`));
}
