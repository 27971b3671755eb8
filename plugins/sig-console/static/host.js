import { Client, SighostError } from './sdk.js';

/** @import { Module, Service, ServiceSummary } from './js/src/manage.js' */

/**
 * @typedef {object} Survey What the host said when it was last asked.
 * @property {string} role
 * @property {number} clockOffset What to add to this clock to get the host's.
 * @property {(Pick<Module, 'name' | 'state'> & Partial<Module>)[]} modules
 * @property {ServiceSummary[]} [services] Absent without the management API.
 * @property {Service} [service]
 */

const TOKEN_KEY = 'sighost.token';
const SESSION_TIMEOUT = 10_000;

/** The host that served the page. Its token lasts as long as the tab. */
export class Host {
  url = new URL('..', location.href).href;
  token = sessionStorage.getItem(TOKEN_KEY) ?? undefined;
  manage = new Client(this.url, { token: this.token }).manage;
  #clockOffset = 0;

  /** @param {string | undefined} token */
  setToken(token) {
    this.manage = new Client(this.url, { token }).manage;
    this.token = token;
    if (token) sessionStorage.setItem(TOKEN_KEY, token);
    else sessionStorage.removeItem(TOKEN_KEY);
  }

  /**
   * @param {string} wanted The service to describe, or "" for the one with the most instances.
   * @returns {Promise<Survey>}
   */
  async survey(wanted) {
    const asked = Date.now();
    const { role, time, modules } = await this.manage.call('/ui/session', { timeout: SESSION_TIMEOUT });
    // The host read its clock at some time during the request. Move no more than that demands.
    this.#clockOffset = Math.max(time - Date.now(), Math.min(time - asked, this.#clockOffset));
    /** @type {Survey} */
    const survey = { role, modules, clockOffset: this.#clockOffset };
    if (stateOf(survey, 'mgmt_http') !== 'running') return survey;

    const [services, details] = await Promise.all([this.manage.services(), this.manage.modules()]);
    const chosen = wanted ? services.find(({ name }) => name === wanted) : services.toSorted((a, b) => b.instances - a.instances)[0];
    return { ...survey, modules: details, services, service: chosen && (await this.manage.service(chosen.name)) };
  }
}

/**
 * Returns a module's state, or nothing if the host does not have it.
 * @param {Survey | undefined} survey
 * @param {string} module
 */
export const stateOf = (survey, module) => survey?.modules.find(({ name }) => name === module)?.state;

/** @param {unknown} error */
export const needsToken = (error) => error instanceof SighostError && error.code === 'unauthorized';
