import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open } from './support.js';

const from = new Date(Date.now() - 7 * 86_400_000);
const rises = Number(process.env.RISES);

test('a service is replayed with other parameters, and as a draft', async (t) => {
  const client = open(t);
  const steps = [];
  const stored = await client.replay('cold', { from, params: ['limit=-18'], onProgress: ({ progress }) => steps.push(progress) });
  assert.equal(stored.alarms[0].replayed, rises);
  assert.deepEqual(stored.alarms[0].keys.map(({ key }) => key), ['dairy', 'fish', 'meat']);
  assert.equal(steps[0], 0);

  const warm = { type: 'alarm', from: 'readings', key: 'input.key', raise: 'input.celsius > -18', for: '10m' };
  const draft = await client.replay('cold', { from: '-7d', document: JSON.stringify({ capsules: { readings: { type: 'past' }, warm } }) });
  assert.deepEqual(draft.alarms, stored.alarms);
});

test('a refusal, a failure and an abort are thrown', async (t) => {
  const client = open(t);
  await assert.rejects(client.replay('nope'), { code: 'not_found' });
  await assert.rejects(client.replay('cold', { from: '-20d', to: '-19d' }), /no signal/);
  await assert.rejects(client.replay('cold', { signal: AbortSignal.abort() }));
});
