import { ACTION_TIMEOUT_MS, askToAct, choiceOf, labelled } from '../common/ask.js';
import { h } from '../common/dom.js';
import { instancePath, servicePath } from '../shell/host.js';

/** @import { Host } from '../shell/host.js' */
/** @import { Notices } from '../shell/notices.js' */

/**
 * Asks whether to drop what an instance remembers of one key, or of all.
 * @param {Host} host
 * @param {Notices} notices
 * @param {{ service: string, instance: string, key?: string }} subject
 */
export function askToReset(host, notices, { service, instance, key }) {
  const whole = key === undefined;
  const scope = choiceOf('reset-scope', { instance: `In ${service}/${instance}`, service: `In every instance of ${service}` });
  const effect = `${whole ? `All that ${service}/${instance} remembers` : `What is remembered of ${key}`} is dropped for good. ` +
    'Nothing watches a key that was dropped until its next signal, and an alarm that it had stays on the list until it is acknowledged.';
  askToAct(whole ? `Reset ${instance}` : `Forget ${key}`, 'Drop the state', [!whole && labelled('Where', scope), h('p', {}, effect)], async () => {
    const path = scope.value === 'service' ? servicePath(service) : instancePath(service, instance);
    await host.call(`${path}/state${whole ? '' : `?${new URLSearchParams({ key })}`}`, { method: 'DELETE', timeout: ACTION_TIMEOUT_MS });
    notices.success(whole ? `${instance} has been reset.` : `${key} has been forgotten.`);
  });
}
