// The module "scale": its declaration, its life and its route.
import { once } from 'node:events';
import { createServer } from 'node:http2';

import { log, serve, unary } from './plugin.js';
import { runScale, scaleType, totals } from './scale.js';

let label = 'scale';
/** @type {Set<Promise<unknown>>} */
const instances = new Set();

const routes = createServer((_request, response) => {
  response.writeHead(200, { 'content-type': 'application/json', 'cache-control': 'no-store' });
  response.end(JSON.stringify({ label, ...totals }));
});

serve({
  describe: unary(() => ({
    name: 'scale',
    version: '1.0.0',
    needs: ['http_server'],
    settings: [{ name: 'label', description: 'What /scale calls this module' }],
    routes: [{ method: 'GET', prefix: '/scale', exact: true, role: 'read' }],
    capsules: [scaleType],
  })),

  configure: unary((/** @type {{ settings: Record<string, string> }} */ { settings }) => {
    label = settings.label ?? label;
    if (label === '') throw new Error('scale.label must not be empty');
  }),

  start: unary(async (/** @type {{ httpSocket: string }} */ { httpSocket }) => {
    await once(routes.listen(httpSocket), 'listening');
    log('info', 'started', { node: process.version });
  }),

  // One loop does all the work, so any answer shows that it turns.
  health: unary(() => ({ status: `${instances.size} running` })),

  // The host has closed its side of each instance. Let them finish what they have been sent.
  stop: unary(async () => void (await Promise.allSettled(instances))),

  metrics: unary(() => ({ metrics: [{ name: 'scaled_total', help: 'Numbers scaled.', counter: true, value: totals.scaled }] })),

  runCapsule(/** @type {Parameters<typeof runScale>[0]} */ stream) {
    const ended = new Promise((resolve) => stream.on('close', resolve));
    instances.add(ended);
    stream.on('close', () => instances.delete(ended));
    runScale(stream);
  },
});
