import { SighostError } from './error.js';
import { parse } from './json.js';

const DEFAULT_TIMEOUT = 30_000;

/**
 * @typedef {object} RequestOptions
 * @property {string} [method]
 * @property {string} [body] JSON.
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 * @property {number} [timeout] Milliseconds.
 */

/** An answer, read to its end. */
export class Answer {
  /**
   * @param {Response} response
   * @param {string} text
   */
  constructor(response, text) {
    this.status = response.status;
    this.headers = response.headers;
    this.text = text;
  }

  /** Returns the body, or throws the error that the answer stands for. */
  json() {
    let body;
    try {
      body = parse(this.text);
    } catch {
      // A proxy's own page, which is quoted below.
    }
    const { status } = this;
    if (status < 300 && body instanceof Object) return body;
    if (typeof body?.error === 'string') throw new SighostError(body.error, body.message, { status, field: body.field });
    throw new SighostError('bad_answer', `the answer is not sighost's: status ${status}, ${JSON.stringify(this.text.slice(0, 100))}`, { status });
  }
}

/** A host's address, and the token to show it. */
export class Endpoint {
  #fetch;

  /**
   * @param {string | URL} url
   * @param {{ token?: string, fetch?: typeof fetch }} options
   */
  constructor(url, { token, fetch: fetcher = fetch }) {
    if (!/^https?:\/\//i.test(String(url))) throw new TypeError(`the host's URL must begin with http:// or https://, unlike "${url}"`);
    if (token && !/^[!-~]+$/.test(token)) throw new TypeError('the token may hold only visible ASCII characters');
    const { origin, pathname } = new URL(url);
    this.base = origin + pathname.replace(/\/+$/, '');
    this.token = token;
    this.#fetch = fetcher.bind(globalThis);
  }

  /**
   * Makes one request, and follows its redirects. It throws only if there is no answer.
   * @param {string} path
   * @param {RequestOptions} [options]
   */
  async request(path, { method, body, headers, signal, timeout = DEFAULT_TIMEOUT } = {}) {
    const controller = new AbortController();
    return this.#within(controller, signal, timeout, async () => {
      const response = await this.#send(path, { method, body, headers, signal: controller.signal });
      return new Answer(response, await response.text());
    });
  }

  /**
   * Makes a GET request whose body is read as it arrives. The time-out is for each wait.
   * @param {string} path
   * @param {{ signal?: AbortSignal, timeout: number }} options
   */
  async stream(path, { signal, timeout }) {
    const controller = new AbortController();
    /** @type {<T>(wait: () => Promise<T>) => Promise<T>} */
    const within = (wait) => this.#within(controller, signal, timeout, wait);
    const response = await within(() => this.#send(path, { signal: controller.signal }));
    async function* chunks() {
      const reader = response.body?.getReader();
      try {
        while (reader) {
          const { done, value } = await within(() => reader.read());
          if (done) return;
          yield value;
        }
      } finally {
        controller.abort(); // The caller may have left the loop early.
      }
    }
    return { response, chunks: chunks() };
  }

  /**
   * @param {string} path
   * @param {RequestOptions} options
   */
  #send(path, { method, body, headers, signal }) {
    headers = { ...(body !== undefined && { 'Content-Type': 'application/json' }), ...headers };
    if (this.token) headers.Authorization = `Bearer ${this.token}`;
    return this.#fetch(this.base + path, { method, body, headers, signal });
  }

  /**
   * Waits for a part of a request, and aborts the request at the signal or the time-out.
   * @template T
   * @param {AbortController} controller
   * @param {AbortSignal | undefined} signal
   * @param {number} timeout
   * @param {() => Promise<T>} wait
   */
  async #within(controller, signal, timeout, wait) {
    const abort = () => controller.abort();
    const timer = setTimeout(() => controller.abort(new Error(`no answer in ${timeout / 1000} s`)), timeout);
    signal?.addEventListener('abort', abort);
    if (signal?.aborted) abort();
    try {
      return await wait();
    } catch (cause) {
      const error = /** @type {Error & { cause?: Error }} */ (cause);
      throw new SighostError('unreachable', `cannot reach ${this.base}: ${error.cause?.message || error.message}`, { cause });
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
    }
  }
}
