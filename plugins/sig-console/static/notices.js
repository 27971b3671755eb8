import { stateOf } from './host.js';

/** @import { Survey } from './host.js' */
/** @import { View } from './view.js' */

const TRANSPORT_MODULES = { feed: 'signal_feed', poll: 'long_poll' };
const BROWSER_CONNECTIONS = 6;

/**
 * Returns the chosen transport if the host has its module, or else the other.
 * @param {Survey | undefined} survey
 * @param {View} view
 */
export function chooseTransport(survey, { via }) {
  return /** @type {const} */ ([via, 'feed', 'poll']).find((transport) => stateOf(survey, TRANSPORT_MODULES[transport]));
}

/**
 * Says what the host lacks for this view.
 * @param {Survey} survey
 * @param {View} view
 */
export function shortcomings(survey, view) {
  const transport = chooseTransport(survey, view);
  const notices = [];
  if (!stateOf(survey, 'mgmt_http')) {
    notices.push('The module mgmt_http is not running, so services cannot be listed or changed. Terminals can still be watched by name.');
  }
  if (!transport) notices.push('Neither signal_feed nor long_poll is running, so no signal can be watched.');
  else if (view.via === 'poll' && transport === 'feed') {
    notices.push('The module long_poll is not running, so signals come over the feed. Start sighost with --module long_poll to use it.');
  }
  for (const module of ['mgmt_http', ...(transport ? [TRANSPORT_MODULES[transport]] : [])]) {
    const state = stateOf(survey, module);
    if (state && state !== 'running') notices.push(`The module ${module} is ${state}. The console carries on when it is back.`);
  }
  if (view.service && survey.services && !survey.service) notices.push(`There is no service "${view.service}".`);
  if (survey.services?.length === 0) notices.push('There are no services to show.');

  const [page] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType('navigation'));
  if (transport === 'poll' && view.watches.length >= BROWSER_CONNECTIONS && !/^h[23]/.test(page?.nextHopProtocol ?? '')) {
    notices.push(
      `Over HTTP/1.1 a browser opens only six connections, so ${view.watches.length} long polls will starve each other and this page. ` +
        'Serve with --tls-cert and --tls-key for HTTP/2, use the feed, or watch at most five terminals.',
    );
  }
  return notices;
}
