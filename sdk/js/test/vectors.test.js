import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { Gauge } from '../src/gauge.js';
import { parse, stringify, valueOf } from '../src/json.js';
import { Pacer } from '../src/pacer.js';
import { FeedPosition, PollPosition } from '../src/position.js';

function each(file, check) {
  const cases = JSON.parse(readFileSync(new URL(`../../testdata/${file}.json`, import.meta.url), 'utf8'));
  assert.ok(cases.length > 0);
  for (const vector of cases) test(`${file}: ${vector.name}`, () => check(vector));
}

function assertFields(got, want, step) {
  for (const [key, value] of Object.entries(want)) {
    const same = typeof value === 'number' ? Math.abs(got[key] - value) <= 1e-6 : got[key] === value;
    assert.ok(same, `step ${step}: ${key} is ${got[key]}, want ${value}`);
  }
}

each('gauge', ({ steps }) => {
  const gauge = new Gauge();
  let latest;
  steps.forEach(({ messages, state, at, want = {}, ask }, step) => {
    if (messages) {
      const { count = 1, now, nowStep = 0, idx, idxStep = 1, t, tStep = 0, ahead = 0, capacity = 100, waited = 1000 } = messages;
      for (let i = 0; i < count; i++) {
        latest = now + i * nowStep;
        const index = idx + i * idxStep;
        gauge.observe(latest, { idx: index, t: t + i * tStep, last: index + ahead, capacity, waited });
      }
    }
    if (state !== undefined) gauge.learn(state);
    assertFields(gauge.read(at ?? latest), want, step);
    if (ask !== undefined) assert.equal(gauge.askState(at ?? latest), ask, `step ${step}`);
  });
});

each('pacer', ({ steps }) => {
  const pacer = new Pacer();
  for (const { now, frame, fill = 0, slow = false, pace, mayDraw } of steps) {
    if (frame !== undefined) pacer.frame(now, frame);
    assert.equal(pacer.update(now, { fill, slow }), pace, `at ${now}`);
    if (mayDraw !== undefined) assert.equal(pacer.mayDraw(now), mayDraw, `at ${now}`);
  }
});

each('poll_position', ({ after, steps }) => {
  const position = new PollPosition(after);
  for (const { idx, epoch, dropped = 0, skipping = false, gaps } of steps) {
    assert.deepEqual(position.advance({ idx, epoch, dropped }, skipping), gaps);
    assert.equal(position.next, idx + 1);
  }
});

each('feed_position', ({ after, steps }) => {
  const position = new FeedPosition(after);
  for (const step of steps) {
    assert.deepEqual(position.advance(step), step.gap);
    assert.equal(position.after ?? null, step.after);
  }
});

function countBigInts(value) {
  if (value === null || typeof value !== 'object') return typeof value === 'bigint' ? 1 : 0;
  return Object.values(value).reduce((sum, entry) => sum + countBigInts(entry), 0);
}

each('messages', ({ text, want, json, bigInts }) => {
  const message = parse(text);
  assertFields(message, want, 0);
  assert.equal(stringify(valueOf(message)), json);
  assert.equal(countBigInts(valueOf(message)), bigInts);
});
