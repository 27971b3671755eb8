// Each scenario blocks its process, so each has one of its own.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { open, range, record, until } from './support.js';

const FRAME = 300;
const block = (length) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, length);

async function dashboard(t) {
  const client = open(t, { transport: 'poll' });
  const charts = range(0, 17).map((i) => record(client, `dash/t${i}/count`));
  await until(() => charts.every(({ values }) => values.length));
  return { client, charts };
}

/** Every signal is either delivered or counted. */
function assertAccounted({ signals }) {
  signals.slice(1).forEach(({ value, lost, skipped }, i) => assert.equal(value, signals[i].value + 1 + lost + skipped));
}

const scenarios = {
  async unpaced(t) {
    const { charts } = await dashboard(t);
    await until(() => block(FRAME) && charts.every(({ gaps }) => gaps.some(({ kind }) => kind === 'lost')));
    charts.forEach(assertAccounted);
  },

  async paced(t) {
    const { client, charts } = await dashboard(t);
    const paces = new Set();
    let frames = 0;
    // Twice the buffer: long after the unpaced consumer has begun to lose.
    await until(() => {
      if (client.draw(() => block(FRAME))) frames++;
      paces.add(client.pace());
      return charts.every(({ values }) => values.length > 200);
    });
    assert.deepEqual(charts.flatMap(({ gaps }) => gaps), []);
    charts.forEach(assertAccounted);
    assert.ok(paces.has('reduce') || paces.has('pause'));
    await until(() => client.draw(() => {}) && client.pace() === 'normal');
    t.diagnostic(`${frames} frames, paces ${[...paces]}, backlog up to ${Math.max(...charts.flatMap(({ signals }) => signals.map(({ backlog }) => backlog)))}`);
  },

  async hopeless(t) {
    const seen = record(open(t, { transport: 'poll' }), 'dash/t0/count', { skip: true, onSignal: () => sleep(200) });
    const signal = await until(() => seen.signals.find(({ skipped }) => skipped));
    assert.deepEqual(seen.gaps, [{ kind: 'skipped', count: signal.skipped }]);
    assertAccounted(seen);
  },
};

test(process.env.SCENARIO, scenarios[process.env.SCENARIO]);
