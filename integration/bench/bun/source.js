// Bun's source: the shapes of shape.go, made at the pace of source.go.
import { createInterface } from 'node:readline';
import { setImmediate, setTimeout } from 'node:timers/promises';

const text = '0123456789abcdef'.repeat(64);
const blob = Buffer.alloc(32 << 10, Buffer.from([0, 1, 127, 255]));

/** @param {number} n */
const reading = (n) => (n % 1000) + 0.25;

/**
 * A string is sent as it is, and anything else as JSON.
 * @type {Record<string, (n: number) => unknown>}
 */
export const shapes = {
  ints: (n) => n,
  '10-field maps': (n) => ({
    alarm: n % 2 === 0,
    batch: Math.floor(n / 100),
    count: n,
    flow: reading(n),
    level: reading(n + 1),
    line: 'bottling',
    pressure: reading(n + 2),
    rpm: n % 3000,
    state: 'running',
    temperature: reading(n + 3),
  }),
  '1 KiB strings': () => `"${text}"`,
  '32 KiB bytes': () => `"${blob.toString('base64')}"`,
};

/**
 * Carries out the orders on the standard input, and ends the process with it.
 * @param {number} slice How many to send before the sockets get their turn.
 * @param {(first: number, count: number) => unknown} send It may return a promise, to hold the source back.
 */
export const obey = async (slice, send) => {
  let total = 0;
  for await (const line of createInterface({ input: process.stdin })) {
    const [count, interval, length] = line.split(' ').map(Number);
    let due = performance.now();
    for (const end = due + length / 1000; performance.now() < end; ) {
      for (let owed = count; owed > 0 && performance.now() < end; ) {
        const size = Math.min(owed, slice);
        await send(total, size);
        total += size;
        owed -= size;
        if (owed > 0) await setImmediate();
      }
      due += interval / 1000;
      if (performance.now() - due > 2) due = performance.now();
      await (due > performance.now() ? setTimeout(due - performance.now()) : setImmediate());
    }
    console.log('emitted', String(total));
  }
  process.exit();
};
