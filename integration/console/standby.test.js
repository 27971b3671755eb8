// The console behind HAProxy, while a standby takes over.
import { test } from 'node:test';
import { until } from '../js/support.js';
import { cardOf, shows, visit } from './browser.js';
import { Host } from './host.js';

const files = { 'services/main.yaml': 'capsules:\n  tick: {type: ticker, interval_ms: 100}\n  who: {type: transform, from: tick, expression: params.host}\n', 'params.yaml': 'host: none\n' };

test('a page comes back by itself', async (t) => {
  const [north, south] = process.env.HOSTS.split(',');
  const start = (name, address) =>
    Host.start(t, files, ['-m', address, '--param', `host=${name}`, '--module', 'cluster', '--set', 'cluster.name=plant', '--set', `cluster.url=nats://${process.env.NATS}`]);
  const isReady = async (url) => (await fetch(url).catch(() => undefined))?.ok;

  const first = await start('north', north);
  await until(() => isReady(`${first.url}/readyz?only=active`));
  const second = await start('south', south);
  await until(() => isReady(`${second.url}/readyz`));
  await until(() => isReady(`http://${process.env.BALANCER}/readyz?only=active`));
  const page = await visit(t, `http://${process.env.BALANCER}/#watch=main/who`);
  await shows(cardOf(page, 'main/who'), /north/);

  await first.stop();
  await shows(cardOf(page, 'main/who'), /south/);
  await shows(page.locator('#link'), /Live over the feed/);
});
