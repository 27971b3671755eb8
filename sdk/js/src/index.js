export { Client } from './client.js';
export { SighostError } from './error.js';
export { parse, stringify } from './json.js';
export { Pacer } from './pacer.js';
export { DEFAULT_TERMINAL, parseTerminal } from './terminal.js';

/**
 * @typedef {import('./alarms.js').Alarm} Alarm
 * @typedef {import('./alarms.js').AlarmList} AlarmList
 * @typedef {import('./alarms.js').Shelf} Shelf
 * @typedef {import('./client.js').ClientOptions} ClientOptions
 * @typedef {import('./history.js').History} History
 * @typedef {import('./history.js').HistoryLine} HistoryLine
 * @typedef {import('./history.js').HistoryOptions} HistoryOptions
 * @typedef {import('./json.js').Value} Value
 * @typedef {import('./pacer.js').Pace} Pace
 * @typedef {import('./position.js').Gap} Gap
 * @typedef {import('./replay.js').Replay} Replay
 * @typedef {import('./replay.js').ReplayOptions} ReplayOptions
 * @typedef {import('./subscription.js').Signal} Signal
 * @typedef {import('./subscription.js').SubscribeOptions} SubscribeOptions
 * @typedef {import('./subscription.js').Subscription} Subscription
 */
