import { h } from '../common/dom.js';
import { messageOf } from '../common/format.js';
import { Inquiry } from '../common/inquiry.js';
import { parseExact } from '../common/json.js';
import { view } from '../common/view.js';
import { Client, Endpoint, SighostError } from '../sdk.js';

/** @import { RequestOptions } from '../js/src/http.js' */
/** @import { Link } from '../js/src/manage.js' */

/**
 * @typedef {{ name: string, type: string, required: boolean, default?: unknown, min?: unknown, max?: unknown, choices?: string[],
 *   description: string, syntax?: string, result?: string, variables?: string[] }} Property
 * @typedef {{ name: string, category: string, description: string, inputs: string[], outputs: string[], properties: Property[],
 *   linked_inputs?: boolean, alarm?: boolean }} Capsule
 * @typedef {{ name: string, type: string, inputs: string[], outputs: string[], configuration?: string, description?: string,
 *   at?: number[], failed?: number, last_failure?: { t: number, reason: string }, backlog?: number, backlog_age_ms?: number,
 *   alarm?: { key_field?: string, fields?: string[] } }} Instance
 * @typedef {{ name: string, state: string, dirty: boolean, failed?: number, last_failed?: number }} ServiceSummary
 * @typedef {ServiceSummary & { error?: string, discarded?: number, instances: Instance[], links: Link[], keep_state: boolean }} Service
 * @typedef {{ name: string, state: string, version?: string, pid?: number, restarts?: number, since?: number, status?: string, last_error?: string }} Module
 * @typedef {{ problem?: string, alarm?: true, fields?: string[] }} Standing Why a terminal can have no signals now; whether it is an alarm's output, and what that judges.
 * @typedef {{ role: string, name?: string, patterns?: string[], time: number, modules: Module[], terminals: Record<string, Standing> }} Session
 */

/**
 * @typedef {object} Survey What the host said when it was last asked.
 * @property {string} role
 * @property {Module[]} modules
 * @property {ServiceSummary[]} [services] Absent without the management API.
 * @property {string} [wanted] The service that was asked for.
 * @property {Service} [service]
 * @property {{ role: string, active?: string, problem?: string }} [cluster]
 */

const TOKEN_KEY = 'sighost.token';
const SURVEY_INTERVAL_MS = 1500;
const RELOAD_RETRY_MS = 1000;

/** The host that served the page. It is asked how things stand for as long as the page is open. */
export class Host {
  url = new URL('..', location.href).href;
  token = sessionStorage.getItem(TOKEN_KEY) ?? undefined;
  /** @type {Survey | undefined} It stays when the host stops answering. */
  survey;
  /** What to add to this clock to get the host's. */
  clockOffset = 0;
  /** Whether the page is being loaded afresh, to forget all that it has seen. */
  forgetting = false;
  endpoint = new Endpoint(this.url, { token: this.token });

  #onChange;
  #grant = '';
  #session = new Inquiry((path, options) => this.#askSession(path, options), () => this.#take());
  /** @type {Inquiry<Omit<Survey, 'role'>>} */
  #management = new Inquiry((service, options) => this.#askManagement(service, options), () => this.#take(), SURVEY_INTERVAL_MS);

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    this.manage = new Client(this.url, { token: this.token }).manage;
  }

  get session() {
    return this.#session.answer;
  }

  get reachable() {
    return this.#session.current;
  }

  /** Whether the services in the survey are current. */
  get managed() {
    return this.reachable && this.#management.current;
  }

  /** Whether to ask the management API: it runs, or nothing is known yet. */
  get manageable() {
    return !this.needsToken && (!this.survey || this.stateOf('mgmt_http') === 'running');
  }

  get needsToken() {
    const { error } = this.#session;
    return error instanceof SighostError && error.code === 'unauthorized';
  }

  /** Why the host, or its management API, does not answer. */
  get problem() {
    if (!this.reachable) return this.#session.pending ? '' : messageOf(this.#session.error ?? 'the connection is silent');
    const { current, pending, error } = this.#management;
    return current || pending || !this.manageable ? '' : messageOf(error ?? 'there is no answer');
  }

  get admin() {
    return this.survey?.role === 'admin';
  }

  /** Whether the caller may acknowledge and shelve. */
  get operator() {
    return this.admin || this.survey?.role === 'operator';
  }

  get standby() {
    return this.survey?.cluster?.role === 'standby';
  }

  /** The service that the view names. Never another one, however slow the host is. */
  get service() {
    return this.survey?.service?.name === view.service ? this.survey.service : undefined;
  }

  /** The host's time when it last answered. */
  get silentSince() {
    return this.session?.time ?? this.now();
  }

  /**
   * @param {string} terminal
   * @returns {Standing | undefined} Undefined until the host has been asked about it.
   */
  standingOf(terminal) {
    const { terminals = {} } = this.session ?? {};
    return Object.hasOwn(terminals, terminal) ? terminals[terminal] : undefined;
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
    void this.#forget();
  }

  /**
   * Calls a route whose numbers must stay as they are written. The answer gains the `etag`, if there is one.
   * @param {string} path
   * @param {RequestOptions} [options]
   */
  async call(path, options) {
    const answer = await this.endpoint.request(path, options);
    answer.json(); // Throws a refusal.
    return { ...parseExact(answer.text), etag: answer.headers.get('ETag') ?? undefined };
  }

  /**
   * Fetches a file of any size.
   * @param {string} path
   */
  async file(path) {
    const response = await fetch(this.endpoint.base + path, { headers: this.token ? { Authorization: `Bearer ${this.token}` } : {} });
    if (response.ok) return response.blob();
    const refusal = await response.json();
    throw new SighostError(refusal.error, refusal.message, { status: response.status });
  }

  /** Keeps asking about what the view shows. */
  followView() {
    const terminals = new Set(view.watches.map(({ terminal }) => terminal));
    this.#session.follow(`/ui/session?${new URLSearchParams(Array.from(terminals, (terminal) => ['terminal', terminal]))}`);
    this.#management.follow(this.manageable ? view.service : undefined);
  }

  /** Asks how things stand, now. */
  async refresh() {
    this.followView();
    await Promise.all([this.#session.refresh(), this.#management.refresh()]);
  }

  /**
   * @param {string} path
   * @param {RequestOptions} options
   * @returns {Promise<Session>}
   */
  async #askSession(path, options) {
    const asked = Date.now();
    const session = await this.manage.call(path, options);
    // The host read its clock at some time during the request. Move no more than that demands.
    this.clockOffset = Math.max(session.time - Date.now(), Math.min(session.time - asked, this.clockOffset));
    return session;
  }

  /**
   * @param {string} wanted
   * @param {RequestOptions} options
   */
  async #askManagement(wanted, options) {
    const absent = (/** @type {SighostError} */ error) => (error.passing ? Promise.reject(error) : undefined);
    const [{ services }, { modules }, { cluster }, service] = await Promise.all([
      this.manage.call('/services', options),
      this.manage.call('/modules', options),
      this.manage.call('/system', options),
      wanted ? this.manage.call(servicePath(wanted), options).catch(absent) : undefined,
    ]);
    return { services, modules: /** @type {Module[]} */ (modules), cluster, service, wanted };
  }

  #take() {
    const { session } = this;
    if (this.forgetting) return;
    if (session) {
      const grant = JSON.stringify([session.role, session.patterns]);
      this.#grant ||= grant;
      if (this.needsToken || grant !== this.#grant) return void this.#forget();
      const details = this.#management.answer;
      const detailed = (/** @type {Module} */ module) => ({ ...details?.modules.find(({ name }) => name === module.name), ...module });
      this.survey = { ...details, role: session.role, modules: session.modules.map(detailed) };
    }
    this.#onChange();
  }

  /** Only a new page is sure to hold nothing that another token or role has seen. */
  async #forget() {
    this.forgetting = true;
    document.title = 'Not signed in · sighost';
    const notice = h('p', { class: 'notice bad', role: 'alert' }, 'The token or its rights have changed. Nothing is known until this page has loaded again.');
    for (const dialog of document.querySelectorAll('dialog')) dialog.close();
    for (const part of document.body.children) part.setAttribute('hidden', '');
    document.body.prepend(notice);
    // A reload while the host cannot serve the page would end on its refusal, which never recovers.
    for (;;) {
      const answer = await fetch(location.pathname, { signal: AbortSignal.timeout(5 * RELOAD_RETRY_MS) }).catch(() => undefined);
      if (answer?.ok) return location.reload();
      await new Promise((resolve) => setTimeout(resolve, RELOAD_RETRY_MS));
    }
  }
}

/** @param {string} name */
export const servicePath = (name) => `/services/${encodeURIComponent(name)}`;

/**
 * @param {string} service
 * @param {string} instance
 */
export const instancePath = (service, instance) => `${servicePath(service)}/instances/${encodeURIComponent(instance)}`;
