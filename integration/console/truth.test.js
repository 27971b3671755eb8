// Things go wrong at random. Within 5 s of each step, the first screen and a wall agree with the host or say that they
// do not know; and once the step is undone, they know again. TRUTH_SEED repeats a run, and TRUTH_STEPS makes it longer.
import assert from 'node:assert/strict';
import { suite, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { cuttableLine, until } from '../js/support.js';
import { button, visit } from './browser.js';
import { freezers, Host } from './host.js';
import { randomness } from './random.js';

const SEED = Number(process.env.TRUTH_SEED ?? 1);
const STEPS = Number(process.env.TRUTH_STEPS ?? 0);
const BOUND_MS = 5000;
const RECOVERY_MS = 60_000;
const SERVICES = ['north', 'south'];
const KEYS = ['dairy', 'fish', 'meat'];
const MODULES = ['signal_feed', 'long_poll', 'mgmt_http', 'console', 'history', 'http_server'];
const ADMIN = 'admin-0123456789ab';

/** A host behind a line that can be cut, with the first screen and a wall open. */
class Site {
  #tokens = 0;

  static async open(t, via, random) {
    const site = new Site();
    const files = Object.fromEntries(SERVICES.map((name) => [`services/${name}.yaml`, freezers()]));
    const args = ['--module', 'history', '--module', 'long_poll', '--token-file', 'PROJECT/tokens'];
    site.random = random;
    site.host = await Host.start(t, { ...files, tokens: site.#tokenFile() }, args, ADMIN);
    site.line = await cuttableLine(t, site.host.url);
    for (const service of SERVICES) await site.host.send(`${service}/probe`, KEYS.map((id) => ({ id, temp: -20 })));
    site.screen = await visit(t, `${site.line.url}/ui/#via=${via}`, { viewport: { width: 600, height: 500 } });
    site.wall = await visit(t, `${site.line.url}/ui/#via=${via}&wall=1&watch=${SERVICES.map((name) => `${name}/warm`)}`, { viewport: { width: 900, height: 600 } });
    await site.signIn();
    return site;
  }

  get #token() {
    return `reader-${this.#tokens}-0123456789ab`;
  }

  #tokenFile() {
    return `${ADMIN} admin\n${this.#token} read\n`;
  }

  async revoke() {
    this.#tokens++;
    this.host.write('tokens', this.#tokenFile());
    await this.host.manage.call('/system/apply', { method: 'POST' });
  }

  async signIn() {
    for (const page of [this.screen, this.wall]) {
      await page.getByLabel('Token', { exact: true }).fill(this.#token);
      await button(page, 'Connect').click();
    }
  }

  /** Raises a key that is clear, or clears one that is raised, so that what the pages last knew is false. */
  async flip(service = this.random.pick(SERVICES)) {
    const id = this.random.pick(KEYS);
    const { alarms } = await this.host.alarms.list({ service, key: id });
    const raised = alarms.some(({ state }) => state !== 'cleared');
    await this.host.send(`${service}/probe`, { id, temp: raised ? -20 : 0 });
  }

  /** Returns how things stand, or undefined if the host cannot say. */
  async truth() {
    const { alarms, manage } = this.host;
    const answers = await Promise.all([alarms.list(), alarms.keys({ instance: 'warm' }), manage.services()]).catch(() => undefined);
    if (!answers) return undefined;
    const [list, { keys }, services] = answers;
    const tilesOf = (name) => keys.filter(({ service }) => service === name).map(({ key, state }) => `${key} ${state ? 'Alarm' : 'OK'}`).sort();
    const watching = async (name) => {
      const service = await manage.service(name).catch(() => undefined);
      return service?.state === 'running' && service.instances.some((instance) => instance.name === 'warm');
    };
    return {
      entries: list.alarms.map(({ id, state }) => `${id} ${state}`),
      alarms: list.alarms.filter(({ state }) => state !== 'cleared').length,
      problems: list.problems.length,
      well: list.total + list.problems.length === 0 && list.watching.keys > 0 && services.every(({ state }) => state === 'running'),
      cards: await Promise.all(SERVICES.map(async (name) => ((await watching(name)) ? tilesOf(name) : undefined))),
    };
  }
}

/** In the page: returns what someone who looks at it is led to believe. What it says that it does not know is undefined. */
function readClaims() {
  const visible = (selector, within = document) => [...within.querySelectorAll(selector)].filter((element) => element.checkVisibility());
  const text = visible('#verdict')[0]?.innerText ?? '';
  const count = (noun) => Number(new RegExp(`(\\d+) ${noun}`).exec(text)?.[1] ?? 0);
  const plain = /not known|Asking the host|Nothing is known|needs a token/.test(document.body.innerText);
  const cards = visible('.card').map((card) => {
    const tiles = visible('.tile', card).map((tile) => `${tile.querySelector('.name').textContent} ${tile.querySelector('b').textContent}`);
    const stated = tiles.filter((tile) => !tile.endsWith('Unknown')).sort();
    return stated.length === 0 && /Not live|Connecting|Reading the history/.test(card.innerText) ? undefined : stated;
  });
  const entries = visible('.entry').map(({ dataset }) => `${dataset.id} ${dataset.state}`);
  return {
    list: plain ? undefined : { alarms: count('alarm'), problems: count('problem'), well: text.includes('Nothing is wrong'), entries },
    titleIsWell: document.title.startsWith('Nothing wrong'),
    cards,
    live: /^Live/.test(visible('#link')[0]?.innerText ?? ''),
  };
}

/** Compares what the pages say with the host. It returns what is false, and whether they know all that can be known. */
async function compare(site) {
  // A page that is loading afresh says nothing.
  const blank = { cards: [] };
  const [screen, wall] = await Promise.all([site.screen, site.wall].map((page) => page.evaluate(readClaims).catch(() => blank)));
  const truth = await site.truth();
  const { entries, alarms, problems, well, cards = [] } = truth ?? {};
  const claims = [
    ['the first screen', screen.list, { alarms, problems, well, entries }],
    ["the wall's strip", wall.list, { alarms, problems, well, entries: [] }],
    ...SERVICES.map((name, i) => [`the board of ${name}`, wall.cards[i], cards[i]]),
    ["the wall's line", wall.live || undefined, (truth && cards.every(Boolean)) || undefined],
  ];
  const falsehoods = claims.filter(([, claim, fact]) => claim !== undefined && !isDeepStrictEqual(claim, fact));
  if (screen.titleIsWell && !well) falsehoods.push(['the title', 'well', 'not well']);
  const unknown = claims.filter(([, claim, fact]) => claim === undefined && fact !== undefined).map(([name]) => name);
  return { falsehoods, unknown: truth ? unknown : ['the host'] };
}

/**
 * Looks until nothing false is shown and, if wanted, until nothing is unknown either. It fails at a falsehood that
 * outlasts the bound.
 */
async function settle(site, knowing) {
  const began = Date.now();
  let falseSince = began;
  for (;; await sleep(100)) {
    const lookedAt = Date.now();
    const { falsehoods, unknown } = await compare(site);
    if (falsehoods.length === 0 && !(knowing && unknown.length > 0)) return;
    if (falsehoods.length === 0) falseSince = Date.now();
    assert.ok(lookedAt - falseSince < BOUND_MS, `[what, shown, true]: ${JSON.stringify(falsehoods)}`);
    assert.ok(lookedAt - began < RECOVERY_MS, `it is still not known: ${unknown}`);
  }
}

/** Each does something. One that blinds the pages returns `blind`; one that leaves something to undo returns `undo`. */
const steps = {
  async 'a reading comes'({ host, random }) {
    await host.send(`${random.pick(SERVICES)}/probe`, { id: `f${random.below(2)}`, temp: -20 - random.below(5) });
  },
  'an alarm rises or clears': (site) => site.flip(),
  async 'all is acknowledged'({ host }) {
    await host.alarms.acknowledge({ filter: {}, through: (await host.alarms.list()).newest });
  },
  async 'a service is stopped'({ host, random }) {
    const name = random.pick(SERVICES);
    await host.manage.control(name, 'stop');
    return { undo: () => host.manage.control(name, 'start') };
  },
  async 'an alarm is renamed'(site) {
    const name = site.random.pick(SERVICES);
    await site.host.apply(name, freezers('hot'));
    await site.flip(name);
    return { undo: () => site.host.apply(name, freezers()) };
  },
  async 'a service is deleted'({ host, random }) {
    const name = random.pick(SERVICES);
    await host.manage.call(`/services/${name}`, { method: 'DELETE' });
    return { undo: () => host.apply(name, freezers()) };
  },
  async 'a module is killed'(site) {
    const { pid } = await site.host.module(site.random.pick(MODULES));
    process.kill(pid, 'SIGKILL');
    await until(() => site.flip().then(() => true, () => false));
  },
  async 'the host is killed'({ host }) {
    await host.stop('SIGKILL');
    return { blind: true, undo: () => host.start() };
  },
  async 'the network is cut'(site) {
    site.line.cut();
    await site.flip();
    return { blind: true, undo: site.line.mend };
  },
  async 'the network falls silent'(site) {
    site.line.silence();
    await site.flip();
    return { blind: true, undo: site.line.mend };
  },
  async 'the token is revoked'(site) {
    await site.revoke();
    await site.flip();
    return { blind: true, undo: () => site.signIn() };
  },
};

/** The short form takes every step once, half of them over each transport. */
function stepsOf(random, half) {
  const names = Object.keys(steps);
  if (STEPS > 0) return Array.from({ length: STEPS }, () => random.pick(names));
  const order = randomness(SEED);
  const shuffled = names.map((name) => [order.below(1000), name]).sort(([a], [b]) => a - b).map(([, name]) => name);
  return shuffled.filter((_, position) => position % 2 === half);
}

suite('the first screen and a wall agree with the host, or say that they do not know', { concurrency: true }, () => {
  ['feed', 'poll'].forEach((via, half) => test(`over ${via}, with the seed ${SEED}`, async (t) => {
    const random = randomness(2 * SEED + half);
    const site = await Site.open(t, via, random);
    await settle(site, true);
    for (const name of stepsOf(random, half)) {
      t.diagnostic(name);
      const { blind, undo } = (await steps[name](site)) ?? {};
      await settle(site, !blind);
      await undo?.();
      if (undo) await settle(site, true);
    }
  }));
});
