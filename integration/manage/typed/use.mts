// Uses a client generated from /openapi.json as a program would. It must compile under --strict.
import createClient from 'openapi-fetch';
import type { components, paths } from './api.js';

declare const process: { argv: string[] };

const api = createClient<paths>({ baseUrl: process.argv[2] });
const service = { path: { service: 'typed' } };

// Properties, merge patches, stored documents and signals are free-form.
const body: components['schemas']['ConfigurationFile'] = { type: 'ticker', attr_value: { interval_ms: 500 } };
const configuration = { path: { configuration: 'Tick' } };
await api.PUT('/configurations/{configuration}', { params: { ...configuration, header: { 'If-None-Match': '*' } }, body });
const patched = await api.PATCH('/configurations/{configuration}', { params: configuration, body: { attr_value: { interval_ms: 250 } } });
const stored: unknown = patched.data?.config.attr_value;
const injected = await api.POST('/services/{service}/instances/{instance}/inputs/{input}', {
  params: { path: { service: 'main', instance: 'In', input: '__default_terminal_value' } },
  body: { any: ['thing', 1] },
});

// A service in either form.
await api.PUT('/services/{service}', { params: service, body: { execution: [{ name: 'Tick', receivers: { count: [] } }] } });
const oneFile: components['schemas']['CapsulesForm'] = {
  capsules: {
    tick: { type: 'ticker', interval: '1s' },
    reading: { type: 'transform', from: { in: ['tick/count'] }, expression: { count: 'input' } },
  },
};

// What is not free-form is checked.
// @ts-expect-error An instance has a type.
const untyped: components['schemas']['CapsulesForm'] = { capsules: { tick: {} } };
// @ts-expect-error There is no such state.
const asleep: components['schemas']['Service']['state'] = 'asleep';

const graph = await api.GET('/services/{service}', { params: service });
const missing = await api.GET('/services/{service}', { params: { path: { service: 'none' } } });
console.log(JSON.stringify([stored, injected.data?.accepted, graph.data?.instances[0].type, missing.error?.error]));

export { asleep, oneFile, untyped };
