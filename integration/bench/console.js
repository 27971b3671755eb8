// Plays one scene in the console, and prints its figures in seconds, bytes or per second. It speaks the DevTools protocol
// itself: Playwright has every WebSocket frame reported to it, which under load costs more than the console does.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import WebSocket from 'ws';

const [scene, browserURL, hostURL, wallMS] = process.argv.slice(2);
const KEYS = 2000;
const SERVICES = 300;
const ALARMS = 10_000;
const RISES = 40;
const MEASURE_MS = 3000;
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
 * In the page: times its frames for a while, and reads the first card's counts.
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
    await new Promise(requestAnimationFrame);
    times.push(performance.now());
  }
  const last = await nextCount();
  const frames = times.slice(1).map((time, i) => (time - times[i]) / 1000).sort((a, b) => a - b);
  const p99 = frames[Math.floor(0.99 * frames.length)];
  return { rate: (1000 * (last.count - first.count)) / (last.at - first.at), p99, lost: document.getElementById('lost')?.textContent };
}

let sent = 0;

/**
 * @param {string} service
 * @param {string} instance
 * @param {string[]} lines
 */
async function inject(service, instance, lines) {
  const request = { method: 'POST', body: lines.join('\n'), headers: { 'Content-Type': 'application/x-ndjson' } };
  const answer = await fetch(`${hostURL}/services/${service}/instances/${instance}/inputs/__default_terminal_value`, request);
  const text = await answer.text();
  if (!answer.ok) throw new Error(text);
}

/** Raises the alarms in all services but the first, whose own are critical and so come on top. */
async function raiseAlarms() {
  const each = Math.ceil(ALARMS / (SERVICES - 1));
  const readings = Array.from({ length: each }, (_, n) => JSON.stringify({ id: `freezer-${n}`, temp: n }));
  for (let service = 1; service < SERVICES; service++) await inject(`s${service}`, 'source', readings);
  while ((await (await fetch(`${hostURL}/alarms?limit=0`)).json()).total < ALARMS) await sleep(100);
}

/**
 * In the page: sends a reading that raises a key, and returns the seconds until its entry has been painted.
 * @param {string} id
 */
async function timeRise(id) {
  const request = { method: 'POST', body: JSON.stringify({ id, temp: 0 }), headers: { 'Content-Type': 'application/json' } };
  const began = performance.now();
  void fetch('../services/s0/instances/source/inputs/__default_terminal_value', request);
  while (!document.querySelector('.entries')?.textContent?.includes(`${id} is too warm`)) await new Promise(requestAnimationFrame);
  await new Promise((resolve) => setTimeout(resolve));
  return (performance.now() - began) / 1000;
}

/** Returns a function that gives the bytes that the page and its worker hold after a collection. */
async function heapGauge() {
  /** @type {{ targetInfos: { targetId: string, url: string }[] }} */
  const { targetInfos } = await send('Target.getTargets', {});
  const { sessionId } = await send('Target.attachToTarget', { targetId: targetInfos.find(({ url }) => url.startsWith(hostURL))?.targetId, flatten: true });
  const attached = once(socket, 'Target.attachedToTarget');
  await send('Target.setAutoAttach', { autoAttach: true, waitForDebuggerOnStart: false, flatten: true }, sessionId);
  const [{ params: worker }] = await attached;
  if (worker.targetInfo.type !== 'worker') throw new Error(`the page has a ${worker.targetInfo.type} in place of its worker`);
  const sessions = [sessionId, worker.sessionId];
  return async () => {
    let bytes = 0;
    for (const session of sessions) {
      await send('HeapProfiler.collectGarbage', {}, session);
      const { usedSize, embedderHeapUsedSize = 0 } = await send('Runtime.getHeapUsage', {}, session);
      bytes += usedSize + embedderHeapUsedSize;
    }
    return bytes;
  };
}

/** A tenth of a second of a wall's load: 2,000 readings a second of 2,000 keys, of which 20 rise and 20 clear, and 200 levels. */
async function loadWall() {
  const readings = Array.from({ length: KEYS / 10 }, (_, i) => sent + i).map((n) => JSON.stringify({ id: `freezer-${n % KEYS}`, temp: n % 97 === 0 ? 0 : -20 }));
  sent += readings.length;
  await inject('s0', 'source', readings);
  await inject('s0', 'level', Array.from({ length: 20 }, (_, i) => String((sent + i) % 1000)));
}

/** @type {Record<string, () => Promise<number[]>>} */
const scenes = {
  async flood() {
    const run = await open('watch=main/source');
    await run(painted, { '.chart canvas': 1 });
    await sleep(SETTLE_MS);
    const observed = await run(observe, MEASURE_MS);
    if (observed.lost !== '0') throw new Error(`the page lost ${observed.lost}`);
    return [observed.rate, observed.p99];
  },
  async alarms() {
    await raiseAlarms();
    const run = await open('');
    return [await run(painted, { '.entry .buttons:not([hidden]) .primary[aria-disabled="false"]': 50, '#services a': SERVICES })];
  },
  async rises() {
    await raiseAlarms();
    const run = await open('');
    await run(painted, { '.entry': 50 });
    const times = [];
    for (let n = 0; n < RISES; n++) {
      await sleep(150 + 100 * Math.random());
      times.push(await run(timeRise, `new-${n}`));
      await inject('s0', 'source', [JSON.stringify({ id: `new-${n}`, temp: -20 })]);
    }
    times.sort((a, b) => a - b);
    return [times[RISES / 2], times[Math.ceil(RISES * 0.99) - 1]];
  },
  async wall() {
    await raiseAlarms();
    await loadWall();
    const run = await open('watch=s0/warm,s0/level&wall=1');
    await run(painted, { '.tile': 10, '#worst li': 1 });
    const heap = await heapGauge();
    const sending = setInterval(loadWall, 100);
    const largest = [0, 0, 0, 0];
    for (let sample = 0; sample < 60; sample++) {
      await sleep(Number(wallMS) / 60);
      const quarter = Math.floor(sample / 15);
      largest[quarter] = Math.max(largest[quarter], await heap());
    }
    const line = await run(() => document.getElementById('link')?.textContent);
    clearInterval(sending);
    if (!line?.startsWith('Live')) throw new Error(`the wall says: ${line}`);
    return [largest[3] - largest[1], largest[3]];
  },
};

console.log(await scenes[scene]().then((figures) => `result ${figures.join(' ')}`, (error) => `failed ${error.message}`));
socket.terminate();
