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
    const abort = () => controller.abort();
    const timer = setTimeout(() => controller.abort(new Error(`no answer in ${timeout / 1000} s`)), timeout);
    signal?.addEventListener('abort', abort);
    if (signal?.aborted) abort();
    headers = { ...(body !== undefined && { 'Content-Type': 'application/json' }), ...headers };
    if (this.token) headers.Authorization = `Bearer ${this.token}`;
    try {
      const response = await this.#fetch(this.base + path, { method, body, headers, signal: controller.signal });
      return new Answer(response, await response.text());
    } catch (cause) {
      const error = /** @type {Error & { cause?: Error }} */ (cause);
      throw new SighostError('unreachable', `cannot reach ${this.base}: ${error.cause?.message || error.message}`, { cause });
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
    }
  }
}
