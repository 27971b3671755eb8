import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { after } from 'node:test';
import { chromium } from 'playwright-core';
import { until } from '../js/support.js';
import { flags } from './chromium.js';

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: flags });
after(() => browser.close());

/**
 * Opens the console. The test fails if the page throws, breaks its policy or asks another host for anything.
 * @returns {Promise<import('playwright-core').Page>}
 */
export async function visit(t, address, options) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 1000 }, ...options });
  const page = await context.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('console', (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()));
  context.on('request', (request) => new URL(request.url()).origin !== new URL(address).origin && faults.push(request.url()));
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(address);
  return page;
}

export const cardOf = (page, key) => page.getByRole('article', { name: key, exact: true });

export const button = (within, name) => within.getByRole('button', { name, exact: true });

/** Waits until an element's text matches. */
export async function shows(locator, pattern) {
  let text;
  await until(async () => pattern.test((text = await locator.innerText()))).catch(() => assert.match(text, pattern));
}

/** Waits until a card is subscribed, and returns it. */
export async function listening(page, key) {
  await shows(cardOf(page, key), /Waiting for a signal/);
  return cardOf(page, key);
}

/** Presses a card's save button, and returns the lines of the file. */
export async function save(card) {
  const [download] = await Promise.all([card.page().waitForEvent('download'), button(card, 'Save as JSON Lines').click()]);
  return (await readFile(await download.path(), 'utf8')).trimEnd().split('\n');
}

/** Returns the top and bottom of what a card's chart has in one of the theme's colours, as shares of its height. */
export function extentOf(card, variable) {
  return card.locator('canvas').evaluate((canvas, variable) => {
    const pen = canvas.getContext('2d');
    const hex = getComputedStyle(canvas).getPropertyValue(variable);
    const color = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
    const { data } = pen.getImageData(0, 0, canvas.width, canvas.height);
    let extent;
    for (let i = 0; i < data.length; i += 4) {
      if (data[i + 3] < 128 || color.some((part, j) => Math.abs(part - data[i + j]) > 12)) continue;
      const y = Math.floor(i / 4 / canvas.width) / canvas.height;
      extent = { top: extent?.top ?? y, bottom: y };
    }
    return extent;
  }, variable);
}

/** Returns the texts that the charts draw in the next frames. */
export function chartTexts(page) {
  return page.evaluate(() => new Promise((resolve) => {
    const { prototype } = CanvasRenderingContext2D;
    const { fillText } = prototype;
    const texts = [];
    prototype.fillText = function (text, ...place) {
      if (texts.push(text) === 1) {
        setTimeout(() => {
          prototype.fillText = fillText;
          resolve(texts);
        });
      }
      fillText.call(this, text, ...place);
    };
  }));
}
