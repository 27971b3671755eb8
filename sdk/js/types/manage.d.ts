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
    /** @param {Endpoint} endpoint */
    constructor(endpoint: Endpoint);
    /**
     * Calls any route. A stored document's ETag is added to the answer as `etag`.
     * @param {string} path
     * @param {RequestOptions} [options]
     */
    call(path: string, options?: RequestOptions): Promise<any>;
    /** @returns {Promise<System>} */
    system(): Promise<System>;
    /** @returns {Promise<Module[]>} */
    modules(): Promise<Module[]>;
    /** @returns {Promise<Capsule[]>} */
    capsules(): Promise<Capsule[]>;
    /** @returns {Promise<ServiceSummary[]>} */
    services(): Promise<ServiceSummary[]>;
    /**
     * @param {string} name
     * @returns {Promise<Service>}
     */
    service(name: string): Promise<Service>;
    /**
     * @param {string} service
     * @param {'start' | 'stop' | 'restart'} action
     * @returns {Promise<StateChange>}
     */
    control(service: string, action: "start" | "stop" | "restart"): Promise<StateChange>;
    /**
     * @param {string} name
     * @returns {Promise<Configuration>}
     */
    configuration(name: string): Promise<Configuration>;
    /**
     * Changes a configuration by a merge patch, in which null removes a property.
     * @param {string} name
     * @param {Partial<ConfigurationFile>} patch
     * @param {string} [etag] If given, the edit is refused when the stored one has changed since.
     * @returns {Promise<{ name: string, config: ConfigurationFile, etag: string }>}
     */
    patchConfiguration(name: string, patch: Partial<ConfigurationFile>, etag?: string): Promise<{
        name: string;
        config: ConfigurationFile;
        etag: string;
    }>;
    /**
     * Sends a value to an input. A whole number arrives as an int.
     * @param {string} input SERVICE/INSTANCE[/TERMINAL]
     * @param {Value} value
     */
    send(input: string, value: Value): Promise<{
        accepted: number;
    }>;
    /**
     * Sends JSON text as it is, so that `2.0` arrives as a double.
     * @param {string} input SERVICE/INSTANCE[/TERMINAL]
     * @param {string} json
     * @returns {Promise<{ accepted: number }>}
     */
    sendJSON(input: string, json: string): Promise<{
        accepted: number;
    }>;
    #private;
}
export type System = {
    version: string;
    uptime_seconds: number;
    modules: string[];
};
export type Module = {
    name: string;
    version: string;
    state: string;
    pid: number;
    restarts: number;
    last_error?: string;
    status?: string;
};
export type Property = {
    name: string;
    type: "int" | "double" | "bool" | "string";
    required: boolean;
    default?: Value;
    min?: number | bigint;
    max?: number | bigint;
    choices?: string[];
    description: string;
};
export type Capsule = {
    name: string;
    category: string;
    inputs: string[];
    outputs: string[];
    properties: Property[];
};
export type ServiceSummary = {
    name: string;
    state: string;
    dirty: boolean;
    instances: number;
};
export type Instance = {
    name: string;
    configuration: string;
    type: string;
    inputs: string[];
    outputs: string[];
};
export type Link = {
    from: {
        instance: string;
        terminal: string;
    };
    to: {
        instance: string;
        terminal: string;
    };
};
export type Service = {
    name: string;
    state: string;
    dirty: boolean;
    error?: string;
    discarded?: number;
    instances: Instance[];
    links: Link[];
};
export type StateChange = {
    name: string;
    state: string;
    error?: string;
};
export type ConfigurationFile = {
    type: string;
    attr_value?: Record<string, Value>;
};
export type Configuration = {
    name: string;
    type: string;
    config: ConfigurationFile;
    used_by: string[];
    etag: string;
};
import type { RequestOptions } from './http.js';
import type { Value } from './json.js';
import type { Endpoint } from './http.js';
