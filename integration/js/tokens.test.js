import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open, record, until } from './support.js';

const admin = 'admin-0123456789ab';
// No subprotocol can carry this one, so it goes in a header.
const reader = 'read/0123456789ab==';

for (const transport of ['feed', 'poll']) {
  test(`${transport}: a token opens what it may, and a refusal is final`, async (t) => {
    for (const token of [admin, reader]) {
      const seen = await record(open(t, { transport, token }), 'main/tick/count').live();
      await until(() => seen.values.length);
    }
    for (const [token, code] of [[undefined, 'unauthorized'], ['wrong-0123456789ab', 'unauthorized'], [reader, 'forbidden']]) {
      const seen = record(open(t, { transport, token }), 'main/plain');
      assert.equal((await until(() => seen.error)).code, code);
    }
  });
}

test('management needs the role', async (t) => {
  assert.equal((await open(t, { token: admin }).manage.configuration('tick')).type, 'ticker');
  await assert.rejects(open(t, { token: reader }).manage.configuration('tick'), { code: 'forbidden' });
});
