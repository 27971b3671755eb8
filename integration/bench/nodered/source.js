// Node-RED's source: the shapes of ../shape.go, made at the pace of ../source.go.
const { createInterface } = require('node:readline');
const { setImmediate, setTimeout } = require('node:timers/promises');

const text = '0123456789abcdef'.repeat(64);
const blob = Buffer.alloc(32 << 10, Buffer.from([0, 1, 127, 255]));

/** @param {number} n */
const reading = (n) => (n % 1000) + 0.25;

/**
 * The websocket node sends a string as it is, and anything else as JSON.
 * @type {Record<string, (n: number) => unknown>}
 */
const shapes = {
  ints: (n) => n,
  stamps: () => Number(process.hrtime.bigint() / 1000n),
  doubles: (n) => n + Math.PI,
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
  '1,000-number lists': (n) => {
    const items = new Array(1000);
    for (let i = 0; i < items.length; i++) items[i] = reading(n + i);
    return items;
  },
};

/**
 * Carries out the orders on the standard input, and ends the process with it.
 * @param {{ send(messages: unknown[], clone: boolean): void }} node
 * @param {string} shape
 * @param {number} outputs They take turns.
 * @param {number} slice How many to send before the sockets get their turn.
 */
exports.obey = async (node, shape, outputs, slice) => {
  const build = shapes[shape];
  let total = 0;
  for await (const line of createInterface({ input: process.stdin })) {
    const [count, interval, length] = line.split(' ').map(Number);
    let due = performance.now();
    for (const end = due + length / 1000; performance.now() < end; ) {
      for (let sent = 1; sent <= count && performance.now() < end; sent++) {
        const messages = new Array(outputs).fill(null);
        messages[total % outputs] = { payload: build(total++) };
        node.send(messages, false);
        if (sent % slice === 0) await setImmediate();
      }
      due += interval / 1000;
      if (performance.now() - due > 2) due = performance.now();
      await (due > performance.now() ? setTimeout(due - performance.now()) : setImmediate());
    }
    console.log('emitted', String(total));
  }
  process.exit();
};
