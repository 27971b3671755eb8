// The module serves the JavaScript client, sdk/js, beside these files.
export * from './js/src/index.js';
export { Endpoint } from './js/src/http.js';
export { fitsSubprotocol } from './js/src/socket.js';
