import { stringify } from './json.js';
import { parseTerminal } from './terminal.js';

/** @import { Endpoint, RequestOptions } from './http.js' */
/** @import { Value } from './json.js' */

/**
 * @typedef {{ version: string, uptime_seconds: number, modules: string[] }} System
 * @typedef {{ name: string, version: string, state: string, pid: number, restarts: number, last_error?: string, status?: string }} Module
 * @typedef {{ name: string, type: 'int' | 'double' | 'bool' | 'string', required: boolean, default?: Value,
 *   min?: number | bigint, max?: number | bigint, choices?: string[], description: string }} Property
 * @typedef {{ name: string, category: string, inputs: string[], outputs: string[], properties: Property[] }} Capsule
 * @typedef {{ name: string, state: string, dirty: boolean, instances: number }} ServiceSummary
 * @typedef {{ name: string, configuration: string, type: string, inputs: string[], outputs: string[] }} Instance
 * @typedef {{ from: { instance: string, terminal: string }, to: { instance: string, terminal: string } }} Link
 * @typedef {{ name: string, state: string, dirty: boolean, error?: string, discarded?: number, instances: Instance[], links: Link[] }} Service
 * @typedef {{ name: string, state: string, error?: string }} StateChange
 * @typedef {{ type: string, attr_value?: Record<string, Value> }} ConfigurationFile
 * @typedef {{ name: string, type: string, config: ConfigurationFile, used_by: string[], etag: string }} Configuration
 */

/** The management API. A refusal is thrown as a SighostError. */
export class Manage {
  #endpoint;

  /** @param {Endpoint} endpoint */
  constructor(endpoint) {
    this.#endpoint = endpoint;
  }

  /**
   * Calls any route. A stored document's ETag is added to the answer as `etag`.
   * @param {string} path
   * @param {RequestOptions} [options]
   */
  async call(path, options) {
    const answer = await this.#endpoint.request(path, options);
    const etag = answer.headers.get('ETag');
    return etag ? { ...answer.json(), etag } : answer.json();
  }

  /** @returns {Promise<System>} */
  system() {
    return this.call('/system');
  }

  /** @returns {Promise<Module[]>} */
  async modules() {
    return (await this.call('/modules')).modules;
  }

  /** @returns {Promise<Capsule[]>} */
  async capsules() {
    return (await this.call('/capsules')).capsules;
  }

  /** @returns {Promise<ServiceSummary[]>} */
  async services() {
    return (await this.call('/services')).services;
  }

  /**
   * @param {string} name
   * @returns {Promise<Service>}
   */
  service(name) {
    return this.call(`/services/${encodeURIComponent(name)}`);
  }

  /**
   * @param {string} service
   * @param {'start' | 'stop' | 'restart'} action
   * @returns {Promise<StateChange>}
   */
  control(service, action) {
    return this.call(`/services/${encodeURIComponent(service)}/${encodeURIComponent(action)}`, { method: 'POST' });
  }

  /**
   * @param {string} name
   * @returns {Promise<Configuration>}
   */
  configuration(name) {
    return this.call(`/configurations/${encodeURIComponent(name)}`);
  }

  /**
   * Changes a configuration by a merge patch, in which null removes a property.
   * @param {string} name
   * @param {Partial<ConfigurationFile>} patch
   * @param {string} [etag] If given, the edit is refused when the stored one has changed since.
   * @returns {Promise<{ name: string, config: ConfigurationFile, etag: string }>}
   */
  patchConfiguration(name, patch, etag) {
    const headers = etag ? { 'If-Match': etag } : undefined;
    return this.call(`/configurations/${encodeURIComponent(name)}`, { method: 'PATCH', body: stringify(patch), headers });
  }

  /**
   * Sends a value to an input. A whole number arrives as an int.
   * @param {string} input SERVICE/INSTANCE[/TERMINAL]
   * @param {Value} value
   */
  send(input, value) {
    return this.sendJSON(input, stringify(value));
  }

  /**
   * Sends JSON text as it is, so that `2.0` arrives as a double.
   * @param {string} input SERVICE/INSTANCE[/TERMINAL]
   * @param {string} json
   * @returns {Promise<{ accepted: number }>}
   */
  async sendJSON(input, json) {
    const { service, instance, terminal } = parseTerminal(input);
    return this.call(`/services/${service}/instances/${instance}/inputs/${terminal}`, { method: 'POST', body: json });
  }
}
