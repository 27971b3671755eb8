import assert from 'node:assert/strict';
import { test } from 'node:test';
import { inject, open, record, until } from './support.js';

for (const [transport, format] of [['feed', 'packed'], ['feed', 'json'], ['poll']]) {
  test(`${format ?? transport}: a signal has its own time, or none`, async (t) => {
    const seen = await record(open(t, { transport }), 'main/timed', { format }).live();
    const at = Date.now() - 3_600_000;
    await inject('timed', [at, 0]);
    await until(() => seen.signals.length === 2);
    assert.equal(seen.signals[0].at, at);
    assert.ok(seen.signals[0].t > at);
    assert.ok(!('at' in seen.signals[1]));
  });
}
