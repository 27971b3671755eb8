import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { Gauge } from '../src/gauge.js';
import { parse, stringify, valueOf, valueText } from '../src/json.js';
import { Pacer } from '../src/pacer.js';
import { PackedFrame } from '../src/packed.js';
import { PatternPosition } from '../src/pattern.js';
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
  for (const { idx, epoch, dropped = 0, exact, exactFrom, skipping = false, gaps } of steps) {
    if (idx === undefined) {
      assert.deepEqual(position.enter(epoch), gaps);
      continue;
    }
    assert.deepEqual(position.advance({ idx, epoch, dropped, exact, exactFrom }, skipping), gaps);
    assert.equal(position.next, idx + 1);
  }
});

function checkFeedStep(position, step) {
  if (step.op === 'signal') assert.equal(position.accept(step), !step.seen, JSON.stringify(step));
  else assert.deepEqual(position.advance(step), step.gaps ?? [], JSON.stringify(step));
}

each('feed_position', ({ after, steps }) => {
  const position = new FeedPosition(after);
  for (const step of steps) {
    checkFeedStep(position, step);
    assert.equal(position.after ?? null, step.after);
  }
});

each('pattern_position', ({ filtered = false, steps }) => {
  const position = new PatternPosition(filtered);
  for (const step of steps) checkFeedStep(position, step);
});

function readFrame(hex) {
  const frame = new PackedFrame(new Uint8Array(Buffer.from(hex.replaceAll(' ', ''), 'hex')).buffer);
  const signals = [];
  while (!frame.done) signals.push(frame.next(true));
  return { id: frame.id, signals };
}

each('packed', ({ hex, id, terminal, signals }) => {
  if (!signals) return assert.throws(() => readFrame(hex));
  const got = readFrame(hex);
  assert.equal(got.id, id);
  assert.ok(got.signals.every((signal) => signal.terminal === terminal));
  assert.deepEqual(got.signals.map(({ idx = 0, t, at, type, json }) => ({ idx, t, ...(at && { at }), type, json })), signals);
});

test('packed values are exact', () => {
  const list = '06 2a000000 02 000000000000f07f 02 0000000000000080 04 02 00ff 00 ffffffffffffffffff01 05 04000000 0161 0101';
  const proto = '05 0c000000 09 5f5f70726f746f5f5f 0002';
  const [first, second] = readFrame(`01 0161 00 00 00 ${list} ${proto}`).signals;
  assert.deepEqual(first.value, [Infinity, -0, Uint8Array.of(0, 255), -(2n ** 63n), { a: true }]);
  assert.deepEqual(Object.entries(second.value), [['__proto__', 1]]);
});

test('a frame may end with a time, as one does that was cut from a longer batch', () => {
  const { signals } = readFrame('01 0161 00 00 00 10 40420f0000000000 0002 10 80841e0000000000');
  assert.deepEqual(signals.map(({ t, value }) => [t, value]), [[1, 1]]);
});

function countBigInts(value) {
  if (value === null || typeof value !== 'object') return typeof value === 'bigint' ? 1 : 0;
  return Object.values(value).reduce((sum, entry) => sum + countBigInts(entry), 0);
}

each('messages', ({ text, want, json, bigInts }) => {
  const message = parse(text);
  assertFields(message, want, 0);
  assert.equal(stringify(valueOf(message)), json);
  assert.ok(text.endsWith(`"value":${valueText(text)}}`));
  assert.equal(countBigInts(valueOf(message)), bigInts);
});
