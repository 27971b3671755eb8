import { messageOf } from '../common/format.js';
import { parseExact } from '../common/json.js';
import { view } from '../common/view.js';
import { Client, Endpoint, SighostError } from '../sdk.js';

/** @import { RequestOptions } from '../js/src/http.js' */
/** @import { Link } from '../js/src/manage.js' */

/**
 * @typedef {{ name: string, type: string, required: boolean, default?: unknown, min?: unknown, max?: unknown, choices?: string[],
 *   description: string, syntax?: string, result?: string, variables?: string[] }} Property
 * @typedef {{ name: string, category: string, description: string, inputs: string[], outputs: string[], properties: Property[],
 *   linked_inputs?: boolean }} Capsule
 * @typedef {{ name: string, type: string, inputs: string[], outputs: string[], configuration?: string, description?: string,
 *   at?: number[], failed?: number, last_failure?: { t: number, reason: string } }} Instance
 * @typedef {{ name: string, state: string, dirty: boolean, failed?: number }} ServiceSummary
 * @typedef {ServiceSummary & { error?: string, discarded?: number, instances: Instance[], links: Link[] }} Service
 * @typedef {{ name: string, state: string, version?: string, pid?: number, restarts?: number, status?: string, last_error?: string }} Module
 */

/**
 * @typedef {object} Survey What the host said when it was last asked.
 * @property {string} role
 * @property {Module[]} modules
 * @property {ServiceSummary[]} [services] Absent without the management API.
 * @property {string} [wanted] The service that was asked for.
 * @property {Service} [service]
 */

const TOKEN_KEY = 'sighost.token';
const SURVEY_INTERVAL_MS = 1500;
/** It bounds how long a host that has frozen passes for live. */
const SESSION_TIMEOUT_MS = 5000;

/** The host that served the page. It is asked how things stand for as long as the page is open. */
export class Host {
  url = new URL('..', location.href).href;
  token = sessionStorage.getItem(TOKEN_KEY) ?? undefined;
  /** @type {Survey | undefined} It stays when the host stops answering. */
  survey;
  reachable = false;
  /** Whether the services in the survey are current. */
  managed = false;
  needsToken = false;
  /** Why the last survey failed, in whole or in part. */
  problem = '';
  /** What to add to this clock to get the host's. */
  clockOffset = 0;
  /** Whether the page is being loaded afresh, to forget all that it has seen. */
  forgetting = false;

  #endpoint = new Endpoint(this.url, { token: this.token });
  #onSurvey;
  #grant = '';
  #answeredAt = 0;
  #surveys = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /** @param {() => void} onSurvey */
  constructor(onSurvey) {
    this.#onSurvey = onSurvey;
    this.manage = new Client(this.url, { token: this.token }).manage;
  }

  get admin() {
    return this.survey?.role === 'admin';
  }

  /** The service that the view names. Never another one, however slow the host is. */
  get service() {
    return this.survey?.service?.name === view.service ? this.survey.service : undefined;
  }

  /** The host's time when it last answered, if it no longer does. Else Infinity. */
  get silentSince() {
    return this.reachable ? Infinity : this.#answeredAt;
  }

  now() {
    return Math.round(Date.now() + this.clockOffset);
  }

  /** @param {string} name */
  hasModule(name) {
    return this.stateOf(name) !== undefined;
  }

  /** @param {string} module */
  stateOf(module) {
    return this.survey?.modules.find(({ name }) => name === module)?.state;
  }

  /**
   * Changes the token, which lasts as long as the tab.
   * @param {string | undefined} token
   */
  setToken(token) {
    if (token) sessionStorage.setItem(TOKEN_KEY, token);
    else sessionStorage.removeItem(TOKEN_KEY);
    this.#forget();
  }

  /**
   * Calls a route whose numbers must stay as they are written. The answer gains the `etag`, if there is one.
   * @param {string} path
   * @param {RequestOptions} [options]
   */
  async call(path, options) {
    const answer = await this.#endpoint.request(path, options);
    answer.json(); // Throws a refusal.
    return { ...parseExact(answer.text), etag: answer.headers.get('ETag') ?? undefined };
  }

  /**
   * Fetches a file of any size.
   * @param {string} path
   */
  async file(path) {
    const response = await fetch(this.#endpoint.base + path, { headers: this.token ? { Authorization: `Bearer ${this.token}` } : {} });
    if (response.ok) return response.blob();
    const refusal = await response.json();
    throw new SighostError(refusal.error, refusal.message, { status: response.status });
  }

  /** Asks how things stand, now and from then on. Only the newest survey counts. */
  async refresh() {
    clearTimeout(this.#timer);
    this.#surveys++;
    const number = this.#surveys;
    const asked = Date.now();
    const session = this.manage.call('/ui/session', { timeout: SESSION_TIMEOUT_MS });
    const timed = session.then((answer) => ({ ...answer, asked, answered: Date.now() }));
    const [core] = await Promise.allSettled([timed]);
    const manageable = core.status === 'fulfilled' && core.value.modules.some(isRunningAPI);
    const [rest] = await Promise.allSettled([manageable ? this.#askManagement(view.service) : undefined]);
    if (number !== this.#surveys) return;

    this.#timer = setTimeout(() => this.refresh(), SURVEY_INTERVAL_MS);
    if (core.status === 'fulfilled') this.#take(core.value, rest);
    else this.#takeFailure(core.reason);
    if (!this.forgetting) this.#onSurvey();
  }

  /** @param {string} wanted */
  async #askManagement(wanted) {
    const options = { timeout: 2 * SESSION_TIMEOUT_MS };
    const absent = (/** @type {SighostError} */ error) => (error.passing ? Promise.reject(error) : undefined);
    const [{ services }, { modules }, service] = await Promise.all([
      this.manage.call('/services', options),
      this.manage.call('/modules', options),
      wanted ? this.manage.call(servicePath(wanted), options).catch(absent) : undefined,
    ]);
    return { services, modules, service, wanted };
  }

  /**
   * @param {{ role: string, patterns?: string[], time: number, modules: Module[], asked: number, answered: number }} session
   * @param {PromiseSettledResult<Partial<Survey> | undefined>} management
   */
  #take({ role, patterns, time, modules, asked, answered }, management) {
    const grant = JSON.stringify([role, patterns]);
    if (this.survey && grant !== this.#grant) return this.#forget();
    this.#grant = grant;
    // The host read its clock at some time during the request. Move no more than that demands.
    this.clockOffset = Math.max(time - answered, Math.min(time - asked, this.clockOffset));
    this.#answeredAt = time;
    const details = management.status === 'fulfilled' ? management.value : undefined;
    this.survey = { ...this.survey, role, modules, ...details };
    this.reachable = true;
    this.needsToken = false;
    this.managed = details !== undefined;
    this.problem = management.status === 'rejected' ? messageOf(management.reason) : '';
  }

  /** @param {unknown} error */
  #takeFailure(error) {
    this.reachable = false;
    this.managed = false;
    this.needsToken = error instanceof SighostError && error.code === 'unauthorized';
    this.problem = messageOf(error);
    if (this.needsToken && this.survey) this.#forget();
  }

  /** Only a new page is sure to hold nothing that another token or role has seen. */
  #forget() {
    this.forgetting = true;
    document.body.hidden = true;
    location.reload();
  }
}

/** @param {Module} module */
const isRunningAPI = ({ name, state }) => name === 'mgmt_http' && state === 'running';

/** @param {string} name */
export const servicePath = (name) => `/services/${encodeURIComponent(name)}`;

/**
 * @param {string} service
 * @param {string} instance
 */
export const instancePath = (service, instance) => `${servicePath(service)}/instances/${encodeURIComponent(instance)}`;
