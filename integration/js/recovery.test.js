import assert from 'node:assert/strict';
import { test } from 'node:test';
import WebSocket from 'ws';
import { cuttableLine, inject, open, range, record, until } from './support.js';

const restart = (t, module) => open(t).manage.call(`/modules/${module}/restart`, { method: 'POST' });

for (const transport of ['feed', 'poll']) {
  test(`${transport}: after a cut each kept signal arrives once, and the rest are counted`, async (t) => {
    const line = await cuttableLine(t);
    const seen = await record(open(t, { transport }, line.url), 'main/kept').live();
    const witness = await record(open(t, { transport }), 'main/kept').live();
    await inject('kept', range(1, 5));
    await until(() => seen.values.includes(5));
    for (const [from, to] of [[6, 55], [56, 185]]) {
      line.cut();
      await until(() => seen.subscription.status === 'connecting');
      await inject('kept', range(from, to));
      await until(() => witness.values.includes(to));
      line.mend();
      await until(() => seen.values.includes(to));
    }
    assert.deepEqual(seen.values, [...range(1, 55), ...range(86, 185)]);
    assert.deepEqual(seen.gaps, [{ kind: 'lost', count: 30 }]);
  });

  test(`${transport}: a new run of the module is a restart, not a loss`, async (t) => {
    const seen = await record(open(t, { transport }), 'main/kept').live();
    await inject('kept', [1]);
    await until(() => seen.values.length);
    await restart(t, transport === 'feed' ? 'signal_feed' : 'long_poll');
    await until(() => seen.causes.length);
    await seen.live();
    await inject('kept', [2]);
    await until(() => seen.values.length > 1);
    assert.deepEqual([seen.values, seen.signals[1].restarted, seen.gaps], [[1, 2], true, [{ kind: 'restarted', count: 0 }]]);
  });
}

test('200 clients return spread out after the feed restarts, and report the gap', async (t) => {
  // With a real feed, and the client's timers recorded: what they ask for does not depend on the machine's load.
  const all = await Promise.all(range(1, 200).map(() => record(open(t), 'main/plain').live()));
  const timers = t.mock.method(globalThis, 'setTimeout');
  await restart(t, 'signal_feed');
  await until(() => all.every(({ gaps }) => gaps.length));
  const delays = timers.mock.calls.map((call) => call.arguments[1]).filter((delay) => delay % 1 > 0);
  for (const start of [0, 100, 200, 300, 400]) {
    assert.ok(delays.filter((delay) => delay >= start && delay < start + 100).length >= 10, `few came back ${start} ms later`);
  }
  await inject('plain', [1]);
  await until(() => all.every(({ signals }) => signals[0]?.interrupted));
  assert.ok(all.every(({ gaps }) => gaps.length === 1 && gaps[0].kind === 'interrupted'));
});

test('a connection that goes silent without closing is given up', async (t) => {
  t.mock.timers.enable({ apis: ['setInterval'] });
  const sockets = [];
  const client = open(t, {
    WebSocket: class extends WebSocket {
      constructor(...args) {
        sockets.push(super(...args));
      }
    },
  });
  const seen = await record(client, 'main/plain').live();
  for (let i = 0; i < 3; i++) {
    const answered = new Promise((resolve) => sockets[0].once('message', resolve));
    t.mock.timers.tick(30_000);
    await answered;
  }
  assert.deepEqual(seen.causes, []);
  sockets[0].pause();
  t.mock.timers.tick(45_000);
  assert.match(seen.causes[0].message, /stopped answering/);
  sockets[0].terminate();
  await seen.live();
});

for (const transport of ['feed', 'poll']) {
  test(`${transport}: a heartbeat confirms a silent terminal, and replaces a connection that has died`, async (t) => {
    const line = await cuttableLine(t);
    const seen = await record(open(t, { transport, heartbeat: 100 }, line.url), 'main/kept').live();
    const first = seen.subscription.heardAt();
    await until(() => seen.subscription.heardAt() > first + 100);
    line.silence();
    const failures = seen.causes.length;
    await until(() => seen.causes.length > failures);
    assert.ok(performance.now() - seen.subscription.heardAt() >= 700);
    line.cut();
    line.mend();
    await inject('kept', [4711]);
    await until(() => seen.values.includes(4711));
  });
}

test('both transports outlast a runtime restart', async (t) => {
  const both = ['feed', 'poll'].map((transport) => record(open(t, { transport }), 'main/tick/count'));
  await until(() => both.every(({ values }) => values.length));
  await open(t).manage.call('/system/restart', { method: 'POST' });
  await until(() => both[0].signals.some(({ interrupted }) => interrupted) && both[1].signals.some(({ restarted }) => restarted));
});
