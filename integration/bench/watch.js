// Watches a terminal with the JavaScript client, and keeps printing how many signals came and were lost.
import WebSocket from 'ws';
import { Client } from '../../sdk/js/src/index.js';

const [url, path] = process.argv.slice(2);
let delivered = 0;
let dropped = 0;

new Client(url, { WebSocket: globalThis.WebSocket ?? WebSocket }).subscribe(path, {
  onSignal: () => delivered++,
  onGap: () => dropped++,
  onStatus(status) {
    if (status !== 'live') return;
    console.log(status);
    setInterval(() => console.log(`${delivered} ${dropped}`), 2);
  },
});
process.stdin.on('end', () => process.exit()).resume();
