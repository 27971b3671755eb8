import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Client } from '../../sdk/js/src/index.js';
import { until } from '../js/support.js';

const running = new Set();
process.once('SIGTERM', () => {
  for (const child of running) child.kill();
  process.exit(1);
});

/** A host on a project of its own. */
export class Host {
  project = mkdtempSync(join(tmpdir(), 'sighost-console-'));
  url = '';
  #args;
  #token;
  #child;
  #exited;
  #log = '';

  /**
   * Starts one, which ends with the test.
   * @param {{ after(cleanUp: () => unknown): void }} t
   * @param {Record<string, string>} files
   * @param {string[]} args In these, PROJECT stands for the project's folder.
   */
  static async start(t, files, args = [], token = undefined) {
    const host = new Host();
    host.#args = args.map((arg) => arg.replace('PROJECT', host.project));
    host.#token = token;
    mkdirSync(join(host.project, 'services'));
    for (const [name, text] of Object.entries(files)) host.write(name, text);
    t.after(async () => {
      await host.stop();
      rmSync(host.project, { recursive: true });
      assert.doesNotMatch(host.#log, /DATA RACE|panic:/);
    });
    await host.start();
    return host;
  }

  /** A second start serves on the port of the first. */
  async start() {
    const port = this.url ? new URL(this.url).port : '0';
    const child = spawn(process.env.SIGHOST_BIN, ['-p', this.project, '-m', port, ...this.#args], { stdio: ['ignore', 'pipe', 'pipe'] });
    const before = this.#log.length;
    this.#child = child;
    this.#exited = once(child, 'close').then(() => running.delete(child));
    running.add(child);
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (this.#log += text));
    [, this.url] = await until(() => {
      assert.equal(child.exitCode, null, this.#log);
      return /ready.*url\W+(http:\/\/[^\s"]+)\s/.exec(this.#log.slice(before));
    });
    const client = new Client(this.url, { token: this.#token });
    this.manage = client.manage;
    this.alarms = client.alarms;
  }

  async stop(signal = 'SIGTERM') {
    this.#child.kill(signal);
    await this.#exited;
  }

  signal(name) {
    this.#child.kill(name);
  }

  write(name, text) {
    mkdirSync(dirname(join(this.project, name)), { recursive: true });
    writeFileSync(join(this.project, name), text);
  }

  read(name) {
    return readFileSync(join(this.project, name), 'utf8');
  }

  /** Sends values to SERVICE/INSTANCE in one request. A string is JSON text. */
  send(path, ...values) {
    const [service, instance] = path.split('/');
    const body = values.flat().map((value) => (typeof value === 'string' ? value : JSON.stringify(value))).join('\n');
    const request = { method: 'POST', body, headers: { 'Content-Type': 'application/x-ndjson' } };
    return this.manage.call(`/services/${service}/instances/${instance}/inputs/__default_terminal_value`, request);
  }

  /** Replaces a service, and applies it. */
  async apply(name, text) {
    this.write(`services/${name}.yaml`, text);
    await this.manage.call('/system/apply', { method: 'POST' });
  }

  /** Stops or starts a module. */
  switch(module, action) {
    return this.manage.call(`/modules/${module}/${action}`, { method: 'POST' });
  }

  /** Returns the lines of an answer of the history. */
  async history(path) {
    const text = await (await fetch(`${this.url}/history/${path}`)).text();
    return text.split('\n').filter(Boolean).map((line) => JSON.parse(line));
  }

  async module(name) {
    return (await this.manage.modules()).find((module) => module.name === name);
  }

  /** Kills a module, and waits until it is back. */
  async kill(name) {
    const { pid } = await this.module(name);
    process.kill(pid, 'SIGKILL');
    await until(async () => {
      const module = await this.module(name);
      return module.state === 'running' && module.pid !== pid;
    });
  }
}

/** Returns the flags that add the module mqtt, with a broker of the test's own that hangs up at once. */
export async function mqttWithoutBroker(t) {
  const server = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => server.close());
  return ['--module', 'mqtt', '--set', `mqtt.url=mqtt://127.0.0.1:${server.address().port}`];
}

/** Returns a service file of relays that are not wired. */
export const relays = (...names) => `capsules:\n${names.map((name) => `  ${name}: {type: relay}\n`).join('')}`;

/** Returns a service file whose relay `probe` feeds an alarm for freezers above -15 degrees. */
export const freezers = (alarm = 'warm', properties = '') => `capsules:
  probe: {type: relay}
  ${alarm}: {type: alarm, from: probe, key: input.id, raise: input.temp > -15, message: '\${input.key} is too warm'${properties && `, ${properties}`}}
`;
