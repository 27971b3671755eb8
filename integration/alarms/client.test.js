import assert from 'node:assert/strict';
import { test } from 'node:test';

import { Client } from '../../sdk/js/src/index.js';

test('follows the list, answers for it and reads the record', async () => {
  const { alarms, manage } = new Client(process.env.SIGHOST_URL);
  const stop = new AbortController();
  const lists = alarms.follow({ service: 'cold', signal: stop.signal });
  assert.equal((await lists.next()).value.total, 0);

  await manage.send('cold/in', { id: 7, temp: 3 });
  let list;
  do list = (await lists.next()).value;
  while (list.total === 0);
  assert.equal(list.alarms[0].key, 7);
  const waiting = lists.next();
  stop.abort();
  await waiting;
  assert.ok((await lists.next()).done);

  assert.deepEqual(await alarms.acknowledge({ filter: { key: 7 }, through: list.newest }), { acknowledged: [1], superseded: [] });
  const shelf = await alarms.shelve({ service: 'cold', from: new Date(Date.now() + 3_600_000), for: '2h' });
  assert.equal(shelf.until - shelf.from, 7_200_000);
  await alarms.unshelve(shelf.id);
  await assert.rejects(alarms.unshelve(shelf.id), { code: 'not_found' });
  await assert.rejects(alarms.follow({ state: 'open' }).next(), { code: 'bad_request' });

  assert.equal((await alarms.keys()).keys[0].acknowledged, true);
  assert.deepEqual((await alarms.journal()).map(({ event }) => event), ['raised', 'acknowledged']);
  assert.equal((await alarms.report({ from: '-1h' })).rows[0].rises, 1);
  assert.match(await (await alarms.csv('report', { from: '-1h' })).text(), /"cold","warm","7",1,/);
});
