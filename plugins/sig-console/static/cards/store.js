/** @import { operations, Setup } from '../store/worker.js' */

const RESTART_MS = 2000;

/** The page's policy demands that a script's URL be vouched for. */
const rules = { createScriptURL: () => new URL('../store/worker.js', import.meta.url).href };
const policy = /** @type {any} */ (globalThis).trustedTypes?.createPolicy('worker', rules) ?? rules;

/** The page's end of the worker that holds the signals. A worker that fails is replaced. */
export class Store {
  /** @type {Worker | undefined} */
  #worker;
  /** @type {((answer: any) => void)[]} */
  #waiting = [];
  /** @type {Setup | undefined} */
  #setup;
  #wanted = false;

  /** Starts the worker, unless that has been done. Until then every answer is undefined. */
  open() {
    if (!this.#wanted) this.#start();
    this.#wanted = true;
  }

  /** @param {Setup} setup */
  setUp(setup) {
    if (JSON.stringify(setup) === JSON.stringify(this.#setup)) return;
    this.#setup = setup;
    void this.ask('setUp', setup);
  }

  /**
   * Has the worker do an operation. The answer is undefined if it has failed.
   * @template {keyof typeof operations} Name
   * @param {Name} name
   * @param {Parameters<typeof operations[Name]>[0]} argument
   * @returns {Promise<ReturnType<typeof operations[Name]> | undefined>}
   */
  async ask(name, argument) {
    if (!this.#worker) return undefined;
    this.#worker.postMessage({ name, argument });
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  #start() {
    const worker = new Worker(policy.createScriptURL(''), { type: 'module' });
    worker.addEventListener('message', ({ data }) => this.#waiting.shift()?.(data));
    worker.addEventListener('error', () => this.#replace(worker), { once: true });
    this.#worker = worker;
    if (this.#setup) void this.ask('setUp', this.#setup);
  }

  /** @param {Worker} worker */
  #replace(worker) {
    worker.terminate();
    this.#worker = undefined;
    for (const resolve of this.#waiting.splice(0)) resolve(undefined);
    setTimeout(() => this.#start(), RESTART_MS);
  }
}
