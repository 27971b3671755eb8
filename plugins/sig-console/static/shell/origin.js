// Behind a proxy that changes the Host header, the host takes this page for another site's. It then refuses
// the feed, and a browser does not show why. A POST carries the same Origin, and its refusal can be read.

import { byID, setText } from '../common/dom.js';
import { SighostError } from '../sdk.js';

/** @import { Host } from './host.js' */

const RETRY_MS = 3000;

/**
 * Shows the host's refusal of this page's origin for as long as it lasts.
 * @param {Host} host
 */
export async function checkOrigin(host) {
  const outcome = await host.call('/ui/origin', { method: 'POST' }).catch((error) => error);
  const failed = outcome instanceof SighostError;
  const refused = failed && outcome.code === 'forbidden_origin';
  setText(byID('origin'), refused ? `The host refuses this page live signals and changes: ${outcome.message}` : '');
  if (refused || (failed && outcome.passing)) setTimeout(() => checkOrigin(host), RETRY_MS);
}
