import assert from 'node:assert/strict';
import { test } from 'node:test';
import WebSocket from 'ws';
import { inject, open, range, record, until } from './support.js';

for (const transport of ['feed', 'poll']) {
  test(`${transport}: every value arrives exactly`, async (t) => {
    const client = open(t, { transport });
    const seen = await record(client, 'main/plain').live();
    const values = [3, 9007199254740993n, -(2n ** 63n), { a: [2n ** 63n - 1n, { b: -9007199254740993n }], n: 'n1' }, 2.5, 1e20, true, '<é>', []];
    for (const value of values) await client.manage.send('main/plain', value);
    await client.manage.sendJSON('main/plain', '2.0');
    await until(() => seen.values.length > values.length);
    assert.deepEqual(seen.values, [...values, 2]);
    assert.equal(seen.signals.map(({ type }) => type).join(' '), 'int int int map double double bool string list double');
    assert.deepEqual(seen.gaps, []);
  });

  test(`${transport}: the output is meant unless dir says otherwise, and a refusal ends one subscription`, async (t) => {
    const client = open(t, { transport });
    const [output, input] = [record(client, 'main/tick/count'), record(client, 'main/tick/count', { dir: 'in' })];
    await until(() => input.error);
    assert.equal(input.error.code, 'not_found');
    assert.equal(input.subscription.status, 'closed');
    const before = output.values.length;
    await until(() => output.values.length > before);
  });

  test(`${transport}: replay and after join history to live signals`, async (t) => {
    const client = open(t, { transport });
    const first = await record(client, 'main/kept').live();
    await inject('kept', range(1, 10));
    await until(() => first.values.length === 10);
    const replayed = await record(client, 'main/kept', { replay: 3 }).live();
    const resumed = await record(client, 'main/kept', { after: first.signals[4].idx }).live();
    await inject('kept', [11]);
    await until(() => replayed.values.includes(11) && resumed.values.includes(11));
    assert.deepEqual([replayed.values, resumed.values], [range(8, 11), range(6, 11)]);
  });

  test(`${transport}: a handler that throws, or closes, ends its own subscription alone`, async (t) => {
    const client = open(t, { transport });
    const thrower = record(client, 'main/tick/count', { onSignal: () => assert.fail('mine') });
    const closer = record(client, 'main/tick/count', { onSignal: () => closer.subscription.close() });
    const other = record(client, 'main/tick/count');
    await until(() => thrower.error && closer.values.length && other.values.length > 10);
    assert.deepEqual([thrower.error.message, thrower.values.length, closer.values.length], ['mine', 1, 1]);
  });
}

test('feed: where and maxHz are applied, and a bad condition is explained', async (t) => {
  const client = open(t);
  const even = await record(client, 'main/plain', { where: 'input % 2 == 0' }).live();
  const thinned = await record(client, 'main/plain', { maxHz: 5 }).live();
  const [broken, unretained] = [record(client, 'main/plain', { where: 'input >' }), record(client, 'main/plain', { replay: 1 })];
  await inject('plain', range(1, 1000));
  await until(() => even.values.includes(1000) && thinned.values.includes(1000) && broken.error && unretained.error);
  assert.deepEqual(even.values, range(1, 500).map((n) => 2 * n));
  assert.ok(thinned.values.length < 200);
  assert.deepEqual([broken.error.code, unretained.error.code], ['bad_request', 'not_retained']);
  assert.match(broken.error.message, /main\/plain.*where/);
});

test('feed: connections come and go with the subscription limit', async (t) => {
  const sockets = [];
  const client = open(t, {
    WebSocket: class extends WebSocket {
      constructor(...args) {
        sockets.push(super(...args));
      }
    },
  });
  const all = await Promise.all(range(1, 40).map(() => record(client, 'main/plain').live()));
  await inject('plain', [7]);
  await until(() => all.every(({ values }) => values.length));
  assert.ok(all.every(({ values, gaps }) => String(values) === '7' && gaps.length === 0));
  assert.equal(sockets.length, 3);
  client.close();
  await until(() => sockets.every(({ readyState }) => readyState === WebSocket.CLOSED));
});

test('feed: past the connection limit a subscription says why, and waits for room', async (t) => {
  const eight = await Promise.all(range(1, 8).map(() => record(open(t), 'main/plain').live()));
  const ninth = record(open(t), 'main/plain');
  await until(() => ninth.causes.length);
  assert.match(ninth.causes[0].message, /1013.*max_connections/);
  eight[0].subscription.close();
  await ninth.live();
});

for (const state of [true, false]) {
  test(`poll, state ${state}: a silent terminal's time-outs are no failure`, async (t) => {
    const statuses = [];
    const asked = [];
    const watching = async (address, options) => {
      asked.push(address);
      const response = await fetch(address, options);
      statuses.push(response.status);
      return response;
    };
    const seen = record(open(t, { transport: 'poll', state, fetch: watching }), 'main/plain');
    await until(() => statuses.filter((status) => status === 504).length >= 2);
    await inject('plain', [1, 2]);
    await until(() => seen.values.length === 2);
    assert.deepEqual([seen.values, seen.gaps, seen.causes], [[1, 2], [], []]);
    assert.equal(asked.some((address) => address.includes('State')), state);
  });
}

test('poll: backlog and loss are counted', async (t) => {
  const client = open(t, { transport: 'poll' });
  const marker = await record(client, 'main/plain').live();
  await inject('plain', [0]);
  const { idx } = await until(() => marker.signals[0]);
  await inject('plain', range(1, 111));
  await until(() => marker.values.includes(111));

  const resumed = record(client, 'main/plain', { after: idx + 50 });
  const behind = await until(() => resumed.signals[0]);
  assert.deepEqual([behind.value, behind.backlog, behind.capacity, behind.lost], [51, 60, 100, 0]);
  const late = record(client, 'main/plain', { after: idx });
  await until(() => late.values.includes(111));
  assert.deepEqual([late.values, late.signals[0].lost, late.gaps], [range(12, 111), 11, [{ kind: 'lost', count: 11 }]]);
});

test('management: control, edits with ETags, and refusals', async (t) => {
  const { manage } = open(t);
  assert.ok((await manage.system()).modules.includes('long_poll'));
  assert.ok((await manage.modules()).every(({ state }) => state === 'running'));
  assert.ok((await manage.capsules()).some(({ name }) => name === 'ticker'));
  assert.equal((await manage.control('main', 'stop')).state, 'stopped');
  assert.equal((await manage.services())[0].state, 'stopped');
  assert.equal((await manage.service('main')).instances.length, 3);

  const { etag } = await manage.configuration('tick');
  const edit = (interval) => manage.patchConfiguration('tick', { attr_value: { interval_ms: interval } }, etag);
  await assert.rejects(edit('soon'), { code: 'invalid_config', status: 422, field: 'attr_value.interval_ms' });
  assert.equal((await edit(20)).config.attr_value.interval_ms, 20);
  await assert.rejects(edit(30), { code: 'precondition_failed' });
  await assert.rejects(manage.service('mian'), { code: 'not_found', message: /mian/ });
});
