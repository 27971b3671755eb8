// A quick client fills the proxy's cache, so the headers that slow ones read show no backlog.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { open, record, until } from './support.js';

const path = 'dash/t1/count';
const slowly = { onSignal: () => sleep(200) };

/** Whatever the quick client's own delays, no header gives a backlog away. */
async function withoutLastIndex(address, options) {
  const response = await fetch(address, options);
  const headers = new Headers(response.headers);
  headers.set('x-opencmw-long-polling-last-idx', headers.get('x-opencmw-long-polling-idx'));
  return new Response(response.body, { status: response.status, headers });
}

test('slow clients notice before they lose anything', async (t) => {
  const quick = record(open(t, { transport: 'poll' }), path);
  await until(() => quick.values.length);
  const informed = record(open(t, { transport: 'poll', fetch: withoutLastIndex }), path, slowly);
  const blindClient = open(t, { transport: 'poll', state: false, fetch: withoutLastIndex });
  const blind = record(blindClient, path, slowly);

  const learnsFromState = async () => {
    const { idx, backlog } = await until(() => informed.signals.find((signal) => signal.backlog >= 10));
    assert.ok(quick.signals.at(-1).idx - idx - backlog <= 60, 'the estimate is over 3 s old');
    assert.deepEqual(informed.gaps, []);
  };
  const noticesAlone = async () => {
    await until(() => blindClient.pace() === 'pause');
    assert.ok(blind.signals.every(({ backlog }) => backlog === 0));
    assert.deepEqual(blind.gaps, []);
  };
  await Promise.all([learnsFromState(), noticesAlone()]);
});
