// The parts of the page that need no browser, at their limits.
import assert from 'node:assert/strict';
import { register } from 'node:module';
import { test } from 'node:test';
import { range } from '../js/support.js';

register('./resolve.js', import.meta.url);
const load = (name) => import(`../../plugins/sig-console/static/${name}.js`);
const [{ Queue }, { Trace }, { valueAxis }, { layOut }] = await Promise.all(['queue', 'trace', 'scale', 'layout'].map(load));

test("the worker's queue is bounded in count and bytes, and counts what does not fit", () => {
  for (const [value, sent] of [[1, 100_500], ['x'.repeat(60_000), 1000]]) {
    const queue = new Queue();
    for (let i = 0; i < sent; i++) queue.addSignal({ t: i, type: 'int', value });
    assert.ok(queue.length < sent - 400 && queue.fill >= 1);
    const rare = range(1, 17).map(() => new Queue());
    rare[0].addSignal({ t: 0, type: 'int', value: 1 });
    const batch = Queue.takeBatch([queue, ...rare], 100_000);
    const bytes = batch.get(queue).reduce((sum, { size }) => sum + size, 0);
    assert.ok(bytes > 99_000 && bytes < 200_000 && batch.get(rare[0]).length === 1);
    const entries = [...batch.get(queue), ...Queue.takeBatch([queue], Infinity).get(queue)];
    assert.deepEqual(entries.pop().gap, { kind: 'lost', count: sent - entries.length });
  }
});

test('an hour of signals and gaps leaves a bounded trace, whose file says that it was trimmed', () => {
  const trace = new Trace();
  for (let second = 0; second < 3600; second++) {
    const signals = range(0, 199).map((i) => ({ t: second * 1000 + 5 * i, type: 'int', value: i, size: 56 }));
    trace.add([...signals, { gap: { kind: 'lost', count: 2 }, size: 48 }], 0);
  }
  assert.deepEqual([trace.received, trace.lost], [720_000, 7200]);
  const { buckets } = trace.series.get('');
  assert.ok(buckets[0].t <= 3_300_000 && buckets.length < 37_000 && trace.entries.length <= 60_000 && trace.breaks.length < 370);
  assert.equal(trace.toLines(0)[0], '{"gap":"trimmed"}\n');
  assert.equal(trace.toLines(3_599_000)[1], '{"t":3599000,"type":"int","value":0}\n');
});

test('an axis has a few distinct labels for any range', () => {
  const ranges = [[0, 0], [5, 5], [-1, 1], [0.1, 0.1 + 1e-17], [1e-9, 3e-9], [2 ** 53, 2 ** 53 + 2], [-1.7e308, 1.7e308], [0, 5e-324], [1e15, 1e15 + 5000], [99.99, 100.01]];
  for (const [min, max] of ranges) {
    const ticks = valueAxis(min, max, 4);
    const labels = new Set(ticks.map(({ label }) => label));
    assert.ok(ticks.length >= 2 && ticks.length <= 7 && labels.size === ticks.length && ticks.every(({ value }) => Number.isFinite(value)), `${min}: ${[...labels]}`);
  }
});

test('random graphs are laid out within their bounds, without overlap', () => {
  let seed = 1;
  const below = (n) => (seed = (seed * 48271) % 2147483647) % n;
  for (let round = 0; round < 500; round++) {
    const instances = Array.from({ length: below(12) }, (_, i) => ({ name: `n${i}`, inputs: ['a'], outputs: ['a', 'b'] }));
    const end = () => ({ instance: `n${below(instances.length)}`, terminal: 'a' });
    const links = Array.from({ length: instances.length && below(16) }, () => ({ from: end(), to: end() }));
    const { nodes, paths, width, height } = layOut(instances, links);
    assert.deepEqual([nodes.length, paths.length], [instances.length, links.length]);
    assert.ok(paths.every(({ path }) => !/NaN|Infinity|undefined/.test(path)));
    nodes.forEach((node, i) => {
      assert.ok(node.x > 0 && node.x < width && node.y > 0 && node.y + node.height < height);
      assert.ok(nodes[i - 1]?.x !== node.x || nodes[i - 1].y + nodes[i - 1].height < node.y);
    });
  }
});
