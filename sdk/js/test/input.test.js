import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Client, parse, stringify } from '../src/index.js';

const url = 'http://127.0.0.1:1';
const onSignal = () => {};

test('bad arguments are refused at once, by name', () => {
  assert.throws(() => new Client('localhost:8080'), /must begin with http/);
  assert.throws(() => new Client(url, { transport: 'sse' }), /transport must be/);
  assert.throws(() => new Client(url, { token: 'secret\n' }), (error) => /token/.test(error.message) && !/secret/.test(error.message));
  const client = new Client(url, { transport: 'poll' });
  for (const [path, options, message] of [
    ['main', { onSignal }, /not SERVICE\/INSTANCE/],
    ['main/../system', { onSignal }, /not SERVICE\/INSTANCE/],
    ['a/b', {}, /onSignal/],
    ['a/b', { onSignal, dir: 'up' }, /dir must be/],
    ['a/b', { onSignal, replay: -1 }, /replay must be/],
    ['a/b', { onSignal, after: 1.5 }, /after must be/],
    ['a/b', { onSignal, replay: 1, after: 1 }, /not both/],
    ['a/b', { onSignal, maxHz: NaN }, /maxHz must be/],
    ['a/b', { onSignal, format: 'cbor' }, /format must be/],
    ['a/*', { onSignal, after: 1 }, /only replay/],
    ['a/*', { onSignal }, /needs the feed/],
    ['a/b*', { onSignal }, /not SERVICE\/INSTANCE/],
    ['a/b', { onSignal, where: 'input > 1' }, /need the feed/],
  ]) {
    assert.throws(() => client.subscribe(path, options), message);
  }
});

test('without a WebSocket the error says how to get one', () => {
  assert.throws(() => new Client(url, { WebSocket: null }).subscribe('a/b', { onSignal }), /no WebSocket.*"ws"/);
});

test('random values survive stringify and parse', () => {
  let seed = 1;
  const below = (n) => (seed = (seed * 48271) % 2147483647) % n;
  const pick = (choices) => choices[below(choices.length)];
  const text = () => Array.from({ length: below(5) }, () => pick(['"', '\\', ':', ' ', 'n', 's', ',9007199254740993', '\n', '😀'])).join('');
  const several = (make) => Array.from({ length: below(4) }, make);
  const value = (depth) =>
    pick([
      () => below(1000) - 500,
      () => pick([1n, -1n]) * (2n ** BigInt(53 + below(10)) + BigInt(below(3))),
      () => pick([Number.MAX_SAFE_INTEGER, 2 ** 53, 1e20, 1e300, -1e-300, 0.1 + 0.2, true]),
      text,
      ...(depth ? [() => several(() => value(depth - 1)), () => Object.fromEntries(several(() => [text(), value(depth - 1)]))] : []),
    ])();
  for (let i = 0; i < 5000; i++) {
    const original = value(3);
    assert.deepEqual(parse(stringify(original)), original);
  }
});

test('broken JSON is an error also where it holds a big int', () => {
  for (const text of ['[9007199254740993', '{9007199254740993:1}', '[09007199254740993]', '"a 9007199254740993']) {
    assert.throws(() => parse(text), SyntaxError, text);
  }
});

test('a field named toJSON is data, and -0 keeps its sign', () => {
  assert.equal(stringify({ toJSON: 'x', l: [9007199254740993n, -0], d: new Date(0) }), '{"toJSON":"x","l":[9007199254740993,-0.0],"d":"1970-01-01T00:00:00.000Z"}');
});
