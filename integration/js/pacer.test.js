// Each scenario blocks its process, so each has one of its own.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { inject, open, range, record, until } from './support.js';

const FRAME = 300;
const block = (length) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, length);

async function dashboard(t) {
  const client = open(t, { transport: 'poll' });
  const charts = range(0, 17).map((i) => record(client, `dash/t${i}/count`));
  await until(() => charts.every(({ values }) => values.length));
  return { client, charts };
}

/**
 * A dashboard whose time is counted in its source's signals, so that the machine's speed does not matter.
 * A frame lasts for six signals, and each chart then fetches one. In a free period it fetches two.
 */
async function steppedDashboard(t) {
  const client = open(t, { transport: 'poll' });
  let emitted = 0;
  let allowed = 1;
  const steps = new EventTarget();
  const awaitTurn = async (chart) => {
    while (chart.values.length >= allowed) await once(steps, 'step');
  };
  const charts = range(1, 3).map(() => {
    const chart = record(client, 'main/plain', { onSignal: () => awaitTurn(chart) });
    return chart;
  });
  await Promise.all(charts.map((chart) => chart.live()));

  async function step(frame) {
    const signals = frame ? 6 : 1;
    await inject('plain', range(emitted + 1, emitted + signals));
    emitted += signals;
    allowed = charts[0].values.length + (frame ? 1 : 2);
    steps.dispatchEvent(new Event('step'));
    return until(() => charts.every(({ values }) => values.length >= allowed || values.at(-1) === emitted));
  }
  return { client, charts, step, emitted: () => emitted, gaps: () => charts.flatMap(({ gaps }) => gaps) };
}

/** Every signal is either delivered or counted. */
function assertAccounted({ signals }) {
  signals.slice(1).forEach(({ value, lost, skipped }, i) => assert.equal(value, signals[i].value + 1 + lost + skipped));
}

const scenarios = {
  async unpaced(t) {
    const { charts } = await dashboard(t);
    // Only one turn of the event loop lies between two frames, so no machine is fast enough to catch up.
    const drawing = setInterval(block, 1, FRAME);
    t.after(() => clearInterval(drawing));
    await until(() => charts.every(({ gaps }) => gaps.some(({ kind }) => kind === 'lost')));
    charts.forEach(assertAccounted);
  },

  async paced(t) {
    const unpaced = await steppedDashboard(t);
    while (unpaced.gaps().length === 0) await unpaced.step(true);
    unpaced.client.close();

    const { client, charts, gaps, step } = await steppedDashboard(t);
    const paces = new Set();
    let frames = 0;
    while (charts[0].values.length < 1.5 * unpaced.emitted()) {
      const drawn = client.draw(() => frames++);
      paces.add(client.pace());
      await step(drawn);
    }
    assert.deepEqual(gaps(), []);
    charts.forEach(assertAccounted);
    assert.ok(frames >= 4 && (paces.has('reduce') || paces.has('pause')));
    await until(async () => (await step(false)) && client.pace() === 'normal');
  },

  async hopeless(t) {
    const seen = record(open(t, { transport: 'poll' }), 'dash/t0/count', { skip: true, onSignal: () => sleep(200) });
    const signal = await until(() => seen.signals.find(({ skipped }) => skipped));
    assert.deepEqual(seen.gaps, [{ kind: 'skipped', count: signal.skipped }]);
    assertAccounted(seen);
  },
};

test(process.env.SCENARIO, scenarios[process.env.SCENARIO]);
