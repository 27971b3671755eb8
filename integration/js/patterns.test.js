import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cuttableLine, inject, open, range, record, until } from './support.js';

const [KEPT, PLAIN] = ['kept', 'plain'].map((relay) => `main/${relay}/__default_terminal_value`);

for (const format of ['packed', 'json']) {
  test(`${format}: a pattern resumes each terminal after a cut`, async (t) => {
    const line = await cuttableLine(t);
    const seen = await record(open(t, {}, line.url), '*/*/__default_terminal_value', { format }).live();
    const witness = await record(open(t), 'main/kept').live();
    await inject('plain', [0]);
    await until(() => seen.values.includes(0));
    for (const [from, to] of [[1, 55], [56, 185]]) {
      line.cut();
      await until(() => seen.subscription.status === 'connecting');
      await inject('kept', range(from, to));
      await until(() => witness.values.includes(to));
      line.mend();
      await until(() => seen.values.includes(to));
    }
    await inject('plain', [-1]);
    await until(() => seen.values.includes(-1));

    const signalsOf = (terminal) => seen.signals.filter((signal) => signal.terminal === terminal);
    const gapsOf = (terminal) => seen.gaps.filter((gap) => gap.terminal === terminal);
    assert.deepEqual(signalsOf(KEPT).map(({ value }) => value), [...range(1, 55), ...range(86, 185)]);
    assert.deepEqual(gapsOf(KEPT), [{ kind: 'lost', count: 30, terminal: KEPT }]);
    assert.deepEqual(gapsOf(PLAIN).map(({ kind }) => kind), ['interrupted', 'interrupted']);
    assert.deepEqual(signalsOf(PLAIN).map(({ lost, interrupted }) => [lost, interrupted]), [[0, false], [0, true]]);
    assert.equal(signalsOf(KEPT).find(({ value }) => value === 86).lost, 30);
  });
}

for (const [transport, format] of [['feed', 'packed'], ['feed', 'json'], ['poll']]) {
  test(`${format ?? transport}: json is the value as the host writes it`, async (t) => {
    const seen = await record(open(t, { transport }), 'main/plain', { json: true, format }).live();
    const texts = ['2.0', '2', '-0.0', '1e-07', '"a    b"', '9007199254740993', '{"__proto__":{"a":2.0},"toJSON":"x","type":"int","value":[1.0]}'];
    await inject('plain', texts);
    await until(() => seen.signals.length === texts.length);
    assert.deepEqual(seen.signals.map(({ json }) => json), texts);
    assert.ok(Object.is(seen.values[2], -0));
    assert.deepEqual(Object.keys(seen.values[6]), ['__proto__', 'toJSON', 'type', 'value']);
  });
}

test('a gap says why, and whether its count is an estimate', async (t) => {
  const client = open(t);
  const all = await record(client, 'main/plain').live();
  const costly = await record(client, 'main/plain', { where: `${'input[399999] == 2 || '.repeat(40)}input == 1` }).live();
  await inject('plain', [JSON.stringify(Array(400_000).fill(1))]);
  await until(() => all.gaps.length && costly.gaps.length);
  assert.deepEqual(all.gaps, [{ kind: 'lost', count: 1, reason: 'too_large' }]);
  assert.deepEqual(costly.gaps, [{ kind: 'lost', count: 1, exact: false, reason: 'too_costly' }]);
  await inject('plain', [1]);
  const next = await until(() => costly.signals[0]);
  assert.deepEqual([next.lost, next.inexact], [1, true]);
});

for (const transport of ['feed', 'poll']) {
  test(`${transport}: a restart under a quiet terminal is reported on reconnecting, and only once`, async (t) => {
    const line = await cuttableLine(t);
    const seen = await record(open(t, { transport }, line.url), 'main/kept').live();
    await open(t).manage.call(`/modules/${transport === 'feed' ? 'signal_feed' : 'long_poll'}/restart`, { method: 'POST' });
    await until(() => seen.gaps.length);
    await seen.live();
    line.cut();
    await until(() => seen.subscription.status === 'connecting');
    await inject('kept', [95]);
    line.mend();
    await until(() => seen.values.length);
    assert.deepEqual([seen.values, seen.gaps], [[95], [{ kind: 'restarted', count: 0 }]]);
  });
}
