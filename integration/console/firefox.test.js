// A short pass through the console in Firefox, which is driven over WebDriver BiDi.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import WebSocket from 'ws';
import { until } from '../js/support.js';
import { Host, relays } from './host.js';

async function openTab(t) {
  const socket = new WebSocket(`${process.env.FIREFOX_URL}/session`);
  await once(socket, 'open');
  t.after(() => socket.terminate());
  const errors = [];
  let lastID = 0;
  socket.on('message', (text) => {
    const message = JSON.parse(text);
    if (message.method !== 'log.entryAdded') socket.emit(`answer ${message.id}`, message);
    else if (message.params.level === 'error') errors.push(message.params.text);
  });
  async function send(method, params) {
    lastID++;
    socket.send(JSON.stringify({ id: lastID, method, params }));
    const [{ type, result, message }] = await once(socket, `answer ${lastID}`);
    assert.equal(type, 'success', message);
    return result;
  }
  await send('session.new', { capabilities: {} });
  await send('session.subscribe', { events: ['log.entryAdded'] });
  const { context } = await send('browsingContext.create', { type: 'tab' });
  await send('browsingContext.setViewport', { context, viewport: { width: 1400, height: 1000 } });

  const evaluate = async (expression) => (await send('script.evaluate', { expression, target: { context }, awaitPromise: true })).result;
  const find = (selector) => `document.querySelector(${JSON.stringify(selector)})`;
  const perform = (type, actions) => send('input.performActions', { context, actions: [{ type, id: type, actions }] });
  async function moveTo(selector) {
    const element = await until(async () => (await evaluate(find(selector))).sharedId, selector);
    await evaluate(`${find(selector)}.scrollIntoView({ block: 'nearest' })`);
    return { type: 'pointerMove', x: 0, y: 0, origin: { type: 'element', element: { sharedId: element } } };
  }
  const [down, up] = ['pointerDown', 'pointerUp'].map((type) => ({ type, button: 0 }));
  return {
    errors,
    send,
    context,
    evaluate,
    shows: (selector, pattern) => until(async () => pattern.test((await evaluate(`${find(selector)}?.innerText`)).value), `${pattern} in ${selector}`),
    click: async (selector) => perform('pointer', [await moveTo(selector), down, up]),
    drag: async (from, to) => perform('pointer', [await moveTo(from), down, await moveTo(to), up]),
    type: (text) => perform('key', [...text].flatMap((value) => [{ type: 'keyDown', value }, { type: 'keyUp', value }])),
  };
}

test('a board, a chart with history and the editor work', async (t) => {
  const host = await Host.start(t, {
    'services/cold.yaml': `${relays('probe', 'spare')}  warm: {type: alarm, from: probe, key: input.id, raise: input.t > 1}\n`,
  }, ['--module', 'history']);
  await host.send('cold/probe', '{"id":"f1","t":2.0}');
  const tab = await openTab(t);
  await tab.send('browsingContext.navigate', { context: tab.context, url: `${host.url}/ui/#watch=cold/warm,cold/probe&span=300`, wait: 'complete' });
  await tab.shows('.tile', /f1.*Alarm.*t 2\.0/s);
  await tab.shows('#link', /Live over the feed/);
  await host.send('cold/probe', { id: 'f1', t: 0 });
  await tab.shows('.tile', /OK/);
  await tab.shows('[aria-label="cold/probe"] .legend', /t\s+0/);
  await until(async () => (await tab.evaluate('document.querySelector(".chart canvas")?.height')).value > 100);

  await tab.click('#service-actions button:not([hidden])');
  await tab.drag('[aria-label="Wire from warm/out"]', '[aria-label="Wire to spare/in"]');
  await tab.click('[aria-label="Open warm"]');
  await tab.click('#property-clear');
  await tab.type('input.t < 1');
  await tab.shows('.field:has(#property-clear) .trial', /Gives true/);
  await tab.click('#service-actions .primary');
  await tab.click('dialog[open] .primary');
  await tab.shows('#notices', /saved and applied/);
  assert.match(host.read('services/cold.yaml'), /spare: \{type: relay, from: warm\}.*clear: .?input\.t < 1/s);
  assert.deepEqual(tab.errors, []);
});
