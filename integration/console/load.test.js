import assert from 'node:assert/strict';
import { test } from 'node:test';
import { range, until, url } from '../js/support.js';
import { launchBare } from './chromium.js';

const terminals = range(0, 17).map((i) => `dash/t${i}/count`);

// The functions up to the first test run in the page.

const received = () => Array.from(document.querySelectorAll('.received'), ({ textContent }) => Number(textContent.replace(/\D/g, '')));

/** Stops the main thread for the host's hold of 8 s, without taking a core from the others. */
function block() {
  const from = Date.now();
  const request = new XMLHttpRequest();
  request.open('GET', `/signals/idle/quiet?LongPollingIdx=Next&page=${Math.random()}`, false);
  request.send();
  return { from, to: Date.now() };
}

function saveAll() {
  const files = [];
  URL.createObjectURL = (blob) => files.push(blob);
  HTMLAnchorElement.prototype.click = () => {};
  for (const button of document.querySelectorAll('[aria-label="Save as JSON Lines"]')) button.click();
  return Promise.all(files.map(async (file) => (await file.text()).split('\n').filter(Boolean).map((line) => JSON.parse(line))));
}

async function subscribeOnMainThread(paths) {
  const { Client } = await import('/ui/sdk.js');
  const client = (window.client = new Client(location.origin, { transport: 'poll' }));
  window.lost = paths.map(() => 0);
  await Promise.all(paths.map((path, i) => new Promise((onSignal) => client.subscribe(path, { onSignal, onGap: ({ count }) => (window.lost[i] += count) }))));
}

test('18 charts and a main thread that is blocked for 8 s', { concurrency: true }, async (t) => {
  const openWindow = await launchBare(t);

  const inWorker = (via, link) =>
    t.test(`the console loses nothing over ${via}`, async () => {
      const page = await openWindow(`${url}/ui/#service=idle&span=300&via=${via}&watch=${terminals}`);
      await until(async () => (await page.evaluate(received)).filter(Boolean).length === terminals.length);
      const { from, to } = await page.evaluate(block);
      assert.ok(to - from >= 7900, `blocked for only ${to - from} ms`);
      const files = await until(async () => {
        const saved = await page.evaluate(saveAll);
        return saved.every((lines) => lines.at(-1).t > to + 500) && saved;
      });
      assert.equal(files.length, terminals.length);
      for (const lines of files) {
        assert.ok(lines[0].t <= from);
        assert.deepEqual(lines.filter(({ gap }) => gap), []);
        assert.deepEqual(lines.map(({ value }) => value), range(lines[0].value, lines.at(-1).value));
      }
      const facts = () => [...['lost', 'link', 'notices'].map((id) => document.getElementById(id).textContent), performance.getEntriesByType('navigation')[0].nextHopProtocol];
      const [lost, shownLink, notices, protocol] = await page.evaluate(facts);
      assert.deepEqual([lost, shownLink, protocol], ['0', link, 'h2']);
      assert.doesNotMatch(notices, /six connections/);
      await page.send('Page.close');
    });

  const control = t.test('the same client on the main thread does lose', async () => {
    const page = await openWindow(`${url}/ui/#service=idle`);
    await page.evaluate(subscribeOnMainThread, terminals);
    await page.evaluate(block);
    const lost = await until(() => page.evaluate(() => window.lost.every(Boolean) && window.lost));
    await page.send('Page.close');
    t.diagnostic(`the control lost ${Math.min(...lost)} to ${Math.max(...lost)} signals of each terminal`);
  });
  await Promise.all([inWorker('feed', 'Live over the feed'), control]);
  await inWorker('poll', 'Live over long poll'); // 360 requests a second take a whole core.
});

test('one chart at 100,000 signals a second stays responsive, and its memory levels off', async (t) => {
  const page = await (await launchBare(t))(`${url}/ui/#service=flood&watch=flood/fast`);
  await until(() => page.evaluate(() => document.querySelector('#service-actions .primary') !== null));
  await page.evaluate(() => document.querySelector('#service-actions .primary').click());
  const heapAfter = async (count) => {
    await until(async () => (await page.evaluate(received))[0] >= count);
    await page.send('HeapProfiler.collectGarbage');
    return (await page.send('Runtime.getHeapUsage')).usedSize / 2 ** 20;
  };
  const early = await heapAfter(65_000); // By now it keeps as many signals as it ever will.
  const { frames, longest, rate } = await page.evaluate(async () => {
    const times = [performance.now()];
    while (times.at(-1) - times[0] < 4000) times.push(await new Promise(requestAnimationFrame));
    const longest = Math.max(...times.slice(1).map((time, i) => time - times[i]));
    return { frames: times.length / 4, longest, rate: document.getElementById('rate').textContent };
  });
  const late = await heapAfter(300_000);
  const lost = await page.evaluate(() => document.getElementById('lost').textContent);
  t.diagnostic(`${rate} signals/s, ${lost} lost, ${frames} frames/s, longest ${longest.toFixed()} ms, heap ${early.toFixed(1)} then ${late.toFixed(1)} MiB`);
  assert.ok(longest < 1000, `the page stood still for ${longest} ms`);
  // Keeping even the bare numbers and times of the signals in between would take more.
  assert.ok(late - early < 3, `the heap grew from ${early} to ${late} MiB`);

  // A busy machine may not take every signal at this rate. What the browser misses is counted, in its place.
  const [[trimmed, ...lines]] = await page.evaluate(saveAll);
  assert.deepEqual(trimmed, { gap: 'trimmed' });
  let next;
  for (const { gap, count, value } of lines) {
    if (!gap) assert.equal(value, next ?? value);
    next = gap ? next && next + count : value + 1;
  }
});
