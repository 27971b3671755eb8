// Bun's WebSocket server, with its own source. The arguments are those of bun.go.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

import { obey, shapes } from './source.js';

/**
 * @typedef {object} Socket
 * @property {(payload: string | Buffer) => void} send
 * @property {(writes: () => void) => void} cork
 * @property {(topic: string) => void} subscribe
 * @property {() => number} getBufferedAmount
 */

const { corked, shape, slice, certificate } = JSON.parse(process.argv[2]);
const build = shape === 'stamps' ? sharedClock() : shapes[shape];
const pem = certificate && readFileSync(certificate);

/** @type {Socket[]} */
const sockets = [];
let onDrain = () => {};

const server = Reflect.get(globalThis, 'Bun').serve({
  hostname: '127.0.0.1',
  port: 0,
  tls: pem ? { key: pem, cert: pem } : undefined,
  /** @param {Request} request */
  fetch(request) {
    server.upgrade(request);
  },
  websocket: {
    /** @param {Socket} socket */
    open(socket) {
      sockets.push(socket);
      socket.subscribe('t0');
    },
    message() {},
    drain: () => onDrain(),
  },
});

// Bun's hrtime counts from its own start, so a stamp needs the clock that all processes share.
function sharedClock() {
  const monotonic = 1;
  const { dlopen } = createRequire(import.meta.url)('bun:ffi');
  const libc = dlopen('libc.so.6', { clock_gettime: { args: ['int', 'ptr'], returns: 'int' } }).symbols;
  const time = new BigInt64Array(2);
  return () => {
    libc.clock_gettime(monotonic, time);
    return Number(time[0] * 1_000_000n + time[1] / 1000n);
  };
}

/** @param {number} n */
function textOf(n) {
  const value = build(n);
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** @type {(first: number, count: number) => void} */
function publish(first, count) {
  for (let n = first; n < first + count; n++) server.publish('t0', textOf(n));
}

/** @type {Buffer[]} */
const buffers = [];

/**
 * Overwrites the buffer that had this place in the last cork, which costs less than a new one. All shapes are ASCII.
 * @type {(text: string, place: number) => Buffer}
 */
function bufferOf(text, place) {
  if (buffers[place]?.length !== text.length) buffers[place] = Buffer.allocUnsafe(text.length);
  buffers[place].write(text, 'latin1');
  return buffers[place];
}

/** @type {(first: number, count: number) => void} */
function sendCorked(first, count) {
  /** @type {(string | Buffer)[]} */
  const payloads = [];
  for (let n = first; n < first + count; n++) payloads.push(corked === 'buffers' ? bufferOf(textOf(n), n - first) : textOf(n));
  for (const socket of sockets) {
    socket.cork(() => {
      for (const payload of payloads) socket.send(payload);
    });
  }
}

// The source waits for a client that is behind, so Bun never has to drop a message.
async function drained() {
  for (const socket of sockets) {
    while (socket.getBufferedAmount() > 0) await new Promise((resolve) => (onDrain = () => resolve(null)));
  }
}

console.log(`ready: url=tcp://127.0.0.1:${server.port}`);
await obey(slice, async (first, count) => {
  await drained();
  (corked ? sendCorked : publish)(first, count);
});
