import assert from 'node:assert/strict';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { open, range, record, until } from '../js/support.js';

const NOON = Date.UTC(2020, 6, 1, 12);

test('signals, steps, the list and a table', async (t) => {
  const client = open(t);
  const answer = await client.history('main/past', { from: new Date(NOON), to: NOON + 2000.5, key: undefined });
  assert.deepEqual([answer.from, answer.to], [NOON, NOON + 2000]);
  assert.deepEqual((await answer.all()).map((line) => line.value), [1, 2.5, 'Zürich']);

  const last = await client.history('main/past', { last: true });
  assert.equal((await last.all())[0].value, 9007199254740993n);

  const steps = await client.history('cold/readings', { from: NOON, to: NOON + 5, key: 7, step: 1000 });
  assert.equal((await steps.all())[0].fields.celsius.mean, -19.25);

  assert.equal((await client.historyList()).terminals[0].keys, 2);
  const table = await client.historyCSV('main/past', { from: NOON, to: NOON + 1, tz: 'Asia/Tokyo' });
  assert.match(await table.text(), /2020-07-01 21:00:00\.000,1,/);
  await assert.rejects(client.history('main/past', { step: 'soon' }), { code: 'bad_request', field: 'step', status: 400 });
});

test('history and live signals join with no hole and no repeat', async (t) => {
  const client = open(t);
  const from = (await client.historyList()).now + 1;
  await client.history('main/live', { to: 'now' }).then((answer) => answer.all());
  let sent = 0;
  let sending = true;
  const sender = (async () => {
    while (sending) {
      const body = range(sent + 1, sent + 20).join('\n');
      const headers = { 'Content-Type': 'application/x-ndjson' };
      await fetch(`${process.env.SIG_URL}/services/main/instances/live/inputs/__default_terminal_value`, { method: 'POST', headers, body }).then((r) => r.text());
      sent += 20;
    }
  })();
  t.after(() => {
    sending = false;
    return sender;
  });
  for (let round = 0; round < 5; round++) {
    const live = record(client, 'main/live', { dir: 'out' });
    await until(() => live.signals.length > 0);
    const answer = await client.history('main/live', { from, to: 'now' });
    const past = await answer.all();
    await until(() => live.signals.at(-1).t >= answer.to);
    const joined = [...past, ...live.signals.filter((signal) => signal.t >= answer.to)].map((signal) => signal.value);
    assert.deepEqual(joined, range(1, joined.length));
    live.subscription.close();
  }
});

test('an answer that is broken off does not pass for the whole', async (t) => {
  const line = '{"terminal":"a/b/c","t":1,"type":"int","value":1}\n';
  const server = createServer((request, response) => {
    response.setHeader('History-To', '5');
    if (request.url.includes('failed')) response.end(`${line}{"error":"internal","message":"no disk"}\n`);
    else response.write(line, () => response.destroy());
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  t.after(() => server.close().closeAllConnections());
  const client = open(t, {}, `http://127.0.0.1:${server.address().port}`);
  await assert.rejects(client.history('a/cut').then((answer) => answer.all()), { code: 'unreachable' });
  await assert.rejects(client.history('a/failed').then((answer) => answer.all()), { code: 'internal', message: 'no disk' });
});
