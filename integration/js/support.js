import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import WebSocket from 'ws';
import { Client } from '../../sdk/js/src/index.js';

export const url = process.env.SIG_URL;
const PATIENCE = 30_000;

export const range = (from, to) => Array.from({ length: to - from + 1 }, (_, i) => from + i);

/** Waits until a condition holds, and returns its result. It asks ever less often, since asking a page costs much. */
export async function until(condition, what = String(condition)) {
  for (const began = Date.now(); Date.now() < began + PATIENCE; await sleep(Math.min(20 + (Date.now() - began) / 5, 150))) {
    const result = await condition();
    if (result) return result;
  }
  throw new Error(`gave up waiting for ${what}`);
}

/** Returns a client that is closed when the test ends. */
export function open(t, options, address = url) {
  const client = new Client(address, { WebSocket, ...options });
  t.after(() => client.close());
  return client;
}

/** Subscribes, and records all that happens. */
export function record(client, path, { onSignal, ...options } = {}) {
  const seen = { signals: [], values: [], gaps: [], causes: [], error: undefined };
  seen.subscription = client.subscribe(path, {
    onSignal(signal) {
      seen.signals.push(signal);
      seen.values.push(signal.value);
      return onSignal?.(signal);
    },
    onGap: (gap) => seen.gaps.push(gap),
    onStatus: (_, cause) => cause && seen.causes.push(cause),
    onError: (error) => (seen.error = error),
    ...options,
  });
  seen.live = () =>
    until(() => {
      if (seen.error) throw seen.error;
      return seen.subscription.status === 'live' && seen;
    });
  return seen;
}

/** Sends values to a relay of the service main, in one request. */
export function inject(relay, values) {
  const request = { method: 'POST', body: values.join('\n'), headers: { 'Content-Type': 'application/x-ndjson' } };
  return new Client(url).manage.call(`/services/main/instances/${relay}/inputs/__default_terminal_value`, request);
}

/**
 * Puts a line in front of the host that the test can cut, silence and mend. A connection that has been silenced
 * stays open and dead, as behind a router that has forgotten it.
 */
export async function cuttableLine(t, address = url) {
  const sockets = new Set();
  let state = 'whole';
  const server = createServer((near) => {
    if (state === 'cut') return near.destroy();
    sockets.add(near.on('error', () => {}));
    if (state === 'silent') return near.resume();
    const far = connect(new URL(address).port, '127.0.0.1');
    sockets.add(far.on('error', () => {}));
    for (const [from, to] of [[near, far], [far, near]]) from.on('close', () => from.silenced || to.destroy()).pipe(to);
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  function cut() {
    state = 'cut';
    for (const socket of sockets) socket.destroy();
    sockets.clear();
  }
  function silence() {
    state = 'silent';
    for (const socket of sockets) Object.assign(socket.unpipe().resume(), { silenced: true });
  }
  t.after(() => {
    cut();
    server.close();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, cut, silence, mend: () => (state = 'whole') };
}
