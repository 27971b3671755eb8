// The feed's example session, with nothing of our client in between.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import WebSocket from 'ws';
import { until, url } from './support.js';

test('subscribe, a wrong terminal, unsubscribe', async (t) => {
  const socket = new WebSocket(`${url.replace('http', 'ws')}/feed`);
  t.after(() => socket.terminate());
  const frames = [];
  socket.on('message', (data, binary) => frames.push(binary ? 'a binary frame' : String(data)));
  await once(socket, 'open');

  socket.send('{"op":"subscribe","id":"a","service":"main","instance":"counter","terminal":"count"}');
  await until(() => frames.length >= 3);
  assert.equal(frames[0], '{"op":"subscribed","id":"a","dir":"out"}');
  assert.match(frames[1], /^\{"op":"signal","id":"a","seq":0,"t":\d{13},"type":"int","value":\d+\}$/);
  const [first, second] = frames.slice(1).map((frame) => JSON.parse(frame));
  assert.deepEqual([second.seq, second.value], [1, first.value + 1]);

  socket.send('{"op":"subscribe","id":"b","service":"main","instance":"counter","terminal":"nope"}');
  await until(() => frames.includes('{"op":"error","id":"b","error":"not_found"}'));

  // The first has no answer. The second fails, which shows that the first worked.
  socket.send('{"op":"unsubscribe","id":"a"}');
  socket.send('{"op":"unsubscribe","id":"a"}');
  await until(() => frames.at(-1).includes('"id":"a","error":"bad_request"'));
  assert.equal(frames.filter((frame) => !frame.includes('"op":"signal"')).length, 3);

  socket.ping();
  await once(socket, 'pong');
  socket.close(1000);
  assert.equal((await once(socket, 'close'))[0], 1000);
});
