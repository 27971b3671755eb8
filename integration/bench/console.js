// Plays one scene in the console, and prints its figures in seconds or per second. It speaks the DevTools protocol
// itself: Playwright has every WebSocket frame reported to it, which under load costs more than the console does.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import WebSocket from 'ws';

const [scene, browserURL, hostURL] = process.argv.slice(2);
const KEYS = 2000;
const MEASURE_MS = 5000;
/** A browser that has just started is busy with itself. */
const SETTLE_MS = 2000;

const socket = new WebSocket(browserURL);
await once(socket, 'open');
socket.on('message', (text) => {
  const message = JSON.parse(String(text));
  socket.emit(message.method ?? `answer ${message.id}`, message);
});
let lastID = 0;

/**
 * @param {string} method
 * @param {object} params
 * @param {string} [sessionId]
 */
async function send(method, params, sessionId) {
  lastID++;
  socket.send(JSON.stringify({ id: lastID, method, params, sessionId }));
  const [{ result, error }] = await once(socket, `answer ${lastID}`);
  if (error || result.exceptionDetails) throw new Error(JSON.stringify(error ?? result.exceptionDetails.exception));
  return result;
}

/**
 * Opens a view, and returns a function that runs code in it.
 * @param {string} fragment
 */
async function open(fragment) {
  const { targetId } = await send('Target.createTarget', { url: 'about:blank' });
  const { sessionId } = await send('Target.attachToTarget', { targetId, flatten: true });
  await send('Page.enable', {}, sessionId);
  await sleep(SETTLE_MS);
  await Promise.all([once(socket, 'Page.domContentEventFired'), send('Page.navigate', { url: `${hostURL}/ui/#${fragment}` }, sessionId)]);
  /** @type {<Args extends unknown[], Result>(code: (...args: Args) => Result, ...args: Args) => Promise<Awaited<Result>>} */
  const run = async (code, ...args) => {
    const expression = `(${code})(...${JSON.stringify(args)})`;
    return (await send('Runtime.evaluate', { expression, awaitPromise: true, returnByValue: true }, sessionId)).result.value;
  };
  return run;
}

/**
 * In the page: returns the seconds from the navigation until it has painted so many of some elements.
 * @param {Record<string, number>} counts By selector.
 */
async function painted(counts) {
  const complete = () => Object.entries(counts).every(([selector, count]) => document.querySelectorAll(selector).length >= count);
  while (!complete()) await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  await new Promise((resolve) => setTimeout(resolve));
  return performance.now() / 1000;
}

/**
 * In the page: times its frames for a while, scrolling a board if there is one, and reads the first card's counts.
 * @param {number} ms
 */
async function observe(ms) {
  const received = () => Number(document.querySelector('.received')?.textContent?.replace(/\D/g, ''));
  /** The count is written some times a second, so both ends wait for it to change. */
  async function nextCount() {
    const old = received();
    while (received() === old) await new Promise(requestAnimationFrame);
    return { count: received(), at: performance.now() };
  }
  const first = await nextCount();
  const times = [performance.now()];
  while (times[times.length - 1] - first.at < ms) {
    document.querySelector('[data-mode="board"] .board')?.scrollBy(0, 20);
    await new Promise(requestAnimationFrame);
    times.push(performance.now());
  }
  const last = await nextCount();
  const frames = times.slice(1).map((time, i) => (time - times[i]) / 1000).sort((a, b) => a - b);
  const [p50, p99] = [0.5, 0.99].map((share) => frames[Math.floor(share * frames.length)]);
  return { rate: (1000 * (last.count - first.count)) / (last.at - first.at), p50, p99, lost: document.getElementById('lost')?.textContent };
}

let sent = 0;

/** @param {number} count */
async function sendKeys(count) {
  const lines = Array.from({ length: count }, (_, i) => sent + i).map((n) => JSON.stringify({ key: `freezer-${n % KEYS}`, state: n % 97 === 0, value: { temp: n % 300 } }));
  sent += count;
  const request = { method: 'POST', body: lines.join('\n'), headers: { 'Content-Type': 'application/x-ndjson' } };
  const answer = await fetch(`${hostURL}/services/main/instances/source/inputs/__default_terminal_value`, request);
  if (!answer.ok) throw new Error(await answer.text());
}

/** @param {{ lost?: string | null }} observed */
function requireNoLoss({ lost }) {
  if (lost !== '0') throw new Error(`the page lost ${lost}`);
}

/** @type {Record<string, () => Promise<number[]>>} */
const scenes = {
  async flood() {
    const run = await open('watch=main/source');
    await run(painted, { '.chart canvas': 1 });
    await sleep(SETTLE_MS);
    const observed = await run(observe, MEASURE_MS);
    requireNoLoss(observed);
    return [observed.rate, observed.p99];
  },
  async project() {
    const run = await open('');
    return [await run(painted, { '#services a': 300, '.node': 150 })];
  },
  async board() {
    await sendKeys(KEYS);
    const run = await open('watch=main/source');
    return [await run(painted, { '.tile': 10 })];
  },
  async scroll() {
    await sendKeys(KEYS);
    const run = await open('watch=main/source&wall=1');
    await run(painted, { '.tile': 10 });
    const sending = setInterval(() => sendKeys(KEYS / 10), 100);
    const observed = await run(observe, MEASURE_MS);
    clearInterval(sending);
    requireNoLoss(observed);
    return [observed.p50, observed.p99];
  },
};

console.log(await scenes[scene]().then((figures) => `result ${figures.join(' ')}`, (error) => `failed ${error.message}`));
socket.terminate();
